//! What learning records beside each state's calls: which states a process holds at once and,
//! for `learn --auto`, each thread's trail and start routine. `syscomb_events::Trails` explains.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_events::{Flaw, Learned, Mark};

use crate::events::learning::{exploring, keeps_trails, learned, trail_of};
use crate::patching::objects::{self, Role};
use crate::patching::{self, point_thunk};
use crate::state::run::{self, run};
use crate::state::{Thread, pool};
use crate::sys::{Syscall, memory, number};

/// What the thunk of a state's point is to push. The thunk lets a thread pass that is in the
/// state of that number, and no state has the number of a mark.
pub fn tag_of_state(id: usize) -> u32 {
    match keeps_trails() {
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

/// Before a call is checked. `point` is the state that the policy has at that call.
pub fn at_call(thread: &Thread, call: &Syscall, point: Option<usize>) {
    if run().config.landmarks.contains(&call.number) && !binds_netlink(call) {
        pass(thread, Mark::Call(call.number as u16));
    } else if let Some(state) = point {
        pass(thread, Mark::State(state as u16));
    }
}

/// As `getaddrinfo` does in any client. `bind` never becomes a point, so it need not be exact.
fn binds_netlink(call: &Syscall) -> bool {
    const FAMILY: [u8; 2] = (libc::AF_NETLINK as u16).to_ne_bytes();
    call.number == number!(SYS_bind) && memory::read(call.args[1]) == Ok(FAMILY)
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
        record_concurrent(thread, learned, mark, trail_of);
    }
}

/// After a transition.
pub fn note_arrival(thread: &Thread) {
    if let Some(learned) = learned().filter(|_| !keeps_trails()) {
        let mark = Mark::State(thread.state() as u16);
        record_concurrent(thread, learned, mark, |thread| thread.state() as u32);
    }
}

/// Looks at the other threads only when `mark` is new to this one, as some come with each request.
fn record_concurrent(thread: &Thread, learned: &Learned, mark: Mark, place: fn(&Thread) -> u32) {
    let bit = 1 << (mark.encode() % 61);
    let passed = &thread.explorer.passed;
    if passed.replace(passed.get() | bit) & bit == 0 {
        let others = pool::siblings(thread).map(place);
        learned
            .concurrent_states
            .record(others.chain([place(thread)]));
    }
}

/// Before `parent` creates a thread with the thread pointer `tls`: makes its start routine a mark.
pub fn watch_routine(parent: &Thread, tls: u64) {
    let Some((learned, address)) =
        exploring().and_then(|on| Some((on, (run().front_end.start_routine)(tls)?)))
    else {
        return;
    };
    let object = objects::containing(address).filter(|object| object.role == Role::Program);
    // A vfork child could be killed with the lock held.
    let Some(object) = object.filter(|_| !parent.is_vfork_child.get()) else {
        return;
    };
    let mut code = patching::lock(parent);
    if point_thunk::is_placed(&code, address) {
        return;
    }
    let routines = &learned.routines;
    let Some(index) = routines.index_of(&object.path, address.wrapping_sub(object.bias)) else {
        return;
    };
    if !run::has_started() {
        routines.record_flaw(index, Flaw::Early);
    } else if point_thunk::watch(parent, &mut code, address, Mark::Routine(index).encode()).is_err()
    {
        routines.record_flaw(index, Flaw::NoRoom);
    }
}
