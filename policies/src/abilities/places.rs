//! What is left of a way to an ability once Landlock limits files and ports.

use ::syscalls::Sysno::{self, *};
use syscomb_config::resources::{Access, is_within, name_of};

use super::names::{Ability, Level, Way};
use crate::resources::DISCARD;
use crate::{Resources, Table};

/// Landlock has no say in these.
#[rustfmt::skip]
const OF_ATTRIBUTES: &[Sysno] = &[
    chmod, fchmodat, fchmodat2, chown, lchown, fchownat, utime, utimes, futimesat, utimensat, setxattr,
    lsetxattr, setxattrat, removexattr, lremovexattr, removexattrat, file_setattr,
];

/// `None` if the way leads nowhere.
pub fn limit(ability: Ability, way: Way, table: &Table, resources: &Resources) -> Option<Way> {
    let is = |calls: &[Sysno]| calls.iter().any(|&call| call as u32 == way.number);
    let limited = Way {
        level: way.level.min(Level::Limited),
        ..way
    };
    let within = |wanted| match resources.paths(wanted) {
        None => Some(way),
        Some(paths) => paths
            .iter()
            .any(|&it| wanted != Access::Write || it != DISCARD.as_bytes())
            .then_some(limited),
    };
    let to_memory = |wanted| {
        resources
            .paths(wanted)
            .is_none_or(|paths| paths.into_iter().any(holds_memory))
            .then_some(way)
    };
    // A file in memory is in no folder, so no rule keeps it from being executed.
    let runs_any = table.may_allow(memfd_create as u32);
    match (ability, way.comes_with) {
        (_, Some(Ability::WriteFiles)) => to_memory(Access::Write),
        (_, Some(Ability::ReadFiles)) => to_memory(Access::Read),
        (_, Some(Ability::RunPrograms)) if !runs_any => within(Access::Execute).and(Some(way)),
        (Ability::RunPrograms, None) if !runs_any => within(Access::Execute),
        (Ability::ReadFiles, None) => within(Access::Read).or(within(Access::List)),
        (Ability::WriteFiles, None) if is(OF_ATTRIBUTES) && resources.limits(&[Access::Write]) => {
            Some(Way {
                how: "on any file that it owns",
                ..limited
            })
        }
        (Ability::WriteFiles, None) if way.level == Level::Yes => within(Access::Write),
        (Ability::Connect, None) if is(&[connect]) && resources.limits(&[Access::Connect]) => {
            Some(limited)
        }
        (Ability::Listen, None) if resources.limits(&[Access::Bind]) => Some(limited),
        _ => Some(way),
    }
}

/// Whether a rule on `path` would cover some `/proc/PID/mem`.
fn holds_memory(path: &[u8]) -> bool {
    let name = name_of(path);
    let is_above = matches!(name, b"proc" | b"self" | b"thread-self" | b"task" | b"mem")
        || name.iter().all(u8::is_ascii_digit);
    path == b"/"
        || is_within(path, "/proc") && is_above
        || path.split(|&byte| byte == b'/').any(|name| name == b"..")
}
