//! What to add for a log's violations, without undoing what the policy's author restricted.

use std::collections::{BTreeMap, BTreeSet};

use syscalls::Sysno;
use syscomb_policy::{
    Ability, Compiled, Condition, Entries, Entry, Policy, PolicyError, Table, Verdict, Version,
    Width, class_bits, companions, families,
};

use super::outcome::{Addition, Evidence, Grant, Reason, Update, Withheld, WithheldReason};
use super::resources;
use super::tally::{Tally, Variants};

/// How many entries with conditions one update adds for one call in one state.
const MAX_ALTERNATIVES: usize = 8;

const CLONE: u32 = Sysno::clone as u32;
const CLONE3: u32 = Sysno::clone3 as u32;

/// Arguments by index, each with the widest width at which it is compared.
type Tested = BTreeMap<u8, Width>;

struct Widening {
    /// The policy as it was, with the new edges.
    routed: Policy,
    before: Compiled,
    /// For each state, the states whose tables take in its entries.
    inheritors: Vec<Vec<usize>>,
    /// For each state and call, the arguments that the author's conditions test there.
    tested: Vec<BTreeMap<u32, Tested>>,
    additions: Vec<Addition>,
    withheld: Vec<Withheld>,
}

pub(super) fn widen(policy: &Policy, tally: Tally) -> Result<Update, PolicyError> {
    let edge = |((state, to), evidence)| Addition {
        state,
        grant: Grant::Edge(to),
        reason: Reason::Logged(evidence),
    };
    let impossible = |((state, subject, reason), evidence)| Withheld {
        state,
        subject,
        reason,
        evidence,
    };
    let additions: Vec<_> = tally.edges.into_iter().map(edge).collect();
    let routed = apply(policy, &additions)?;
    let before = policy.compile();
    let tables = before.states.iter().map(|state| &state.table);
    let mut widening = Widening {
        inheritors: inheritors(&routed),
        routed,
        tested: tables.map(|table| tested_in(policy, table)).collect(),
        before,
        additions,
        withheld: tally.impossible.into_iter().map(impossible).collect(),
    };
    for ((state, number), variants) in tally.calls {
        widening.add_call(state, number, &variants);
    }
    let remarks = resources::add(
        policy,
        tally.uses,
        tally.has_container,
        &mut widening.additions,
        &mut widening.withheld,
    );
    if policy.version() == Version::One {
        widening.add_companions()?;
    }
    Ok(Update {
        policy: apply(policy, &widening.additions)?,
        additions: widening.additions,
        withheld: widening.withheld,
        violations: tally.violations,
        remarks,
        warnings: tally.summed_up,
    })
}

pub(super) fn apply(policy: &Policy, additions: &[Addition]) -> Result<Policy, PolicyError> {
    let mut states = policy.states().to_vec();
    for Addition {
        state,
        grant,
        reason,
    } in additions
    {
        if let (Version::Two, Grant::Entry(entry), Reason::Logged(evidence)) =
            (policy.version(), grant, reason)
        {
            let note = format!(
                "a log had {} from {}",
                entry.name(),
                evidence.caller().unwrap_or(&evidence.site)
            );
            for ability in Ability::opened_by(&Table::of(std::slice::from_ref(entry))) {
                states[*state]
                    .notes
                    .seen
                    .entry(ability.to_string())
                    .or_insert(note.clone());
            }
        }
        match grant {
            Grant::Entry(entry) => states[*state].syscalls.push(entry.clone()),
            Grant::Edge(to) => states[*state].next.push(*to),
            Grant::Resource(access, target) => {
                _ = states[*state].resources.add(*access, target.clone())
            }
        }
    }
    policy.with_states(states)
}

fn inheritors(policy: &Policy) -> Vec<Vec<usize>> {
    let mut inheritors = vec![Vec::new(); policy.states().len()];
    for id in 0..inheritors.len() {
        for source in policy.sources_of(id) {
            inheritors[source].push(id);
        }
    }
    inheritors
}

fn tested_in(policy: &Policy, table: &Table) -> BTreeMap<u32, Tested> {
    let mut tested = BTreeMap::new();
    for entry in table.entries() {
        if let Entry::Conditional { number, conditions } = &entry
            && policy.is_restriction(&entry)
        {
            let tested = tested.entry(*number).or_default();
            (conditions.iter()).for_each(|each| note(tested, each.index, each.width));
        }
    }
    tested
}

fn note(tested: &mut Tested, index: u8, width: Width) {
    let widest = tested.entry(index).or_insert(width);
    *widest = width.max(*widest);
}

impl Widening {
    fn add_call(&mut self, state: usize, number: u32, variants: &Variants) {
        let table = &self.before.states[state].table;
        if number == CLONE3 && table.always_allows(CLONE) {
            return;
        }
        let mut all = Evidence::default();
        variants.values().for_each(|evidence| all.absorb(evidence));
        let tested = self.tested_arguments(state, number);
        let by_class = self.routed.version() == Version::Two;
        if matches!(table.refusal(number), Verdict::Errno(_)) {
            self.withhold(state, number, WithheldReason::Errno, all);
        } else if number == CLONE3 && (by_class || self.is_restricted(state, CLONE)) {
            self.withhold(state, number, WithheldReason::RestrictedClone, all);
        } else if tested.is_empty() && by_class {
            self.add_classes(state, number, variants);
        } else if tested.is_empty() {
            self.add(state, Entry::Call(number), Reason::Logged(all));
        } else {
            self.add_alternatives(state, number, &tested, variants);
        }
    }

