//! What is fixed for the life of this program image.

use alloc::ffi::CString;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use spin::Once;
use syscalls::Sysno;
use syscomb_config::Config;
use syscomb_config::handover::{Descriptors, REGION_FILE};
use syscomb_config::peer::READS;
use syscomb_config::syscalls::LIMIT;
use syscomb_events::Region;
use syscomb_trampoline::Route;

use super::Thread;
use super::front_end::FrontEnd;
use super::routes::Routes;
use crate::sys::PAGE;

pub struct Run {
    pub config: Config,
    pub front_end: &'static FrontEnd,
    /// For each state, or just one without a policy.
    pub routes: Vec<Routes>,
    /// Sends every call to Rust.
    pub closed: Routes,
    /// For each number, how the gate treats a call that the state allows.
    pub route_when_allowed: [Route; LIMIT],
    /// What GS points to in each state, under the `seccomp` layer alone.
    pub markers: Vec<Marker>,
    /// The `syscall:` points: a number, and the state that it leads to.
    pub syscall_points: Vec<(u32, usize)>,
    /// With the numbers that they had at the start.
    pub descriptors: Descriptors,
    /// The config for the next program's environment, if no descriptor can be relied on.
    pub config_variables: Vec<CString>,
    pub library: CString,
    /// Where the library is mapped.
    pub image: Range<u64>,
    /// The signal handler, for an action whose mask blocks the other signals.
    pub blocking_handler: u64,
    /// The same, for an action that blocks nothing.
    pub open_handler: u64,
    pub has_protection_keys: bool,
    /// Whether the policy had started before the exec.
    pub is_later_program: bool,
    /// For a wakeup that a wait has taken, so that the signal handler never sees it.
    pub on_wakeup: fn(&Thread),
}

impl Run {
    /// The state to which the syscall `number` leads from `state`, if it is a point.
    pub fn syscall_point(&self, state: usize, number: u32) -> Option<usize> {
        let found = self
            .syscall_points
            .iter()
            .find(|&&(point, _)| point == number);
        found
            .map(|&(_, to)| to)
            .filter(|&to| self.config.is_armed(state, to))
    }

    /// Whether a read from a peer may mean something in `state`.
    pub fn watches_peers(&self, state: usize) -> bool {
        let config = &self.config;
        config.is_process_scope && (config.learns_tolerantly || config.states[state].precedes_read)
    }

    /// Whether the syscall `number` may lead out of `state`, so that Rust must see it.
    pub fn leaves(&self, state: usize, number: u32) -> bool {
        let reads = READS.iter().map(|&(call, _)| call);
        let mut of_peers = reads.chain([Sysno::connect, Sysno::io_submit]);
        self.syscall_point(state, number).is_some()
            || self.watches_peers(state) && of_peers.any(|call| call as u32 == number)
    }

    /// Whether a thread in `state` may yet be asked by another to add a filter or a ruleset.
    pub fn may_be_woken(&self, state: usize) -> bool {
        let config = &self.config;
        config.is_process_scope
            && (config.has_seccomp || config.landlock.is_some())
            && config.filter_of(state).narrows
    }

    /// Whether an audit needs to see the syscall `number`.
    pub fn audits(&self, number: u32) -> bool {
        self.config.audit && syscomb_events::is_audited(number)
    }
}

#[derive(Clone, Copy)]
pub struct Marker(pub &'static Thread);

// SAFETY: a marker is not written after start-up.
unsafe impl Sync for Marker {}
// SAFETY: as above.
unsafe impl Send for Marker {}

/// The process in which this program image started.
pub static FIRST_PID: AtomicU32 = AtomicU32::new(0);
static RUN: Once<Run> = Once::new();
pub static REGION: Once<&'static Region> = Once::new();
static RESTRICTED: AtomicBool = AtomicBool::new(false);
static STARTED: AtomicBool = AtomicBool::new(false);

pub fn begin(run: Run) {
    RUN.call_once(|| run);
}

pub fn run() -> &'static Run {
    RUN.get().expect("start-up comes first")
}

/// Whether the policy applies yet.
pub fn has_started() -> bool {
    STARTED.load(Ordering::Acquire)
}

/// Whether the core makes only the calls that the state allows. This comes before the first filter.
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

pub fn region() -> Option<&'static Region> {
    REGION.get().copied()
}

/// The region is mapped with one page more than its file has. Reading that
/// raises SIGBUS, for which a state may allow no other way.
pub fn past_the_end(region: &Region) -> u64 {
    let size = run().descriptors[REGION_FILE].map_or(0, |file| file.size as u64);
    (&raw const *region).addr() as u64 + size.next_multiple_of(PAGE)
}
