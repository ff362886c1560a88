//! What is fixed for the life of this program image.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use spin::Once;
use syscomb_events::Region;
use syscomb_policy::Point;
use syscomb_policy::seccomp::Instruction;
use syscomb_session::plan::Plan;

use crate::policy::routes::Routes;
use crate::sys::PAGE;
use crate::thread::Thread;

pub struct Run {
    pub plan: Plan,
    /// Empty without a policy.
    pub states: Vec<State>,
    /// Sends every call to Rust.
    pub closed: Routes,
    pub without_policy: Routes,
    /// The `syscall:` points: a number, and the state that it leads to.
    pub syscall_points: Vec<(u32, usize)>,
    pub region: Option<&'static Region>,
    /// The plan, ready for the next program's environment.
    pub plan_variables: Vec<CString>,
    pub library: CString,
    pub has_protection_keys: bool,
    /// For `learn --auto`, how far past its thread pointer a thread's start routine is named.
    pub start_routine_offset: Option<u64>,
}

pub struct State {
    pub label: String,
    pub point: Option<Point>,
    pub compiled: syscomb_policy::CompiledState,
    pub routes: Routes,
    /// Empty without the `seccomp` layer.
    pub filter: Vec<Instruction>,
    /// What GS points to in this state, under the `seccomp` layer alone.
    pub marker: Option<Marker>,
}

#[derive(Clone, Copy)]
pub struct Marker(pub &'static Thread);

// SAFETY: a marker is not written after start-up.
unsafe impl Sync for Marker {}
// SAFETY: as above.
unsafe impl Send for Marker {}

pub const MAPPED_REGION_SIZE: u64 = (size_of::<Region>() as u64).next_multiple_of(PAGE) + PAGE;

/// The process in which this program image started.
pub static FIRST_PID: AtomicU32 = AtomicU32::new(0);
static RUN: Once<Run> = Once::new();
static RESTRICTED: AtomicBool = AtomicBool::new(false);
static STARTED: AtomicBool = AtomicBool::new(false);

pub fn begin(run: Run) {
    RUN.call_once(|| run);
}

pub fn run() -> &'static Run {
    RUN.get().expect("start-up comes first")
}

pub fn region() -> Option<&'static Region> {
    RUN.get()?.region
}

/// Whether the policy applies yet.
pub fn has_started() -> bool {
    STARTED.load(Ordering::Acquire)
}

/// Whether the library spends only what the state allows. This comes before the first filter.
pub fn is_restricted() -> bool {
    RESTRICTED.load(Ordering::SeqCst)
}

pub fn mark_restricted() {
    RESTRICTED.store(true, Ordering::SeqCst);
}

pub fn mark_started() {
    mark_restricted();
    STARTED.store(true, Ordering::Release);
}

/// The region is mapped with one page more than its file has. Reading that
/// raises SIGBUS, for which a state may allow no other way.
pub fn past_the_end(region: &Region) -> u64 {
    region as *const Region as u64 + MAPPED_REGION_SIZE - PAGE
}