    /// Allows exactly the logged values of the arguments that the policy cares about.
    fn add_alternatives(
        &mut self,
        state: usize,
        number: u32,
        tested: &Tested,
        variants: &Variants,
    ) {
        let mut alternatives = BTreeMap::<_, Evidence>::new();
        for (args, evidence) in variants {
            let conditions = args.and_then(|args| exactly(tested, &args));
            alternatives.entry(conditions).or_default().absorb(evidence);
        }
        let is_few = alternatives.keys().flatten().count() <= MAX_ALTERNATIVES;
        let mut rest: Option<Evidence> = None;
        for (conditions, evidence) in alternatives {
            match conditions.filter(|_| is_few) {
                Some(conditions) => {
                    let entry = Entry::Conditional { number, conditions };
                    self.add(state, entry, Reason::Logged(evidence));
                }
                None => rest.get_or_insert_default().absorb(&evidence),
            }
        }
        if let Some(evidence) = rest {
            self.withhold(state, number, WithheldReason::Conditions, evidence);
        }
    }

    /// Each class that was logged, with its family, as `learn` would have it.
    fn add_classes(&mut self, state: usize, number: u32, variants: &Variants) {
        for (args, evidence) in variants {
            let Some(args) = args.or((class_bits(number) == [0; 6]).then_some([0; 6])) else {
                self.withhold(state, number, WithheldReason::Conditions, evidence.clone());
                continue;
            };
            for entry in families::entries(number, &args) {
                let reason = match entry.number() {
                    None => Reason::NeededBy("an exec"),
                    Some(call) if call == number => Reason::Logged(evidence.clone()),
                    Some(call) if self.is_restricted(state, call) => continue,
                    Some(_) => Reason::SiblingOf(Entry::Call(number).name()),
                };
                self.add_once(state, entry, reason);
            }
        }
    }

    /// A call that was logged says more than one that comes with it.
    fn add_once(&mut self, state: usize, entry: Entry, reason: Reason) {
        let is_listed = self.routed.states()[state].syscalls.contains(&entry);
        let grant = Grant::Entry(entry);
        let earlier = (self.additions.iter_mut()).find(|it| it.state == state && it.grant == grant);
        match (earlier.map(|it| &mut it.reason), reason) {
            (Some(Reason::Logged(all)), Reason::Logged(more)) => all.absorb(&more),
            (Some(earlier), reason @ Reason::Logged(_)) => *earlier = reason,
            (None, reason) if !is_listed => self.additions.push(Addition {
                state,
                grant,
                reason,
            }),
            _ => {}
        }
    }

    /// What `learn --exact` would have added beside the new calls.
    fn add_companions(&mut self) -> Result<(), PolicyError> {
        let mut new_calls = vec![BTreeSet::new(); self.before.states.len()];
        for addition in &self.additions {
            if let Grant::Entry(entry) = &addition.grant {
                new_calls[addition.state].extend(entry.number());
            }
        }
        let anywhere = new_calls.iter().flatten().copied().collect();
        let so_far = apply(&self.routed, &self.additions)?.compile();
        for (state, own) in new_calls.iter().enumerate() {
            let table = &so_far.states[state].table;
            for entry in companions::entries(own, &anywhere) {
                let reason = match entry {
                    Entry::Group(_) if self.routed.states()[state].syscalls.contains(&entry) => {
                        None
                    }
                    Entry::Group(_) => Some(Reason::NeededBy("an exec")),
                    Entry::Call(call) if own.contains(&call) || table.always_allows(call) => None,
                    Entry::Call(call) if self.is_restricted(state, call) => None,
                    Entry::Call(CLONE) => Some(Reason::NeededBy("clone3")),
                    _ => Some(Reason::Companion),
                };
                reason
                    .into_iter()
                    .for_each(|reason| self.add(state, entry.clone(), reason));
            }
        }
        Ok(())
    }

    /// The arguments tested by the author's conditions that a plain entry in `state` would undo.
    fn tested_arguments(&self, state: usize, number: u32) -> Tested {
        let mut tested = Tested::new();
        let inheritors = self.inheritors[state].iter();
        for (&index, &width) in inheritors
            .flat_map(|&id| self.tested[id].get(&number))
            .flatten()
        {
            note(&mut tested, index, width);
        }
        tested
    }

    /// Whether a plain entry in `state` would undo a condition or an errno entry.
    fn is_restricted(&self, state: usize, number: u32) -> bool {
        let refuses = |id: usize| self.before.states[id].table.refusal(number);
        self.inheritors[state]
            .iter()
            .any(|&id| matches!(refuses(id), Verdict::Errno(_)))
            || !self.tested_arguments(state, number).is_empty()
    }

    fn add(&mut self, state: usize, entry: Entry, reason: Reason) {
        self.additions.push(Addition {
            state,
            grant: Grant::Entry(entry),
            reason,
        });
    }

    fn withhold(&mut self, state: usize, number: u32, reason: WithheldReason, evidence: Evidence) {
        self.withheld.push(Withheld {
            state,
            subject: Entry::Call(number).name().to_owned(),
            reason,
            evidence,
        });
    }
}

/// Conditions that only these values meet. `None` if one looks like an address, which the next
/// run would not repeat.
fn exactly(tested: &Tested, args: &[u64; 6]) -> Option<Vec<Condition>> {
    const ADDRESSES: std::ops::Range<u64> = 1 << 40..1 << 47;
    let equals = |(&index, &width): (&u8, &Width)| {
        let value = args[usize::from(index)] & u64::MAX >> (64 - width.bits());
        (!ADDRESSES.contains(&value)).then_some(Condition {
            width,
            ..Condition::equals(index, value)
        })
    };
    tested.iter().map(equals).collect()
}
