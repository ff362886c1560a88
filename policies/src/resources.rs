//! A state's `files` and `ports`.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use syscomb_config::resources::{Access, ancestors};
use syscomb_records::text;

use crate::{Limit, StateError, excerpt};

/// What libc and language runtimes open late, none of it secret. It is frozen for version 2.
#[rustfmt::skip]
pub const SYSTEM_FILES: [&str; 29] = [
    // Libraries, locales and time zones.
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share", "/etc/ld.so.cache", "/etc/locale.alias",
    "/etc/localtime", "/etc/timezone",
    // The resolver.
    "/etc/gai.conf", "/etc/host.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/protocols",
    "/etc/resolv.conf", "/etc/services",
    // How much the machine has, which allocators and thread pools ask.
    "/proc/cpuinfo", "/proc/loadavg", "/proc/meminfo", "/proc/stat", "/proc/sys/vm/overcommit_memory",
    "/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage", "/proc/uptime",
    DISCARD, "/dev/full", "/dev/random", "/dev/urandom", "/dev/zero",
];
/// The one of them that is writable too.
pub const DISCARD: &str = "/dev/null";
const GROUP: &str = "@system-files";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    SystemFiles,
    /// Absolute. It stands for itself and all below it.
    Path(Arc<[u8]>),
    Port(u16),
}

/// For each access, what is listed. `None` is unlimited.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources([Option<BTreeSet<Target>>; Access::ALL.len()]);

impl Target {
    /// From a policy's words, in which `\xNN` stands for a byte.
    pub(crate) fn parse(access: Access, word: &str) -> Result<Target, StateError> {
        let bytes = syscomb_records::bytes(word);
        Limit::PATH.check(bytes.len())?;
        let shown = || excerpt(word, 200).into();
        match bytes.first() {
            _ if word.eq_ignore_ascii_case(GROUP) && access != Access::Execute => {
                Ok(Target::SystemFiles)
            }
            Some(b'@') => Err(StateError::UnknownFileGroup(shown())),
            Some(b'/') if bytes.contains(&0) => Err(StateError::NulInPath(shown())),
            Some(b'/') => {
                let names = bytes
                    .split(|&byte| byte == b'/')
                    .filter(|name| !matches!(name, [] | [b'.']));
                Ok(Target::path(
                    &[b"/", &Vec::from_iter(names).join(&b'/')[..]].concat(),
                ))
            }
            _ => Err(StateError::RelativePath(shown())),
        }
    }

    pub fn path(path: &[u8]) -> Target {
        Target::Path(path.into())
    }

    pub fn as_path(&self) -> Option<&[u8]> {
        match self {
            Target::Path(path) => Some(path),
            _ => None,
        }
    }
}

/// As a policy spells it.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::SystemFiles => f.pad(GROUP),
            Target::Path(path) => f.pad(&text(path)),
            Target::Port(port) => port.fmt(f),
        }
    }
}

impl Resources {
    /// Every access is limited, to nothing.
    pub fn none() -> Resources {
        Resources([const { Some(BTreeSet::new()) }; _])
    }

    pub fn listed(&self, access: Access) -> Option<&BTreeSet<Target>> {
        self.0[access as usize].as_ref()
    }

    pub fn limits(&self, accesses: &[Access]) -> bool {
        accesses.iter().any(|&access| self.listed(access).is_some())
    }

    /// Listing is limited just where reading is.
    pub fn set(&mut self, access: Access, targets: Option<BTreeSet<Target>>) {
        self.0[access as usize] = targets;
        let listing = self.0[Access::List as usize].take();
        self.0[Access::List as usize] = self
            .listed(Access::Read)
            .map(|_| listing.unwrap_or_default());
    }

    /// Returns whether that allows more.
    pub fn add(&mut self, access: Access, target: Target) -> bool {
        !self.allows(access, &target)
            && self.0[access as usize]
                .as_mut()
                .is_some_and(|list| list.insert(target))
    }

    /// Allows all that `other` does, too.
    pub fn absorb(&mut self, other: &Resources) {
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            match (&mut *ours, theirs) {
                (Some(ours), Some(theirs)) => ours.extend(theirs.iter().cloned()),
                _ => *ours = None,
            }
        }
    }

    /// The lists that allow `access`: whoever may execute a file may read it, and whoever may read
    /// a folder may list it.
    fn sources(&self, access: Access) -> impl Iterator<Item = &BTreeSet<Target>> {
        let implying: &[Access] = match access {
            Access::Read => &[Access::Execute],
            Access::List => &[Access::Read],
            _ => &[],
        };
        implying
            .iter()
            .copied()
            .chain([access])
            .filter_map(|it| self.listed(it))
    }

    fn system_files(&self, access: Access) -> &'static [&'static str] {
        let has = |access| {
            self.listed(access)
                .is_some_and(|list| list.contains(&Target::SystemFiles))
        };
        match access {
            Access::Read | Access::List if has(Access::Read) || has(access) => &SYSTEM_FILES,
            Access::Write if has(Access::Read) || has(access) => &[DISCARD],
            _ => &[],
        }
    }

    /// Every path on which `access` is allowed, unless it is unlimited.
    pub fn paths(&self, access: Access) -> Option<BTreeSet<&[u8]>> {
        self.listed(access)?;
        let named = self.sources(access).flatten().filter_map(Target::as_path);
        Some(
            named
                .chain(self.system_files(access).iter().map(|it| it.as_bytes()))
                .collect(),
        )
    }

    /// By spelling alone.
    pub fn allows(&self, access: Access, target: &Target) -> bool {
        let has = |target: &Target| self.sources(access).any(|list| list.contains(target));
        let covers = |path| {
            has(&Target::path(path))
                || self
                    .system_files(access)
                    .iter()
                    .any(|it| it.as_bytes() == path)
        };
        self.listed(access).is_none()
            || target
                .as_path()
                .map_or_else(|| has(target), |path| ancestors(path).any(covers))
    }

    /// Leaves out each path that another covers.
    pub fn prune(&mut self) {
        for access in Access::OF_FILES {
            let listed = self.listed(access).cloned().unwrap_or_default();
            for target in listed.into_iter().filter(|it| it.as_path().is_some()) {
                self.0[access as usize]
                    .iter_mut()
                    .for_each(|list| _ = list.remove(&target));
                self.add(access, target);
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (Access, &Target)> {
        let each = |access| {
            self.listed(access)
                .into_iter()
                .flatten()
                .map(move |target| (access, target))
        };
        Access::ALL.into_iter().flat_map(each)
    }
}

/// At most `most` of them, fit to print.
pub fn list_targets<'a>(targets: impl IntoIterator<Item = &'a Target>, most: usize) -> String {
    let mut targets = targets.into_iter();
    let shown = Vec::from_iter(
        targets
            .by_ref()
            .take(most)
            .map(|it| excerpt(&it.to_string(), 200)),
    )
    .join(", ");
    match targets.count() {
        0 if shown.is_empty() => "nothing".to_owned(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
