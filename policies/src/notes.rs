//! What a state of version 2 says beside its rules. None of it changes a verdict.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Condition, Entry, Limit, PastLimit, Target};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// The kinds of process that training saw stay in the state, such as `nginx worker`.
    pub processes: BTreeSet<String>,
    /// Where training saw the need for an ability or a call, or a way to other processes.
    pub seen: BTreeMap<String, String>,
    /// The folders of the files that only earlier states read. Reading is never widened over one.
    pub secrets_in: BTreeSet<Target>,
    /// Those from which it loads code.
    pub loads_from: BTreeSet<Target>,
    /// Other tools' `x-` keys, with the text of their values, so that rewriting keeps them.
    pub(crate) foreign: BTreeMap<(Place, String), String>,
}

/// The object that a key is in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    State,
    Probe,
    Files,
    Ports,
    Entry(Entry),
    Condition(Entry, Condition),
}

impl Notes {
    /// The keys of [`Self::seen`] that say what the process shares with others.
    pub const SHARED_MEMORY: &str = "shared-memory";
    /// That of a wide state in which a process read from a peer.
    pub const PEER: &str = "peer";
    pub const CHANNEL: &str = "channel";

    /// Where both have a key, this one's text stays.
    pub fn absorb(&mut self, other: &Notes) {
        let mut both = other.clone();
        both.processes.append(&mut self.processes);
        both.secrets_in.append(&mut self.secrets_in);
        both.loads_from.append(&mut self.loads_from);
        both.seen.append(&mut self.seen);
        both.foreign.append(&mut self.foreign);
        *self = both;
    }

    pub(crate) fn check(&self) -> Result<(), PastLimit> {
        Limit::NOTES.check(self.processes.len() + self.seen.len() + self.foreign.len())?;
        let mut texts = (self.processes.iter())
            .chain(self.seen.keys())
            .chain(self.seen.values());
        texts.try_for_each(|text| Limit::NAME.check(text.len()))
    }
}
