//! The strategy of a whole policy.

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
