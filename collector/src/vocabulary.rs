//! What states, syscalls and errors are called in every output.

use std::borrow::Cow;

use nix::errno::Errno;
use syscomb_policy::{Policy, syscalls};

pub(crate) fn labels(policy: Option<&Policy>) -> Vec<String> {
    (policy.iter())
        .flat_map(|policy| (0..policy.states().len()).map(|id| policy.label(id)))
        .collect()
}

pub(crate) fn syscall_name(number: u32) -> Cow<'static, str> {
    syscalls::name(number).map_or_else(|| format!("syscall_{}", number as i32).into(), Cow::from)
}

pub(crate) fn errno_name(errno: i32) -> String {
    match Errno::from_raw(errno) {
        Errno::UnknownErrno => format!("E{errno}"),
        known => format!("{known:?}"),
    }
}
