//! Reports for a guard on tasks that are not our children, and leaves them undisturbed.

use std::time::{Duration, Instant};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use nix::sys::signal::Signal;
use syscomb_collector::Collector;

use super::signals::{self, Signals};
use crate::{console, inherited};

/// From here on a signal to end waits for [`wait`], which ends in good order.
pub fn hold_signals() -> anyhow::Result<Signals> {
    Signals::block()
}

/// Returns when the tasks have ended, the guard is detached, `duration` has passed, or on a signal to end.
pub fn wait(
    collector: &mut Collector,
    duration: Option<Duration>,
    after_drain: &mut dyn FnMut(&Collector),
) -> anyhow::Result<()> {
    let signals = hold_signals()?;
    let started = Instant::now();
    while !collector.is_unused() && duration.is_none_or(|limit| started.elapsed() < limit) {
        let pause = collector.drain();
        after_drain(collector);
        console::flush();
        let Some(received) = signals.wait(pause) else {
            continue;
        };
        match received.number {
            // Under `nohup`, or as a script's background job.
            SIGHUP if inherited::is_ignored(Signal::SIGHUP) => {}
            SIGINT | SIGQUIT if received.reached_group && inherited::is_ignored(Signal::SIGINT) => {
            }
            SIGHUP | SIGINT | SIGQUIT | SIGTERM => break,
            SIGTSTP => signals::stop_until_continued(),
            _ => {}
        }
    }
    collector.drain();
    Ok(())
}
