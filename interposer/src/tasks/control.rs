//! `prctl` and `arch_prctl`, where they touch what the library relies on.

use syscomb_trampoline::{Context, label};

use crate::own_filter::install;
use crate::signals::probe;
use crate::sys::{Answer, Call, Errno, call, failure, memory};
use crate::thread::{Thread, programs_gs_base};
use crate::{code, report};

const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;
const DISPATCH_OFF: u64 = 0;
const DISPATCH_ON: u64 = 1;
const ARCH_GET_GS: i32 = 0x1004;

/// The offset and length of the code whose syscalls are not dispatched.
pub fn exempt_range() -> (u64, u64) {
    (label::exempt(), label::exempt_end() - label::exempt())
}

/// The kernel reads the selector only for a call from outside the exempt range.
pub fn dispatch_on(thread: &Thread) -> Call {
    let (offset, length) = exempt_range();
    call!(
        SYS_prctl,
        PR_SET_SYSCALL_USER_DISPATCH,
        DISPATCH_ON,
        offset,
        length,
        probe::selector_address(thread)
    )
}

pub fn arm_dispatch(thread: &Thread) -> Result<u64, Errno> {
    // SAFETY: touches no memory; the runtime list allows it.
    unsafe { dispatch_on(thread).make() }
}

pub fn prctl(thread: &Thread, call: Call, _: &mut Context) -> Answer {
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
        (libc::PR_SET_SECCOMP, 1) => install::strict(thread, call),
        (libc::PR_SET_SECCOMP, 2) if argument != 0 => install::filter(thread, call, 0),
        (libc::PR_SET_TSC, _) if mode as i32 == libc::PR_TSC_SIGSEGV => {
            report::lose_clock(thread);
            thread.perform(call)
        }
        (libc::PR_SET_MDWE, 1..) => {
            // The last chance to write to code.
            code::sweep(thread);
            thread.perform(call)
        }
        _ => thread.perform(call),
    }
}

pub fn arch_prctl(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    if call.args[0] as i32 != ARCH_GET_GS {
        return thread.perform(call);
    }
    memory::write(call.args[1], &programs_gs_base())?;
    Ok(0)
}
