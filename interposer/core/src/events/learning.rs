//! Recording what `learn` is to know.

use core::hash::{Hash, Hasher};
use core::sync::atomic::Ordering::SeqCst;

use siphasher::sip::SipHasher13;
use syscomb_config::{Purpose, syscalls};
use syscomb_events::{Event, Frame, Learned, Note, Step, Use};

use super::report;
use crate::state::run::{self, region, run};
use crate::state::{Thread, hook, own_executable, pool};
use crate::sys::Syscall;

pub fn learned() -> Option<&'static Learned> {
    let region = region().filter(|_| run().config.purpose == Purpose::Learn)?;
    Some(region.learned())
}

/// Adds `call` to the thread's state, if this run is learning.
pub fn record_call(thread: &Thread, call: &Syscall) {
    record_call_from(thread, call, 0, [None; 4]);
}

pub fn record_call_from(thread: &Thread, call: &Syscall, stack: u64, frames: [Option<Frame>; 4]) {
    let (Some(learned), &Syscall { number, args }) = (learned(), call) else {
        return;
    };
    if !syscalls::is_known(number) {
        return learned.record_unnamed_call();
    }
    learned.record_call(thread.state() as u32, number);
    if run().config.learns_tolerantly {
        let note = Note::Call {
            number,
            args,
            stack,
            frames,
        };
        report::post_patiently(thread, &event(thread, note));
    // Before the entry point no point fires, so the number may yet be one.
    } else if run::has_started()
        && !run().config.trace
        && !run().leaves(thread.state(), number)
        && !own_executable::watches(thread, number)
    {
        hook::open_route(run().routes[thread.state()], number);
    }
}

pub fn record_step(thread: &Thread, step: Step) {
    if !run().config.learns_tolerantly {
        return;
    }
    let history = &thread.process().history;
    let before = history.load(SeqCst);
    let to = match step {
        Step::Fork(_) => hash((before, 0)),
        Step::Exec(name) => hash((before, 1, name)),
        Step::Point(state) => hash((before, 2, state)),
        Step::Read(read, _) => hash((before, 3, read.peer as u8, read.by_worker)),
    };
    report::post_patiently(thread, &event(thread, Note::Step { step, to }));
    history.store(to, SeqCst);
}

pub fn record_use(thread: &Thread, usage: Use<'_>) {
    report::post_patiently(thread, &event(thread, Note::Use(usage)));
}

/// In a signal handler, and so without waiting.
pub fn record_hangup(thread: &Thread) {
    if run().config.learns_tolerantly {
        report::post(&event(thread, Note::Hangup));
    }
}

fn event<'a>(thread: &Thread, note: Note<'a>) -> Event<'a> {
    Event::Training {
        task: thread.task(),
        state: thread.state() as u32,
        history: thread.process().history.load(SeqCst),
        note,
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = SipHasher13::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Counts a thread that begins in `state`.
pub fn count_thread(state: usize) {
    if let Some(learned) = learned().filter(|_| state == 0) {
        learned.record_task_in_start();
    }
}

/// After one thread's transition: which states its process holds at once. It looks at the others
/// only when the state is new to this one, as some come with each request.
pub fn record_transition(thread: &Thread, from: usize) {
    let Some(learned) = learned() else { return };
    learned.record_edge(from as u32, thread.state() as u32);
    if !thread.has_left_start.replace(true) {
        learned.record_task_left_start();
    }
    let bit = 1 << (thread.state() % 64);
    if thread.entered.replace(thread.entered.get() | bit) & bit == 0 {
        let states = pool::siblings(thread)
            .map(Thread::state)
            .chain([thread.state()]);
        learned
            .concurrent_states
            .record(states.map(|state| state as u32));
    }
}
