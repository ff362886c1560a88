//! The flat form of a list of entries, which answers for one call at a time.

use alloc::sync::Arc;
use alloc::vec::Vec;

use ::syscalls::Sysno;
use serde::{Deserialize, Serialize};

use crate::syscalls::{self, LIMIT};
use crate::{Action, Condition};

const ENOSYS: u16 = 38;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// A violation, which the action answers.
    Deny,
    /// The quiet refusal of an errno entry.
    Errno(u16),
    /// ENOSYS, so that libc falls back: a `clone3` that is not allowed, or an unknown number.
    Missing,
}

/// A bitmap for the common case, and two short sorted lists for the calls that are not in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    allowed: [u64; LIMIT / 64],
    /// Tables share these, so a `Config` stores them apart.
    #[serde(skip)]
    pub(crate) conditionals: Vec<(u32, Arc<[Condition]>)>,
    errnos: Vec<(u32, u16)>,
    /// Then `log` gives ENOSYS where enforcing would, so that it sees the program's fallback.
    pub is_version_2: bool,
}

impl Table {
    /// Every number is below [`LIMIT`]. Of two errnos for one call, the first stays.
    pub fn new(
        allowed: impl IntoIterator<Item = u32>,
        conditionals: Vec<(u32, Arc<[Condition]>)>,
        errnos: Vec<(u32, u16)>,
    ) -> Self {
        let mut table = Self {
            allowed: [0; _],
            conditionals,
            errnos,
            is_version_2: false,
        };
        for number in allowed {
            table.allowed[number as usize / 64] |= 1 << (number % 64);
        }
        table.normalise();
        table
    }

    /// Allowing outranks an errno entry, which outranks the default refusal. *Raw.*
    pub fn verdict(&self, number: u32, args: &[u64; 6]) -> Verdict {
        let all_hold = |conditions: &[Condition]| conditions.iter().all(|each| each.holds(args));
        if self.always_allows(number) || self.alternatives(number).any(all_hold) {
            Verdict::Allow
        } else {
            self.refusal(number)
        }
    }

    /// What this table's `verdict` on a call comes to under `action`. *Raw.*
    ///
    /// `log` refuses nothing else, and reports only what would be a violation if enforced. That includes
    /// a missing `clone3` where `clone`, on which libc would fall back, is not allowed either.
    pub fn under(&self, action: Action, number: u32, verdict: Verdict) -> Verdict {
        let ends_in_violation =
            || number == Sysno::clone3 as u32 && !self.always_allows(Sysno::clone as u32);
        let is_fallback = verdict == Verdict::Errno(ENOSYS)
            || verdict == Verdict::Missing && number == Sysno::clone3 as u32;
        match (action, verdict) {
            _ if is_fallback && self.is_version_2 => verdict,
            (Action::Log, Verdict::Missing) if ends_in_violation() => Verdict::Deny,
            (Action::Log, Verdict::Missing | Verdict::Errno(_)) => Verdict::Allow,
            _ => verdict,
        }
    }

    /// Whether the call is allowed whatever its arguments. *Raw.*
    pub fn always_allows(&self, number: u32) -> bool {
        let word = self.allowed.get(number as usize / 64);
        word.is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    /// Whether the call is allowed, outright or under conditions. *Raw.*
    pub fn may_allow(&self, number: u32) -> bool {
        self.always_allows(number) || self.alternatives(number).next().is_some()
    }

    /// The calls that are allowed, outright or under conditions, in order of number.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        (0..LIMIT as u32).filter(|&number| self.may_allow(number))
    }

    /// The calls that get an errno where nothing allows them, in order of number.
    pub fn errnos(&self) -> &[(u32, u16)] {
        &self.errnos
    }

    /// The lists of conditions of which any one allows the call.
    pub fn alternatives(&self, number: u32) -> impl Iterator<Item = &[Condition]> {
        let first = self.conditionals.partition_point(|entry| entry.0 < number);
        let from_first = self.conditionals.iter().skip(first);
        from_first
            .take_while(move |entry| entry.0 == number)
            .map(|entry| &*entry.1)
    }

    /// The verdict where nothing allows the call.
    pub fn refusal(&self, number: u32) -> Verdict {
        let first = self.errnos.partition_point(|entry| entry.0 < number);
        match self.errnos.get(first) {
            Some(&(listed, errno)) if listed == number => Verdict::Errno(errno),
            _ if syscalls::X32.contains(&number) => Verdict::Deny,
            _ if number == Sysno::clone3 as u32 => Verdict::Missing,
            _ if !syscalls::is_known(number) => Verdict::Missing,
            _ => Verdict::Deny,
        }
    }

    /// Adds all that `other` holds. Where both have an errno for a call, this one's stays.
    pub fn absorb(&mut self, other: &Self) {
        self.absorb_unconditional(other);
        self.absorb_conditional([other]);
    }

    /// The part of [`Self::absorb`] whose cost the number of syscalls bounds.
    pub fn absorb_unconditional(&mut self, other: &Self) {
        for (word, more) in self.allowed.iter_mut().zip(other.allowed) {
            *word |= more;
        }
        self.errnos.extend_from_slice(&other.errnos);
        self.normalise();
    }

    pub fn absorb_conditional<'a>(&mut self, others: impl IntoIterator<Item = &'a Self>) {
        for other in others {
            self.conditionals.extend_from_slice(&other.conditionals);
        }
        self.normalise();
    }

    /// Sorts the lists and drops what can never apply, so that equal tables compare equal.
    fn normalise(&mut self) {
        let allowed = self.allowed;
        let undecided = |number: u32| allowed[number as usize / 64] >> (number % 64) & 1 == 0;
        self.conditionals.retain(|entry| undecided(entry.0));
        self.conditionals.sort();
        self.conditionals.dedup();
        self.errnos.retain(|entry| undecided(entry.0));
        // A stable sort, so that the errno which came first is the one that stays.
        self.errnos.sort_by_key(|entry| entry.0);
        self.errnos.dedup_by_key(|entry| entry.0);
    }
}
