//! What each state gained and lost between two policies.

use std::collections::BTreeSet;
use std::path::PathBuf;

use syscomb_policy::seccomp::{RuntimeCall, runtime_list};
use syscomb_policy::{
    Ability, Access, Compiled, Entries, Entry, Level, Mode, Point, Policy, Scope, Target,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change<T> {
    pub gained: Vec<T>,
    pub lost: Vec<T>,
}

/// Pairs are the first policy's value and the second's, where they differ.
#[derive(Debug)]
pub struct Diff<States = Vec<StateDiff>> {
    pub mode: Option<(Mode, Mode)>,
    pub scope: Option<(Scope, Scope)>,
    pub builds: Vec<(PathBuf, Option<String>, Option<String>)>,
    /// Those that differ, in the second policy's order; then those that only the first has.
    pub states: States,
}

#[derive(Debug)]
pub struct StateDiff {
    /// Its id in the first policy, unless it is new.
    pub before: Option<usize>,
    /// Its id in the second policy, unless it is gone.
    pub after: Option<usize>,
    pub name: Option<(Option<String>, Option<String>)>,
    pub point: Option<(Option<Point>, Option<Point>)>,
    /// Gained edges have the second policy's ids, and lost ones the first's.
    pub next: Change<usize>,
    /// Those whose level rose, and fell, for hijacked code.
    pub abilities: Change<Ability>,
    pub own: Change<Entry>,
    /// Its own files and ports. `None` stands for no limit.
    pub resources: Change<(Access, Option<Target>)>,
    /// With groups expanded, and after back-propagation.
    pub enforced: Change<Entry>,
    /// What the kernel filter lets through, where that is not already under `enforced`.
    pub kernel: Change<Entry>,
    pub runtime: Change<RuntimeCall>,
    /// The conditions and errno entries of the author's that no longer apply.
    lifted: Vec<Entry>,
}

/// One state as it is compared. A state that a policy lacks is empty there.
#[derive(Default)]
struct Side {
    name: Option<String>,
    point: Option<Point>,
    next: Vec<usize>,
    own: BTreeSet<Entry>,
    resources: BTreeSet<(Access, Option<Target>)>,
    enforced: BTreeSet<Entry>,
    kernel: BTreeSet<Entry>,
    runtime: Vec<RuntimeCall>,
    levels: [Level; Ability::ALL.len()],
}

impl Diff {
    /// States are matched by point, and what is left over by name. Their order is no difference.
    pub fn between(first: &Policy, second: &Policy) -> Self {
        let diff = Self::state_by_state(first, second);
        Self {
            mode: diff.mode,
            scope: diff.scope,
            builds: diff.builds,
            states: diff.states.collect(),
        }
    }

    /// [`Self::between`], with one state in memory at a time: each may inherit the entries of all.
    pub fn state_by_state(
        first: &Policy,
        second: &Policy,
    ) -> Diff<impl Iterator<Item = StateDiff>> {
        let origins = origins(first, second);
        let gone = (0..first.states().len()).filter(|&id| !origins.contains(&Some(id)));
        let pairs = (origins.iter().enumerate())
            .map(|(after, &before)| (before, Some(after)))
            .chain(gone.map(|before| (Some(before), None)))
            .collect::<Vec<_>>();
        let compiled = (first.compile(), second.compile());
        let compare = move |(before, after)| {
            let old = Side::of(first, &compiled.0, before);
            let new = Side::of(second, &compiled.1, after);
            let mut diff = StateDiff::between((before, old), (after, new), &origins);
            diff.lifted = diff.enforced.lost.clone();
            diff.lifted.retain(|entry| first.is_restriction(entry));
            diff
        };

        let paths: BTreeSet<_> = first
            .builds()
            .keys()
            .chain(second.builds().keys())
            .collect();
        let indices = [first, second].map(Policy::build_index);
        let builds = paths.into_iter().filter_map(|path| {
            let [old, new] = (indices.each_ref()).map(|index| Some(index.find(path)?.1.to_owned()));
            differing(old, new).map(|(old, new)| (path.clone(), old, new))
        });
        Diff {
            mode: differing(first.mode(), second.mode()),
            scope: differing(first.scope(), second.scope()),
            builds: builds.collect(),
            states: pairs.into_iter().map(compare).filter(StateDiff::differs),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.mode.is_none()
            && self.scope.is_none()
            && self.builds.is_empty()
            && self.states.is_empty()
    }
}

/// For each state of `second`, the same state in `first`.
fn origins(first: &Policy, second: &Policy) -> Vec<Option<usize>> {
    let mut origins = second.counterparts_in(first);
    for (id, state) in second.states().iter().enumerate() {
        if origins[id].is_none() && state.name.is_some() {
            let same_name = first.states().iter().position(|old| old.name == state.name);
            origins[id] = same_name.filter(|&old| !origins.contains(&Some(old)));
        }
    }
    origins
}

impl Side {
    fn of(policy: &Policy, compiled: &Compiled, id: Option<usize>) -> Self {
        id.map_or_else(Self::default, |id| {
            let (state, table) = (policy.states()[id].clone(), compiled.kernel_table(id));
            let unlimited = Access::ALL
                .into_iter()
                .filter(|&it| it != Access::List && !state.resources.limits(&[it]));
            let listed = state
                .resources
                .all()
                .map(|(access, target)| (access, Some(target.clone())));
            Self {
                resources: listed
                    .chain(unlimited.map(|access| (access, None)))
                    .collect(),
                name: state.name,
                point: state.probe,
                next: state.next,
                own: state.syscalls.into_iter().collect(),
                enforced: compiled.states[id].table.entries().collect(),
                kernel: compiled.states[id].reachable.entries().collect(),
                runtime: runtime_list(compiled, id),
                levels: Ability::ALL.map(|ability| {
                    ability.level_in(&table, &compiled.states[id].reachable_resources)
                }),
            }
        })
    }
}

impl StateDiff {
    fn between(
        (before, old): (Option<usize>, Side),
        (after, new): (Option<usize>, Side),
        origins: &[Option<usize>],
    ) -> Self {
        let is_same_edge = |old: &usize, new: &usize| origins[*new] == Some(*old);
        let enforced = Change::of_entries(&old.enforced, &new.enforced);
        let mut kernel = Change::of_entries(&old.kernel, &new.kernel);
        let is_only_in = |these: &Side, those: &Side, entry: &Entry| {
            these.enforced.contains(entry) && !those.enforced.contains(entry)
        };
        kernel.gained.retain(|entry| !is_only_in(&new, &old, entry));
        kernel.lost.retain(|entry| !is_only_in(&old, &new, entry));
        let above = |these: &Side, those: &Side| {
            let levels = these.levels.iter().zip(those.levels);
            let higher = Ability::ALL
                .into_iter()
                .zip(levels)
                .filter(|(_, (this, that))| **this > *that);
            Vec::from_iter(higher.map(|(ability, _)| ability))
        };
        Self {
            before,
            after,
            abilities: Change {
                gained: above(&new, &old),
                lost: above(&old, &new),
            },
            lifted: Vec::new(),
            name: differing(old.name, new.name),
            point: differing(old.point, new.point),
            next: Change::of(&old.next, &new.next, is_same_edge),
            own: Change::of_entries(&old.own, &new.own),
            resources: {
                // A state that is new or gone has no limit to have gained or lost.
                let beyond = |these: &BTreeSet<_>, those| {
                    let differing =
                        these
                            .difference(those)
                            .filter(|it: &&(Access, Option<Target>)| {
                                it.1.is_some() || before.and(after).is_some()
                            });
                    Vec::from_iter(differing.cloned())
                };
                Change {
                    gained: beyond(&new.resources, &old.resources),
                    lost: beyond(&old.resources, &new.resources),
                }
            },
            enforced,
            kernel,
            runtime: Change::of(&old.runtime, &new.runtime, PartialEq::eq),
        }
    }

    fn differs(&self) -> bool {
        let lists = [&self.own, &self.enforced, &self.kernel];
        self.name.is_some()
            || self.point.is_some()
            || !(self.next.is_empty() && self.resources.is_empty() && self.runtime.is_empty())
            || !lists.iter().all(|list| list.is_empty())
    }

    /// After a widening.
    pub fn lifted(&self) -> Vec<&Entry> {
        self.lifted.iter().collect()
    }
}

impl<T: Clone> Change<T> {
    fn of(old: &[T], new: &[T], same: impl Fn(&T, &T) -> bool) -> Self {
        let gained = new
            .iter()
            .filter(|new| !old.iter().any(|old| same(old, new)));
        let lost = old
            .iter()
            .filter(|old| !new.iter().any(|new| same(old, new)));
        Self {
            gained: gained.cloned().collect(),
            lost: lost.cloned().collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.gained.is_empty() && self.lost.is_empty()
    }
}

impl Change<Entry> {
    /// Each list is in order of name.
    fn of_entries(old: &BTreeSet<Entry>, new: &BTreeSet<Entry>) -> Self {
        let beyond = |these: &BTreeSet<Entry>, those| {
            let mut entries: Vec<_> = these.difference(those).cloned().collect();
            entries.sort_by_key(Entry::name);
            entries
        };
        Self {
            gained: beyond(new, old),
            lost: beyond(old, new),
        }
    }
}

fn differing<T: PartialEq>(old: T, new: T) -> Option<(T, T)> {
    (old != new).then_some((old, new))
}
