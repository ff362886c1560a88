//! Finding the policy's points in a file that has just been loaded, and keeping them in place.

use alloc::format;
use alloc::string::String;
use alloc::string::ToString;
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_config::announcement::ENTRY_POINT;
use syscomb_config::{MAX_STATES, Point, Purpose};
use syscomb_events::Event;
use syscomb_symbols::{LoadedFile, locate_points};

use crate::events::learning;
use crate::events::report::{self, give_up, notice};
use crate::patching::objects::{self, Role};
use crate::patching::placed_points::Finding;
use crate::patching::{Code, point_thunk};
use crate::state::run::{self, region, run};
use crate::state::{Thread, pool};
use crate::sys::call;

/// Places every point that `file` has. None of its code is running.
/// Returns each state whose point it should have and that is not placed, with the words for that.
pub fn place_in(
    thread: &Thread,
    code: &mut Code,
    file: LoadedFile<'_>,
    bias: u64,
    role: Role,
    unwritable: Option<&str>,
) -> Vec<(usize, String)> {
    if !matches!(role, Role::Program | Role::Loader | Role::LoaderAndLibc) {
        return Vec::new();
    }
    let states = &run().config.states;
    let point_of = |id: usize| match &states[id].point {
        Some(Point::Code(point)) => Some((id, point)),
        _ => None,
    };
    // The loader's private copies of libc's functions are not what anyone means.
    let points = ((0..states.len()).filter_map(point_of))
        .filter(|(_, point)| point.resolved.is_some() || role != Role::Loader);
    let earlier = region().map(|region| region.point_files());
    let had_point = |id| earlier.is_some_and(|earlier| earlier.contains(id, file.path));
    let mut failures = Vec::new();
    for (id, found) in locate_points(&thread, points, file, had_point) {
        let is_pathless = point_of(id).is_some_and(|(_, point)| point.resolved.is_none());
        if let Some(earlier) = earlier.filter(|_| is_pathless) {
            earlier.insert(id, file.path);
        }
        // One that cannot be placed is reported for that, and not as missing too.
        report::post(&Event::PointResolved {
            state: id as u32,
            object: file.path,
        });
        let place_at = |address: &u64| {
            unwritable.map_or(Ok(()), Err)?;
            point_thunk::place(thread, code, bias.wrapping_add(*address), id as u32)
        };
        let found = found.map_err(|lost| lost.to_string());
        if let Err(reason) = found.and_then(|addresses| addresses.iter().try_for_each(place_at)) {
            let (label, path) = (run().config.states[id].label.escape_debug(), file.path);
            let path = path.escape_ascii();
            let text = format!("cannot hook the point of state {label} in \"{path}\": {reason}");
            failures.push((id, text));
        }
    }
    failures
}

/// The point of `state` cannot fire in this process. Where that would leave a thread with more
/// than the policy gives it, the process ends.
pub fn lose(thread: &Thread, state: usize, text: &dyn fmt::Display) {
    // Under the seccomp layer alone the pool has one for every state, which errs on the safe side.
    if !pool::threads().any(|other| lies_ahead(other, state)) {
        return;
    }
    if run().config.purpose.enforcing().is_some() {
        give_up!(
            thread,
            "{text}; the process is ended, as it could not narrow"
        );
    }
    notice!(
        thread,
        "{text}; threads that pass it stay in the state that they are in"
    );
}

/// Whether `thread` could move to state `to`. While learning, no edge is known yet.
pub fn lies_ahead(thread: &Thread, to: usize) -> bool {
    let mut seen = [false; MAX_STATES];
    let mut due = vec![thread.state()];
    while let Some(state) = due.pop() {
        let next = run().config.states[state].next.iter();
        due.extend(next.filter(|&&next| !core::mem::replace(&mut seen[next], true)));
    }
    seen[to] || run().config.purpose == Purpose::Learn
}

/// After the program has changed its mappings.
pub fn restore(thread: &Thread, code: &mut Code) {
    code.placed_points.restore(thread, |tag, finding| {
        let reason = match finding {
            // An enforcing run will need it here too.
            Finding::Restored if run::has_started() => {
                return learning::record_call(thread, &call!(SYS_mprotect, 0, 1, libc::PROT_EXEC));
            }
            Finding::Restored => return,
            Finding::Unwritable => {
                "the program has mapped that code again, in a state without mprotect"
            }
            Finding::Replaced => "the program has put other code in its place",
        };
        if tag == ENTRY_POINT {
            if run::has_started() {
                return;
            }
            give_up!(thread, "cannot hook the program's entry point: {reason}");
        }
        let label = run().config.states[tag as usize].label.escape_debug();
        let text = format_args!("cannot hook the point of state {label} again: {reason}");
        lose(thread, tag as usize, &text);
    });
}

/// Tells `learn` in which file a point fired, so that it can write the path.
pub fn note_firing(state: usize, address: u64) {
    static LAST: [AtomicU64; MAX_STATES] = [const { AtomicU64::new(0) }; MAX_STATES];
    if run().config.purpose == Purpose::Learn
        && LAST[state].swap(address, Relaxed) != address
        && let Some(object) = objects::containing(address)
    {
        report::post(&Event::PointFired {
            state: state as u32,
            object: &object.path,
        });
    }
}
