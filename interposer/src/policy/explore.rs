//! What learning records beside each state's calls: which states a process holds at once and,
//! for `learn --auto`, each thread's trail and start routine. `syscomb_events::Trails` explains.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use syscomb_events::{Flaw, Learned, Mark};
use syscomb_session::plan::Purpose;

use crate::code::objects::{self, Role};
use crate::code::{self, points};
use crate::run::{self, region, run};
use crate::sys::{Call, memory, number};
use crate::thread::{Thread, pool};

/// A thread's part in it.
#[derive(Default)]
pub struct Explorer {
    trail: AtomicU32,
    /// A bit for each mark that the thread has passed in its present company. Some share one.
    passed: Cell<u64>,
}

fn learned() -> Option<&'static Learned> {
    let region = region().filter(|_| run().plan.purpose == Purpose::Learn)?;
    Some(region.learned())
}

/// Whether trails are kept. Every call and every pass of a point then comes to Rust.
pub fn is_on() -> bool {
    !run().plan.landmarks.is_empty()
}

fn exploring() -> Option<&'static Learned> {
    is_on().then(learned).flatten()
}

/// What the thunk of a state's point is to push. The thunk lets a thread pass that is in the
/// state of that number, and no state has the number of a mark.
pub fn tag_of_state(id: usize) -> u32 {
    match is_on() {
        true => Mark::State(id as u16).encode(),
        false => id as u32,
    }
}

/// The state that the thunk which pushes `tag` leads to, if any.
pub fn state_of_tag(tag: u32) -> Option<usize> {
    match Mark::decode(tag) {
        None => Some(tag as usize),
        Some(Mark::State(id)) => Some(id.into()),
        Some(_) => None,
    }
}

/// Like [`state_of_tag`], and notes the pass.
pub fn at_tag(thread: &Thread, tag: u32) -> Option<usize> {
    if let Some(mark) = Mark::decode(tag) {
        pass(thread, mark);
    }
    state_of_tag(tag)
}

/// Before a call is judged. `point` is the state that the outline has at that call.
pub fn at_call(thread: &Thread, call: &Call, point: Option<usize>) {
    if run().plan.landmarks.contains(&call.number) && !binds_netlink(call) {
        pass(thread, Mark::Call(call.number as u16));
    } else if let Some(state) = point {
        pass(thread, Mark::State(state as u16));
    }
}

/// As `getaddrinfo` does in any client. `bind` never becomes a point, so it need not be exact.
fn binds_netlink(call: &Call) -> bool {
    const FAMILY: [u8; 2] = (libc::AF_NETLINK as u16).to_ne_bytes();
    call.number == number!(SYS_bind) && memory::read(call.args[1]) == Ok(FAMILY)
}

pub fn record_call(thread: &Thread, number: u32) {
    if let Some(learned) = exploring() {
        learned.trails.record_call(trail_of(thread), number);
    }
}

pub fn trail_of(thread: &Thread) -> u32 {
    thread.explorer.trail.load(SeqCst)
}

/// Puts a thread that has new company on `trail`.
pub fn follow(thread: &Thread, trail: u32) {
    thread.explorer.trail.store(trail, SeqCst);
    thread.explorer.passed.set(0);
}

/// Before `parent` starts `child` beside it.
pub fn inherit(child: &Thread, parent: &Thread) {
    for thread in [child, parent] {
        follow(thread, trail_of(parent));
    }
}

fn pass(thread: &Thread, mark: Mark) {
    if let Some(learned) = exploring() {
        let trail = learned.trails.pass(trail_of(thread), mark);
        thread.explorer.trail.store(trail, SeqCst);
        gather(thread, learned, mark, trail_of);
    }
}

/// After a transition.
pub fn note_arrival(thread: &Thread) {
    if let Some(learned) = learned().filter(|_| !is_on()) {
        let mark = Mark::State(thread.state() as u16);
        gather(thread, learned, mark, |thread| thread.state() as u32);
    }
}

/// Looks at the other threads only when `mark` is new to this one, as some come with each request.
fn gather(thread: &Thread, learned: &Learned, mark: Mark, place: fn(&Thread) -> u32) {
    let bit = 1 << (mark.encode() % 61);
    let passed = &thread.explorer.passed;
    if passed.replace(passed.get() | bit) & bit == 0 {
        let others = pool::siblings(thread).map(place);
        learned.gatherings.record(others.chain([place(thread)]));
    }
}

/// Before `parent` creates a thread with the thread pointer `tls`: makes its start routine a mark.
pub fn watch_routine(parent: &Thread, tls: u64) {
    let Some((learned, address)) = exploring().and_then(|on| Some((on, start_routine(tls)?)))
    else {
        return;
    };
    let object = objects::containing(address).filter(|object| object.role == Role::Program);
    // A lodger could be killed with the lock held.
    let Some(object) = object.filter(|_| !parent.is_lodger.get()) else {
        return;
    };
    let mut code = code::lock(parent);
    if points::is_hooked(&code, address) {
        return;
    }
    let routines = &learned.routines;
    let Some(index) = routines.index_of(&object.path, address.wrapping_sub(object.bias)) else {
        return;
    };
    if !run::has_started() {
        routines.record_flaw(index, Flaw::Early);
    } else if points::watch(parent, &mut code, address, Mark::Routine(index).encode()).is_err() {
        routines.record_flaw(index, Flaw::NoRoom);
    }
}

/// glibc's thread pointer leads to its `struct pthread`, whose third word is that pointer again.
fn start_routine(tls: u64) -> Option<u64> {
    let offset = run().start_routine_offset?;
    let [_, _, itself] = memory::read::<[u64; 3]>(tls).ok()?;
    (itself == tls).then(|| memory::read(tls.wrapping_add(offset)).ok())?
}
