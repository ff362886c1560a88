//! Everything that the library needs to know about a run, decided once.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use syscomb_policy::{Action, Policy};

/// In place of a state: the first program's entry, from which the policy applies.
pub const START_LINE: u32 = 0x7fff_ffff;

/// Announced in place of a state: the library will not be in the next program, or will after all.
pub const LEAVING: u32 = 0x7fff_fffe;
pub const STAYING: u32 = 0x7fff_fffd;

/// Travels in the environment across every exec, so that no later program
/// depends on the policy file, on a descriptor or on its uid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Absolute, and free of the spaces and colons that split `LD_PRELOAD`.
    pub library: PathBuf,
    pub purpose: Purpose,
    /// When learning, the states and their points with empty lists.
    pub policy: Option<Policy>,
    /// For each state whose point has a path, where that point is.
    pub pins: Vec<Option<Pin>>,
    /// For `learn --auto`, the syscalls that may become points once the run is over.
    pub landmarks: Vec<u32>,
    /// Whether Syscall User Dispatch is armed.
    pub interposer: bool,
    /// Whether kernel filters are installed. Only when enforcing.
    pub seccomp: bool,
    /// Whether a guard holds the process beside the library, which then announces its transitions.
    #[serde(default)]
    pub ebpf: bool,
    pub no_new_privs: bool,
    pub trace: bool,
    /// Whether the library captures an audit.
    #[serde(default)]
    pub audit: bool,
    pub stats: bool,
    /// Absolute. Every program loads it anew.
    #[serde(default)]
    pub hook: Option<PathBuf>,
    /// The file that holds the shared event region, if there is a collector.
    pub region: Option<PathBuf>,
    pub page_zero: PageZero,
    /// Off keeps every site on the slow path.
    pub rewrite: bool,
    /// `SYSCOMB_POLICY` as the first program had it, to notice a later one asking for another.
    pub policy_variable: Option<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// No policy: every call is allowed.
    Observe,
    Learn,
    Apply(Action),
}

/// A point with a path, as it was resolved before the program started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    /// Absolute, with its links as they are.
    pub path: OsString,
    pub version: FileVersion,
    pub build: Build,
    pub code_size: u64,
    /// ELF virtual addresses, with the point's offset added.
    pub addresses: Vec<u64>,
}

/// An inode alone says too little: it may be written to, or be given to another file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileVersion {
    pub device: u64,
    pub inode: u64,
    /// Seconds and nanoseconds.
    pub changed: (i64, i64),
}

/// What a copy of a file has in common with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Build {
    Id(String),
    Contents { size: usize, hash: u64 },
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

impl Plan {
    /// The action, if it stops calls.
    pub fn enforcing(&self) -> Option<Action> {
        match self.purpose {
            Purpose::Apply(action) if action != Action::Log => Some(action),
            _ => None,
        }
    }

    /// Whether an audit needs to see the syscall `number`.
    pub fn audits(&self, number: u32) -> bool {
        self.audit && syscomb_events::is_audited(number)
    }

    /// Otherwise the guard does everything.
    pub fn has_library(&self) -> bool {
        self.interposer || self.seccomp
    }

    /// Whether a call of the library's own would be refused or reported unless the state allows it.
    pub fn limits_spending(&self) -> bool {
        self.ebpf || self.enforcing().is_some()
    }

    /// Whether a program that evades the interposer is still held.
    pub fn has_kernel_layer(&self) -> bool {
        self.seccomp || self.ebpf
    }

    /// Whether nothing at all was asked for, so that a later program may ask.
    pub fn is_idle(&self) -> bool {
        self.purpose == Purpose::Observe && self.region.is_none() && self.hook.is_none()
    }
}
