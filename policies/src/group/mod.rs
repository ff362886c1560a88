//! Named sets of entries.

pub(crate) mod baseline;
mod members;

use std::fmt;

use ::syscalls::Sysno;

use crate::entry::{PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON};
use crate::{Condition, Entry, UnknownWord, Version, syscalls, text};

macro_rules! groups {
    ($($variant:ident => $name:literal,)+) => {
        /// A named set of entries, frozen for each version of the format. `Exec` is what the
        /// dynamic loader and the library's set-up need after an exec, and `Baseline` what any
        /// program may do; the rest are systemd's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Group {
            $($variant),+
        }

        impl Group {
            pub const ALL: &[Group] = &[$(Self::$variant),+];

            /// The spelling in a policy file, with its `@`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }
    };
}

groups! {
    Exec => "@exec",
    Aio => "@aio",
    BasicIo => "@basic-io",
    Chown => "@chown",
    Clock => "@clock",
    CpuEmulation => "@cpu-emulation",
    Debug => "@debug",
    Default => "@default",
    FileSystem => "@file-system",
    IoEvent => "@io-event",
    Ipc => "@ipc",
    Keyring => "@keyring",
    Known => "@known",
    Memlock => "@memlock",
    Module => "@module",
    Mount => "@mount",
    NetworkIo => "@network-io",
    Obsolete => "@obsolete",
    Pkey => "@pkey",
    Privileged => "@privileged",
    Process => "@process",
    RawIo => "@raw-io",
    Reboot => "@reboot",
    Resources => "@resources",
    Sandbox => "@sandbox",
    Setuid => "@setuid",
    Signal => "@signal",
    Swap => "@swap",
    Sync => "@sync",
    SystemService => "@system-service",
    Timer => "@timer",
    Baseline => "@baseline",
    SystemServiceV2 => "@system-service",
}

impl Group {
    /// The groups of a version of the format. No two have one name.
    pub fn of_version(version: Version) -> Vec<Group> {
        let groups = Self::ALL.iter().copied();
        Vec::from_iter(groups.filter(|group| group.is_in(version)))
    }

    pub fn is_in(self, version: Version) -> bool {
        match self {
            Self::SystemService => version == Version::One,
            Self::Baseline | Self::SystemServiceV2 => version == Version::Two,
            _ => true,
        }
    }

    pub fn parse(word: &str, version: Version) -> Result<Self, UnknownWord> {
        text::choose("group", word, &Self::of_version(version), Self::as_str)
    }

    /// The calls that the group allows with any arguments, in order of number.
    pub fn calls(self) -> Vec<u32> {
        let listed = members::listed(self).iter().map(|&call| call as u32);
        let nested = members::nested(self).iter().flat_map(|group| group.calls());
        let mut calls: Vec<u32> = listed.chain(nested).collect();
        if self == Self::SystemServiceV2 {
            calls.retain(|number| !syscalls::IO_URING.contains(number));
        } else if self == Self::Baseline {
            let plain = baseline::entries()
                .into_iter()
                .filter(|entry| matches!(entry, Entry::Call(_)));
            calls.extend(plain.filter_map(|entry| entry.number()));
        } else if self == Self::Known {
            let all = syscalls::all().map(|(number, _)| number);
            calls.extend(all.filter(|&number| members::is_known(number)));
        }
        calls.sort_unstable();
        calls.dedup();
        calls
    }

    /// What the group stands for: calls by name, then those with conditions or an errno.
    pub fn entries(self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.calls().into_iter().map(Entry::Call).collect();
        entries.sort_unstable_by_key(Entry::name);
        if self == Self::Exec {
            let arm_dispatch = Entry::Conditional {
                number: Sysno::prctl as u32,
                conditions: vec![
                    Condition::equals(0, PR_SET_SYSCALL_USER_DISPATCH),
                    Condition::equals(1, PR_SYS_DISPATCH_ON),
                ],
            };
            let read_limit = Entry::Conditional {
                number: Sysno::prlimit64 as u32,
                conditions: vec![Condition::equals(2, 0)],
            };
            entries.extend([arm_dispatch, read_limit]);
        } else if self == Self::Baseline {
            let all = baseline::entries().into_iter();
            entries.extend(all.filter(|entry| !matches!(entry, Entry::Call(_))));
        }
        entries
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
