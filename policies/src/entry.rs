//! One line of a state's `syscalls`.

use std::fmt;
use std::str::FromStr;

use ::syscalls::{Errno, Sysno};

use crate::{Condition, EntryError, MAX_CONDITIONS, UnknownWord, syscalls, text};

/// The largest errno that the kernel passes on.
pub(crate) const MAX_ERRNO: u16 = 4095;
pub(crate) const PR_SET_SYSCALL_USER_DISPATCH: u64 = 59;
pub(crate) const PR_SYS_DISPATCH_ON: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entry {
    /// Allows the call with any arguments.
    Call(u32),
    /// Allows all that the group holds.
    Group(Group),
    /// Allows the call when all the conditions hold.
    Conditional {
        number: u32,
        conditions: Vec<Condition>,
    },
    /// Where nothing allows the call, it fails with this errno and is no violation.
    Errno { number: u32, errno: u16 },
}

/// A named set of entries, frozen for each version of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    /// What the dynamic loader and the library's set-up need after an exec.
    Exec,
}

impl Entry {
    /// The syscall that this entry is about, unless it is a group.
    pub fn number(&self) -> Option<u32> {
        match *self {
            Self::Call(number) | Self::Conditional { number, .. } | Self::Errno { number, .. } => {
                Some(number)
            }
            Self::Group(_) => None,
        }
    }

    /// The name of the syscall or group.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Group(group) => group.as_str(),
            _ => self.number().and_then(syscalls::name).unwrap_or("?"),
        }
    }

    pub(crate) fn check(&self) -> Result<(), EntryError> {
        if let Some(number) = self.number()
            && syscalls::name(number).is_none()
        {
            return Err(EntryError::UnknownNumber(number));
        }
        match self {
            Self::Call(_) | Self::Group(_) => Ok(()),
            Self::Conditional { number, .. } | Self::Errno { number, .. }
                if syscalls::ALWAYS_ALLOWED.contains(number) =>
            {
                Err(EntryError::AlwaysAllowed)
            }
            Self::Conditional { conditions, .. } if conditions.len() > MAX_CONDITIONS => {
                Err(EntryError::TooManyConditions)
            }
            Self::Conditional { conditions, .. } => {
                conditions.iter().try_for_each(Condition::check)
            }
            Self::Errno {
                errno: 1..=MAX_ERRNO,
                ..
            } => Ok(()),
            Self::Errno { .. } => Err(EntryError::ErrnoOutOfRange),
        }
    }

    /// Gives entries that differ only in order or repetition one form.
    pub(crate) fn normalise(&mut self) {
        if let Self::Conditional { number, conditions } = self {
            conditions.sort_unstable();
            conditions.dedup();
            if conditions.is_empty() {
                *self = Self::Call(*number);
            }
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Call(_) | Self::Group(_) => Ok(()),
            Self::Conditional { conditions, .. } => {
                let conditions: Vec<_> = conditions.iter().map(Condition::to_string).collect();
                write!(f, " if {}", conditions.join(" and "))
            }
            Self::Errno { errno, .. } => match errno_name(*errno) {
                Some(name) => write!(f, " fails with {name}"),
                None => write!(f, " fails with errno {errno}"),
            },
        }
    }
}

impl Group {
    /// The spelling in a policy file, with its `@`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Exec => "@exec",
        }
    }

    /// What the group stands for: calls, some with conditions.
    pub fn entries(self) -> Vec<Entry> {
        match self {
            Self::Exec => exec_entries(),
        }
    }
}

impl FromStr for Group {
    type Err = UnknownWord;

    fn from_str(word: &str) -> Result<Self, UnknownWord> {
        text::choose("group", word, &[Self::Exec], Self::as_str)
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

fn exec_entries() -> Vec<Entry> {
    use Sysno::*;
    #[rustfmt::skip]
    let calls = [
        access, arch_prctl, brk, close, fgetxattr, flock, fstat, getcwd, getegid, geteuid, getgid,
        getpid, getrandom, getuid, mmap, mprotect, munmap, newfstatat, openat, pread64, read,
        readlink, readlinkat, rseq, rt_sigaction, rt_sigprocmask, set_robust_list,
        set_tid_address, sigaltstack, uname, write, writev,
    ];
    let arm_dispatch = Entry::Conditional {
        number: prctl as u32,
        conditions: vec![
            Condition::equals(0, PR_SET_SYSCALL_USER_DISPATCH),
            Condition::equals(1, PR_SYS_DISPATCH_ON),
        ],
    };
    let read_limit = Entry::Conditional {
        number: prlimit64 as u32,
        conditions: vec![Condition::equals(2, 0)],
    };
    let calls = calls.into_iter().map(|call| Entry::Call(call as u32));
    calls.chain([arm_dispatch, read_limit]).collect()
}

pub(crate) fn errno_name(errno: u16) -> Option<&'static str> {
    // From 512 on, the names are the kernel's own and mean nothing to programs.
    Errno::new(errno.into()).name().filter(|_| errno < 512)
}

pub(crate) fn parse_errno(word: &str) -> Result<u16, UnknownWord> {
    let known = || {
        let aliases = [
            (Errno::EAGAIN, "EWOULDBLOCK"),
            (Errno::EDEADLK, "EDEADLOCK"),
            (Errno::EOPNOTSUPP, "ENOTSUP"),
        ];
        (1..512)
            .filter_map(|errno| Some((errno, errno_name(errno)?)))
            .chain(aliases.map(|(errno, name)| (errno.into_raw() as u16, name)))
    };
    let found = known().find(|(_, name)| name.eq_ignore_ascii_case(word));
    found.map(|(errno, _)| errno).ok_or_else(|| UnknownWord {
        kind: "errno",
        word: text::shorten(word),
        hint: text::did_you_mean(word, known().map(|(_, name)| name)),
    })
}
