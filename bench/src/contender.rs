//! The configurations that are compared.
#![forbid(unsafe_code)]

use std::fs;
use std::path::{self, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The name of the default layers, to which the targets apply.
pub const BOTH: &str = "interposer,seccomp";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Contender {
    Native,
    /// An allow-list filter, without syscomb.
    PlainSeccomp,
    /// The same with Syscall User Dispatch armed and every site exempt: the kernel's share of our cost.
    ArmedSeccomp,
    Seccomp,
    Interposer,
    Both,
    /// What `syscomb` chooses, which for root takes a look at the kernel.
    Auto,
    /// Both layers, with no site rewritten.
    SlowPath,
    /// The guard alone, under `kill`.
    Ebpf,
    /// The guard alone, under `log`, which always uses `sys_enter`.
    EbpfLog,
    Classic(Mechanism),
    Preloaded(Peer),
    /// Both layers and a hook.
    Hooked(Hook),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub name: String,
    pub library: PathBuf,
    pub wants_getpid: bool,
}

/// A plain filter, and each choice of layers that needs no privilege.
pub const LAYERS: [Contender; 5] = [
    Contender::PlainSeccomp,
    Contender::Seccomp,
    Contender::Interposer,
    Contender::Both,
    Contender::SlowPath,
];

impl Contender {
    pub fn name(&self) -> &str {
        match self {
            Self::Native => "native",
            Self::PlainSeccomp => "plain-seccomp",
            Self::ArmedSeccomp => "armed-seccomp",
            Self::Seccomp => "seccomp",
            Self::Interposer => "interposer",
            Self::Both => BOTH,
            Self::Auto => "auto",
            Self::SlowPath => "slow-path",
            Self::Ebpf => "ebpf",
            Self::EbpfLog => "ebpf-log",
            Self::Classic(mechanism) => mechanism.name(),
            Self::Preloaded(peer) => &peer.name,
            Self::Hooked(hook) => &hook.name,
        }
    }

    pub fn layers_and_action(&self) -> Option<(&str, &str)> {
        match self {
            Self::Seccomp | Self::Interposer | Self::Both | Self::Auto => {
                Some((self.name(), "errno"))
            }
            Self::SlowPath | Self::Hooked(_) => Some((BOTH, "errno")),
            Self::Ebpf => Some(("ebpf", "kill")),
            Self::EbpfLog => Some(("ebpf", "log")),
            _ => None,
        }
    }

    pub fn is_guard(&self) -> bool {
        matches!(self, Self::Ebpf | Self::EbpfLog)
    }

    pub fn is_interposer(&self) -> bool {
        matches!(
            self,
            Self::Interposer | Self::Both | Self::Auto | Self::SlowPath | Self::Hooked(_)
        )
    }

    pub fn filters(&self) -> bool {
        self.is_interposer() || self.is_plain() || *self == Self::Seccomp
    }

    /// Whether the worker installs a filter itself.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::PlainSeccomp | Self::ArmedSeccomp)
    }

    /// For a folder that exists, under a policy without that call.
    pub fn errno_of_mkdir(&self) -> i32 {
        if self.filters() {
            libc::EPERM
        } else {
            libc::EEXIST
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Mechanism {
    Int3,
    Dispatch,
    SeccompTrap,
    Notification,
    Ptrace,
}

impl Mechanism {
    pub const ALL: [Self; 5] = [
        Self::Int3,
        Self::Dispatch,
        Self::SeccompTrap,
        Self::Notification,
        Self::Ptrace,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Int3 => "int3",
            Self::Dispatch => "plain-sud",
            Self::SeccompTrap => "seccomp-trap",
            Self::Notification => "seccomp-notify",
            Self::Ptrace => "ptrace",
        }
    }
}

pub const PEER: &str = "NAME=LIBRARY[,VARIABLE=VALUE]...";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub name: String,
    pub library: PathBuf,
    pub variables: Vec<(String, String)>,
}

impl FromStr for Peer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pair = |part: &str| match part.split_once('=') {
            Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
            _ => Err(format!("{part:?} does not fit {PEER}")),
        };
        let mut variables: Vec<_> = text.split(',').map(pair).collect::<Result<_, _>>()?;
        let (name, library) = variables.remove(0);
        let found = fs::metadata(&library).and_then(|_| path::absolute(&library));
        Ok(Self {
            name,
            library: found.map_err(|error| format!("{library}: {error}"))?,
            variables,
        })
    }
}
