//! What a violation gets.

use alloc::string::String;

/// What happens to a call that the current state does not allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// The call fails with EPERM.
    #[default]
    Errno,
    /// The process ends before the call runs.
    Kill,
    /// The call runs and is reported.
    Log,
}

crate::spell!(Action as "action" { Errno => "errno", Kill => "kill", Log => "log" });
