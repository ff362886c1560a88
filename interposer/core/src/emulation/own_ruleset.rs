//! A Landlock ruleset of the program's own.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_trampoline::Context;

use crate::policy::landlock::HAS_OWN_RULESET;
use crate::signals::perform;
use crate::state::Thread;
use crate::sys::{Syscall, SyscallResult};

pub fn restrict_self(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    HAS_OWN_RULESET.store(true, SeqCst);
    perform(thread, call)
}
