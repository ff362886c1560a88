//! A syscall that has reached Rust: check it, then make or emulate it.

use libc::{SYS_close, SYS_execve, SYS_execveat, SYS_mmap, SYS_munmap, SYS_openat};
use syscomb_events::Outcome;
use syscomb_trampoline::Context;

use crate::emulation::{audited, descriptors, exit, loading, own_kill, table, traced};
use crate::events::calls::outcome_of;
use crate::events::trace;
use crate::patching::objects;
use crate::policy::{check, resources};
use crate::signals::perform;
use crate::state::run::run;
use crate::state::{Thread, own_executable};
use crate::sys::{Failure, SITE_LENGTH, Syscall, SyscallResult, failure};

#[inline(always)]
pub fn answer(thread: &Thread, call: Syscall, context: &mut Context) -> SyscallResult {
    let call = own_kill::substitute(thread, call);
    if let Err(denial) = check::call(thread, &call, context) {
        let errno = exit::carry_out(thread, denial);
        trace::call(thread, &call, Outcome::Denied(errno.result()));
        return Err(errno.into());
    }
    let result = make(thread, call, context);
    if let Err(Failure::Errno(errno)) = result
        && let Err(denial) = resources::explain(thread, &call, errno, context)
    {
        exit::carry_out(thread, denial);
    }
    result
}

#[expect(non_upper_case_globals)]
#[inline(always)]
fn make(thread: &Thread, call: Syscall, context: &mut Context) -> SyscallResult {
    let is_seen = thread.is_interposed() || table::is_seen_without_dispatch(call.number, true);
    let result = match (call.number.into(), table::find(call.number)) {
        // Only the kernel can refuse it in the way that the program chose.
        _ if thread.own_filters.refuse(&call) => perform(thread, call),
        (SYS_openat | SYS_mmap | SYS_close | SYS_munmap, _) if objects::is_loader(context.rip) => {
            loading::loader_call(thread, call)
        }
        _ if call.is_exec_check() => perform(thread, call),
        // An exec traces itself, as its result may belong to the next program.
        (SYS_execve | SYS_execveat, Some((exec, _))) => return exec(thread, call, context),
        (_, Some((emulate, _))) if is_seen => emulate(thread, call, context),
        _ if descriptors::is_hidden(thread, &call) => Err(failure(libc::EBADF)),
        _ if let Some((index, link)) = own_executable::link_in(thread, &call) => {
            perform(thread, call.with(index, link.bytes().as_ptr() as u64))
        }
        _ if run().audits(call.number) => return audited::make(thread, call),
        _ if run().config.trace => return traced::make(thread, call),
        _ => perform(thread, call),
    };
    if let (SYS_mmap, Ok(address)) = (call.number.into(), result) {
        loading::after_mapping(thread, &call, address, context.rip);
    }
    outcome_of(result).inspect(|&outcome| trace::call(thread, &call, outcome));
    result
}

pub fn conclude(context: &mut Context, result: SyscallResult) {
    match result {
        Ok(value) => context.rax = value,
        Err(Failure::Errno(errno)) => context.rax = errno.result() as u64,
        Err(Failure::Cancelled) => context.rip -= SITE_LENGTH,
    }
}
