//! Everything that the core needs to know about a run.

use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::resources::Allowed;
use crate::seccomp::bpf::Instruction;
use crate::{Action, Point, Table};

/// The most states that a policy may have.
pub const MAX_STATES: usize = 256;

/// What the core tells the guard in place of a state's number.
pub mod announcement {
    /// The first program's entry point, from which the policy applies.
    pub const ENTRY_POINT: u32 = 0x7fff_ffff;
    /// The library will not be in the next program.
    pub const LEAVING: u32 = 0x7fff_fffe;
    /// That exec has failed.
    pub const STAYING: u32 = 0x7fff_fffd;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    /// Absolute, and free of the spaces and colons that split `LD_PRELOAD`.
    pub library: Vec<u8>,
    /// Known only in a run that has a collector.
    pub glibc: Option<Glibc>,
    pub purpose: Purpose,
    /// Empty without a policy. When learning, their tables hold what needs no learning.
    pub states: Vec<State>,
    pub filters: Vec<Filter>,
    /// Sorted. Each [`Allowed`] points into it.
    pub paths: Vec<CString>,
    /// Whether all threads of a process are in one state.
    pub is_process_scope: bool,
    /// Whether `learn` is told of each call beyond the states' tables, and of each process's steps.
    pub learns_tolerantly: bool,
    /// Whether Syscall User Dispatch is armed.
    pub has_dispatch: bool,
    /// Whether kernel filters are installed. Only when enforcing.
    pub has_seccomp: bool,
    /// The kernel's ABI, if Landlock rulesets are installed. Only when enforcing.
    pub landlock: Option<u32>,
    /// Whether some state limits ports, or may come to by learning.
    pub refuses_multipath: bool,
    /// Whether a guard holds the process too, to which the core announces its transitions.
    pub has_guard: bool,
    /// Whether there is an event region.
    pub has_collector: bool,
    pub no_new_privs: bool,
    pub trace: bool,
    /// Whether the core captures an audit.
    pub audit: bool,
    pub stats: bool,
    /// Absolute. Every program loads it anew.
    pub hook: Option<Vec<u8>>,
    pub page_zero: PageZero,
    /// Off keeps every site on the slow path.
    pub rewrite: bool,
    /// `SYSCOMB_POLICY` as the first program had it, to notice a later one asking for another.
    pub policy_variable: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub label: String,
    pub point: Option<Point>,
    pub next: Vec<usize>,
    /// What the interposer enforces.
    pub table: Table,
    pub allowed: Allowed,
    /// Whether Landlock refuses just what `allowed` lacks.
    pub is_held_by_landlock: bool,
    /// Its place in [`Config::filters`].
    pub filter: usize,
    /// Whether a later state is entered at a read from a peer.
    pub precedes_read: bool,
    /// Whether it allows all that a service may do, and so is no place to meet a peer in.
    pub is_wide: bool,
}

/// What it takes to preload the library.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Glibc {
    /// The `N` of `GLIBC_2.N`.
    pub version: u32,
    /// The device and inode of the machine's dynamic loader, which has that.
    pub loader: (u64, u64),
}

/// What the kernel holds some states to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filter {
    /// The union of all the states that are reachable from them.
    pub reachable: Table,
    pub allowed: Allowed,
    /// Whether one of those may create a thread or a process.
    pub creates_tasks: bool,
    /// Whether one of those has another filter.
    pub narrows: bool,

    /// Empty without the `seccomp` layer. See [`crate::seccomp::relocate`].
    pub program: Vec<Instruction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// No policy: every call is allowed.
    Observe,
    Learn,
    Apply(Action),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PageZero {
    /// Where the kernel grants it and protection keys keep it unreadable.
    #[default]
    Auto,
    /// Even if that leaves it readable.
    Force,
    Off,
}

impl Purpose {
    /// The action, if it stops calls.
    pub fn enforcing(self) -> Option<Action> {
        match self {
            Purpose::Apply(action) if action != Action::Log => Some(action),
            _ => None,
        }
    }
}

impl Config {
    /// Whether a call of the core's own would be refused or reported unless the state allows it.
    pub fn limits_internal_syscalls(&self) -> bool {
        self.has_guard || self.purpose.enforcing().is_some()
    }

    /// Whether the interposer is all that enforces.
    pub fn is_interposer_alone(&self) -> bool {
        self.purpose.enforcing().is_some() && !self.has_seccomp && !self.has_guard
    }

    /// Whether nothing at all was asked for, so that a later program may ask.
    pub fn is_idle(&self) -> bool {
        self.purpose == Purpose::Observe && !self.has_collector && self.hook.is_none()
    }

    /// Whether reaching the point of state `to` means anything to a thread in state `from`.
    /// While learning, no edge is known yet.
    pub fn is_armed(&self, from: usize, to: usize) -> bool {
        let is_any = !self.is_process_scope || self.purpose == Purpose::Learn;
        to != from && (is_any || self.states[from].next.contains(&to))
    }

    pub fn filter_of(&self, state: usize) -> &Filter {
        &self.filters[self.states[state].filter]
    }
}
