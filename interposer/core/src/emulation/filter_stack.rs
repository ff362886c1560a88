//! Adding a filter of the program's to the kernel's stack and to our copy of it.

use syscomb_config::seccomp::bpf::Instruction;

use crate::patching;
use crate::signals::action;
use crate::state::Thread;
use crate::state::own_filters::{OwnFilters, Rules};
use crate::sys::SyscallResult;

/// Otherwise a positive result names a thread that could not be synchronised.
pub fn has_succeeded(result: u64, flags: u64) -> bool {
    result == 0 || flags & libc::SECCOMP_FILTER_FLAG_NEW_LISTENER != 0
}

/// Calls `install` with the address of a `sock_fprog` for `program`.
pub fn add_program(
    thread: &Thread,
    program: &'static [Instruction],
    install: impl FnOnce(u64) -> SyscallResult,
    flags: u64,
) -> SyscallResult {
    let description = [program.len() as u64, program.as_ptr() as u64];
    let before = OwnFilters::default();
    before.inherit(&thread.own_filters);
    let result = adding(thread, Rules::Program(program), || {
        install(description.as_ptr() as u64)
    })?;
    if !has_succeeded(result, flags) {
        thread.own_filters.inherit(&before);
    }
    Ok(result)
}

pub fn adding(
    thread: &Thread,
    rules: Rules,
    install: impl FnOnce() -> SyscallResult,
) -> SyscallResult {
    let future = {
        let _heap = patching::lock(thread);
        thread.own_filters.with(rules)
    };
    action::prepare_for(thread, &future);
    install().inspect(|_| thread.own_filters.inherit(&future))
}
