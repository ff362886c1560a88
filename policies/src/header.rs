//! What holds for a whole policy.

/// How a state's table follows from the lists in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// A state also allows what later states do, so no transition gains a syscall.
    #[default]
    Seccomp,
    /// A state allows its own list only.
    LeastPrivilege,
}

syscomb_config::spell!(Mode as "mode" { Seccomp => "seccomp", LeastPrivilege => "least-privilege" });

/// What has a state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Thread,
    /// All threads move at once, and only along an edge.
    Process,
}

syscomb_config::spell!(Scope as "scope" { Thread => "thread", Process => "process" });

/// Of the file format. It also fixes what each group holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    #[default]
    One = 1,
    Two,
}

impl Version {
    pub(crate) fn numbered(number: u64) -> Option<Version> {
        [Self::One, Self::Two]
            .into_iter()
            .find(|&it| it as u64 == number)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub version: Version,
    pub scope: Scope,
    pub mode: Mode,
}

/// Version 1.
impl From<Mode> for Header {
    fn from(mode: Mode) -> Header {
        Header {
            mode,
            ..Header::default()
        }
    }
}
