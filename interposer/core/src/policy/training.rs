//! The verdict while learning tolerantly.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use syscomb_config::Verdict;
use syscomb_config::classes::class_of;
use syscomb_config::peer::{Peer, WAITS};
use syscomb_trampoline::Context;

use super::uses;
use super::violation::Denial;
use crate::events::learning;
use crate::patching::backtrace;
use crate::state::Thread;
use crate::state::run::run;
use crate::sys::{Errno, Syscall, number};

/// Whether `learn` wants to hear of a wait, which needs no learning itself.
pub fn watches_wait(number: u32) -> bool {
    let config = &run().config;
    config.learns_tolerantly
        && config.is_process_scope
        && WAITS.iter().any(|&it| it as u32 == number)
}

pub fn check(thread: &Thread, call: &Syscall, site: &Context) -> Result<(), Denial> {
    const OF_TASKS: [u32; 3] = [
        number!(SYS_clone),
        number!(SYS_exit),
        number!(SYS_exit_group),
    ];
    let verdict = run().config.states[thread.state()]
        .table
        .verdict(call.number, &call.args);
    let is_serving = thread.process().met.load(SeqCst) >= Peer::Client as u8;
    if verdict != Verdict::Allow {
        let frames = is_first(thread, call).then(|| backtrace::from(site));
        learning::record_call_from(thread, call, site.rsp, frames.unwrap_or_default());
    } else if OF_TASKS.contains(&call.number) || !is_serving && watches_wait(call.number) {
        learning::record_call_from(thread, call, site.rsp, [None; 4]);
    }
    match verdict {
        Verdict::Errno(errno) => Err(Denial::Errno(Errno(errno.into()))),
        _ if call.number == number!(SYS_clone3) => Err(Denial::Errno(Errno(libc::ENOSYS))),
        _ => {
            uses::each(thread, call, &mut |usage| {
                learning::record_use(thread, usage)
            });
            Ok(())
        }
    }
}

/// Unwinding is slow, so each class of call gets it once at each step of a history. Now and then
/// two share a bit, and one goes without.
fn is_first(thread: &Thread, call: &Syscall) -> bool {
    static UNWOUND: [AtomicU64; 256] = [const { AtomicU64::new(0) }; _];
    let place = (thread.process().history.load(SeqCst), thread.state());
    let hash = learning::hash((place, call.number, class_of(call.number, &call.args)));
    let bit = 1 << (hash % 64);
    UNWOUND[(hash / 64) as usize % UNWOUND.len()].fetch_or(bit, Relaxed) & bit == 0
}
