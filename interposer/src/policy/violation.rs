//! Telling the collector of a violation, unless it is a repeat.

use std::array;
use std::hash::{DefaultHasher, Hash, Hasher};

use syscomb_events::{Answer, Event, Offence, Tally, tested_bits};
use syscomb_trampoline::Context;

use crate::code::backtrace;
use crate::report::post;
use crate::run::{region, run};
use crate::thread::Thread;

/// `context` is the program's, with `rip` at the site or the point.
pub fn report(thread: &Thread, offence: Offence, answer: Answer, context: &Context) {
    let Some(region) = region() else { return };
    let (kind, subject) = match offence {
        Offence::Syscall { number, .. } => (0, number),
        Offence::Foreign { number, .. } => (1, number),
        Offence::Transition { to } => (2, to),
    };
    let (task, state) = (thread.task(), thread.state() as u32);
    let frames = backtrace::from(context);
    // A repeat is the same offence by the same caller, in whichever process.
    let mut hasher = DefaultHasher::new();
    let places = [frames[0], frames[1]].map(|frame| frame.map(|frame| frame.address));
    (kind, subject, state, places).hash(&mut hasher);
    let mut key = hasher.finish();
    if let Some(arguments) = tested_arguments(offence) {
        arguments.hash(&mut hasher);
        key = region.choose_tally_key(key, hasher.finish());
    }
    let tally = match region.tally(key, task.tid) {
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

/// A condition in any state counts, since an entry that `update` adds can reach other states.
fn tested_arguments(offence: Offence) -> Option<[u64; 6]> {
    let Offence::Syscall { number, args } = offence else {
        return None;
    };
    let tables = run().states.iter().map(|state| &state.compiled.table);
    let tested = tested_bits(tables, number);
    (tested != [0; 6]).then(|| array::from_fn(|index| args[index] & tested[index]))
}
