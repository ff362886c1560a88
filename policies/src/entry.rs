//! One line of a state's `syscalls`.

use std::fmt;

use ::syscalls::Errno;

use crate::{
    Condition, EntryError, Group, MAX_CONDITIONS, MAX_ERRNO, Op, UnknownWord, Width, syscalls, text,
};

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
            Self::Conditional { conditions, .. } => conditions.iter().try_for_each(check_condition),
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

fn check_condition(condition: &Condition) -> Result<(), EntryError> {
    if condition.index >= 6 {
        return Err(EntryError::NoSuchArgument(condition.index.into()));
    }
    for number in [condition.value, condition.mask.unwrap_or(0)] {
        fit(condition.width, number.into())?;
    }
    let (value, mask) = (condition.value, condition.compared_bits());
    if matches!(condition.op, Op::Eq | Op::Ne) && value & !mask != 0 {
        return Err(EntryError::ValueOutsideMask { value, mask });
    }
    Ok(())
}

/// `number` as a register of that `width` holds it: in two's complement if it is negative.
pub(crate) fn fit(width: Width, number: i128) -> Result<u64, EntryError> {
    let bits = width.bits();
    if (-(1 << (bits - 1))..1 << bits).contains(&number) {
        Ok(number as u64 & width.ones())
    } else {
        let number = number.to_string();
        Err(EntryError::TooWide { number, bits })
    }
}

/// The name of an errno, such as `EPERM`.
pub fn errno_name(errno: u16) -> Option<&'static str> {
    // From 512 on, the names are the kernel's own and mean nothing to programs.
    Errno::new(errno.into()).name().filter(|_| errno < 512)
}

/// The errno that is named `word`, in any letter case.
pub fn parse_errno(word: &str) -> Result<u16, UnknownWord> {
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
