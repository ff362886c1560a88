//! `prctl`, `arch_prctl` and `ptrace`, where they touch what the library relies on.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::Purpose;
use syscomb_trampoline::Context;

use super::own_filter;
use crate::events::report::{self, notice};
use crate::patching;
use crate::signals::perform;
use crate::state::dispatch::PR_SET_SYSCALL_USER_DISPATCH;
use crate::state::process::program;
use crate::state::run::run;
use crate::state::{Thread, programs_gs_base};
use crate::sys::{Syscall, SyscallResult, failure, memory};

const DISPATCH_OFF: u64 = 0;
const ARCH_GET_GS: i32 = 0x1004;

pub fn prctl(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let [option, mode, argument, ..] = call.args;
    match (option as i32, mode) {
        // The program's own dispatch is off already.
        (PR_SET_SYSCALL_USER_DISPATCH, DISPATCH_OFF) if call.args[2..5] == [0; 3] => Ok(0),
        (PR_SET_SYSCALL_USER_DISPATCH, DISPATCH_OFF) => Err(failure(libc::EINVAL)),
        (PR_SET_SYSCALL_USER_DISPATCH, _) => {
            notice!(
                thread,
                "the program asked for Syscall User Dispatch, which the interposer is using, \
                 and got EBUSY; `--layers seccomp` leaves it free"
            );
            Err(failure(libc::EBUSY))
        }
        (libc::PR_SET_SECCOMP, 1) => own_filter::strict(thread, call),
        (libc::PR_SET_SECCOMP, 2) if argument != 0 => own_filter::filter(thread, call, 0),
        (libc::PR_SET_TSC, _) if mode as i32 == libc::PR_TSC_SIGSEGV => {
            report::lose_clock(thread);
            perform(thread, call)
        }
        (libc::PR_SET_MDWE, 1..) => {
            // The last chance to write to code.
            patching::sweep(thread);
            perform(thread, call)
        }
        _ => perform(thread, call),
    }
}

pub fn arch_prctl(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    if call.args[0] as i32 != ARCH_GET_GS {
        return perform(thread, call);
    }
    memory::write(call.args[1], &programs_gs_base())?;
    Ok(0)
}

pub fn ptrace(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let result = perform(thread, call)?;
    if call.args[0] == libc::PTRACE_TRACEME.into() {
        thread.process().is_traced.store(true, SeqCst);
        if run().config.purpose == Purpose::Learn {
            notice!(
                thread,
                "warning: \"{}\" has its child traced. If it has that make calls around an exec, as \
                 proot does, they are not learned, and the kernel's filter will refuse them",
                program().escape_ascii()
            );
        }
    }
    Ok(result)
}
