//! Telling the collector what happened.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use syscomb_events::{Answer, Event, Offence, Tally, Ticket};
use syscomb_trampoline::Context;

use crate::code::backtrace;
use crate::run::{region, run};
use crate::sys::{self, Call, Text, call};
use crate::thread::Thread;

/// syscomb's own failure, as in `env`.
const FAILURE: i32 = 125;

macro_rules! notice {
    ($thread:expr, $($text:tt)*) => {
        $crate::report::notice($thread, format_args!($($text)*))
    };
}

/// Says why the policy cannot be kept, and ends the process.
macro_rules! give_up {
    ($thread:expr, $($text:tt)*) => {
        $crate::report::give_up($thread, format_args!($($text)*))
    };
}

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
    // `audit` outlives the program, and so no process need wait for the collector.
    if let Some(ticket) = ticket.filter(|_| !run().plan.audit) {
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

pub fn notice(thread: &Thread, text: fmt::Arguments) {
    if region().is_some() {
        post(&Event::Notice {
            task: thread.task(),
            text: Text::<1024>::new(text).bytes(),
        });
    } else {
        write_to_standard_error(text, |write| thread.may(write));
    }
}

pub fn give_up(thread: &Thread, text: fmt::Arguments) -> ! {
    notice(thread, text);
    flush(thread);
    sys::exit_process(FAILURE)
}

/// Like [`give_up`], where there is no thread to ask or it cannot be trusted.
pub fn abandon(text: fmt::Arguments) -> ! {
    write_to_standard_error(text, |_| true);
    sys::exit_process(FAILURE)
}

fn write_to_standard_error(text: fmt::Arguments, may: impl FnOnce(&Call) -> bool) {
    let line = Text::<2048>::new(format_args!("syscomb: {text}\n"));
    let write = call!(
        SYS_write,
        libc::STDERR_FILENO,
        line.bytes().as_ptr(),
        line.bytes().len()
    );
    if may(&write) {
        // SAFETY: the kernel only reads `line`.
        let _ = unsafe { write.make() };
    }
}

/// `context` is the program's, with `rip` at the site or the point.
pub fn violation(thread: &Thread, offence: Offence, answer: Answer, context: &Context) {
    let Some(region) = region() else { return };
    let (kind, subject) = match offence {
        Offence::Syscall { number, .. } => (0, number),
        Offence::Foreign { number, .. } => (1, number),
        Offence::Transition { to } => (2, to),
    };
    let (task, state) = (thread.task(), thread.state() as u32);
    let frames = backtrace::from(context);
    // A repeat is the same offence by the same caller, in whichever process.
    let mut key = DefaultHasher::new();
    let places = [frames[0], frames[1]].map(|frame| frame.map(|frame| frame.address));
    (kind, subject, state, places).hash(&mut key);
    let tally = match region.tally(key.finish(), task.tid) {
        Tally::Report(tally) => tally,
        // A process never dies without a word.
        Tally::Counted if answer == Answer::Killed => None,
        Tally::Counted => return,
    };
    post(&Event::Violation {
        task,
        state,
        offence,
        answer,
        frames,
        tally,
    });
}
