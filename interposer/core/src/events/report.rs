//! Posting to the region, and words for the user.

use core::fmt;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use syscomb_events::{Event, Region, Task, Ticket};

use crate::state::Thread;
use crate::state::run::{FIRST_PID, region, run};
use crate::sys::{self, Text, standard_error};

/// syscomb's own failure, as in `env`.
const FAILURE: i32 = 125;

macro_rules! notice {
    ($thread:expr, $($text:tt)*) => {
        $crate::events::report::post_notice($thread, format_args!($($text)*))
    };
}

/// Says why the policy cannot be kept, and ends the process.
macro_rules! give_up {
    ($thread:expr, $($text:tt)*) => {
        $crate::events::report::exit_with($thread, format_args!($($text)*))
    };
}

pub(crate) use {give_up, notice};

/// The newest event of this process that the collector may not have written.
static UNWRITTEN: AtomicU64 = AtomicU64::new(0);

static HAS_CLOCK: AtomicBool = AtomicBool::new(true);

/// `rdtsc` is about to fault, and waits are bounded by it. So there are none from here on.
pub fn lose_clock(thread: &Thread) {
    flush(thread);
    HAS_CLOCK.store(false, Relaxed);
}

/// The time for an event, or zero.
pub fn cycles() -> u64 {
    match HAS_CLOCK.load(Relaxed) {
        true => syscomb_events::cycles(),
        false => 0,
    }
}

/// Never waits; the region counts what is lost.
pub fn post(event: &Event) {
    remember(region().and_then(|region| region.post(event)));
}

/// Waits for room while the collector makes progress.
pub fn post_patiently(thread: &Thread, event: &Event) {
    if !HAS_CLOCK.load(Relaxed) {
        return post(event);
    }
    remember(region().and_then(|region| region.post_patiently(event, || thread.pause())));
}

fn remember(ticket: Option<Ticket>) {
    // `audit` and `learn` outlive the program, and so no process need wait for the collector.
    let config = &run().config;
    if let Some(ticket) = ticket.filter(|_| !config.audit && !config.learns_tolerantly) {
        UNWRITTEN.fetch_max(ticket.into(), Relaxed);
    }
}

/// Before the process ends, so that whoever waits for it finds its reports complete.
pub fn flush(thread: &Thread) {
    if let (Some(region), Ok(ticket)) = (region(), Ticket::try_from(UNWRITTEN.load(Relaxed)))
        && HAS_CLOCK.load(Relaxed)
    {
        region.await_written(ticket, || thread.pause());
    }
}

pub fn forget_parents_events() {
    UNWRITTEN.store(0, Relaxed);
}

pub fn post_notice(thread: &Thread, text: fmt::Arguments) {
    if region().is_some() {
        post(&Event::Notice {
            task: thread.task(),
            text: Text::<1024>::new(text).bytes(),
        });
    } else {
        standard_error::say(text, |call| thread.may_make(call));
    }
}

/// A notice that the log and the trace get too, since from here on they lack something.
pub fn post_loss(thread: &Thread, text: fmt::Arguments) {
    match region() {
        Some(_) => post(&Event::Loss {
            task: thread.task(),
            text: Text::<1024>::new(text).bytes(),
        }),
        None => post_notice(thread, text),
    }
}

pub fn exit_with(thread: &Thread, text: fmt::Arguments) -> ! {
    post_notice(thread, text);
    flush(thread);
    sys::exit_process(FAILURE)
}

/// Says why, and exits with status 125, where there is no thread to ask or it cannot be trusted.
pub fn abandon(text: fmt::Arguments) -> ! {
    // The collector can tell where to write without asking the policy for a call.
    let pid = FIRST_PID.load(Relaxed);
    let is_there =
        |region: &&Region| region.collector_word().load(Relaxed) & Region::COLLECTOR_GONE == 0;
    let posted = region().filter(is_there).and_then(|region| {
        let ticket = region.post(&Event::Notice {
            task: Task { pid, tid: pid },
            text: Text::<1024>::new(text).bytes(),
        });
        Some((region, ticket?))
    });
    match posted {
        Some((region, ticket)) if HAS_CLOCK.load(Relaxed) => {
            region.await_written(ticket, core::hint::spin_loop);
        }
        Some(_) => {}
        None => standard_error::say(text, |_| true),
    }
    sys::exit_process(FAILURE)
}
