//! The calls that the hook makes while it is called.
//!
//! One of them may be the call that it was shown. That one is the program's: it has the
//! program's site, reaches points and gives way to signals. The others make signals wait.

use core::sync::atomic::Ordering::Relaxed;

use libc::*;
use syscomb_trampoline::Context;

use crate::emulation::hook_lock;
use crate::entry::syscall;
use crate::signals::in_hook;
use crate::signals::sleep::waits_for_descriptor;
use crate::state::Thread;
use crate::state::hook::programs_context;
use crate::state::hook_call::Reply;
use crate::sys::{Failure, IO_PGETEVENTS, Syscall, SyscallResult, failure};

/// `SYSCOMB_ELATER`. Unlike `EINTR`, nobody tries again at once on it.
const LATER: i32 = 512;

pub fn answer(thread: &Thread, call: Syscall, context: &mut Context) -> SyscallResult {
    // SAFETY: the thread is in the hook.
    let mut programs = unsafe { programs_context(thread).read() };
    if !is_same(&call, &Syscall::of(&programs)) {
        return syscall::answer(thread, call, context);
    }
    thread.core.hook_needs_rust.store(true, Relaxed);
    let put_off = |reply| {
        thread.hook.put_off.set(Some(reply));
        Err(failure(LATER))
    };
    // A filter of the program's may trap to a handler, which answers in the program's registers.
    if needs_programs_registers(call.number) || thread.own_filters.refuse(&call) {
        return put_off(Reply::Run(call.args));
    }
    let yields = yields_to_signals(call.number);
    if yields {
        in_hook::heed_signals(thread);
    }
    if thread.has_signal_pending() {
        return if yields {
            put_off(Reply::Again)
        } else {
            Err(Failure::Cancelled)
        };
    }
    thread.hook.put_off.set(None);
    thread.hook.has_forwarded.set(true);
    thread.hook.is_forwarding.set(true);
    let mut make = || syscall::answer(thread, call, &mut programs);
    let answer = match yields {
        true => hook_lock::while_idle(thread, make),
        false => make(),
    };
    thread.hook.is_forwarding.set(false);
    match answer {
        Err(Failure::Cancelled) if yields => put_off(Reply::Again),
        answer => answer,
    }
}

/// Whether `made` is `shown`, perhaps with other arguments. A hook that allocates, logs or
/// opens files makes calls with the same number, which must not be taken for it.
#[expect(non_upper_case_globals)]
fn is_same(made: &Syscall, shown: &Syscall) -> bool {
    let telling = match shown.number.into() {
        SYS_pause | SYS_fork | SYS_vfork | SYS_rt_sigreturn => 0,
        SYS_write | SYS_writev | SYS_openat | SYS_openat2 | SYS_mmap | SYS_rt_sigprocmask => 2,
        SYS_clone => 4,
        _ => 1,
    };
    made.number == shown.number && made.args[..telling] == shown.args[..telling]
}

/// Whether the call passes on, restores or replaces the registers that it is made with.
#[expect(non_upper_case_globals)]
fn needs_programs_registers(number: u32) -> bool {
    matches!(
        number.into(),
        SYS_rt_sigreturn | SYS_arch_prctl | SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork
    )
}

/// Whether the call may wait without end, or changes what becomes of a signal. It then
/// must not start while one is due.
#[expect(non_upper_case_globals)]
#[rustfmt::skip]
pub fn yields_to_signals(number: u32) -> bool {
    waits_for_descriptor(number) || matches!(
        number.into(),
        SYS_pread64 | SYS_preadv | SYS_pwrite64 | SYS_pwritev | SYS_tee | SYS_vmsplice
            | SYS_open | SYS_openat | SYS_openat2 | SYS_creat | SYS_ioctl | SYS_fcntl | SYS_flock
            | SYS_io_getevents | IO_PGETEVENTS | SYS_io_uring_enter
            | SYS_futex | SYS_futex_waitv | SYS_semop | SYS_semtimedop
            | SYS_msgsnd | SYS_msgrcv | SYS_mq_timedsend | SYS_mq_timedreceive
            | SYS_pause | SYS_nanosleep | SYS_clock_nanosleep | SYS_wait4 | SYS_waitid
            | SYS_rt_sigprocmask | SYS_rt_sigsuspend | SYS_rt_sigtimedwait | SYS_rt_sigreturn
            | SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork
            | SYS_execve | SYS_execveat | SYS_exit | SYS_exit_group
    )
}
