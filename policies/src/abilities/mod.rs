//! What a filter leaves to hijacked code, in a reviewer's terms.

mod names;
mod places;
mod ways;

pub use self::names::{Ability, Level, Way};
use crate::seccomp::runtime_list;
use crate::{Compiled, Entries, Resources, Table};

impl Ability {
    /// Where its conditions leave a doubt, a way counts as open.
    pub fn ways_in(self, table: &Table, resources: &Resources) -> Vec<Way> {
        ways::open_in(self, table, |way| {
            places::limit(self, way, table, resources)
        })
    }

    pub fn level_in(self, table: &Table, resources: &Resources) -> Level {
        let levels = self
            .ways_in(table, resources)
            .into_iter()
            .map(|way| way.level);
        levels.max().unwrap_or(Level::No)
    }

    /// Those that `table` opens by calls that are made for them.
    pub fn opened_by(table: &Table) -> impl Iterator<Item = Ability> {
        let is_open = |it: &Ability| {
            it.ways_in(table, &Resources::default())
                .iter()
                .any(|way| way.comes_with.is_none())
        };
        Self::ALL.into_iter().filter(is_open)
    }
}

impl Compiled {
    /// All that the kernel's filter lets through in `state`.
    pub fn kernel_table(&self, state: usize) -> Table {
        let runtime = runtime_list(self, state)
            .into_iter()
            .map(|call| call.entry());
        (self.states[state].reachable).with(&Vec::from_iter(runtime))
    }
}
