//! A log, summed up by state: what in it the policy still lacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::BufRead;

use syscomb_policy::paths::folder_of;
use syscomb_policy::{
    Access, Compiled, Entry, Policy, Target, Verdict, Version, class_bits, syscalls,
};

use super::outcome::{Evidence, UpdateError, WithheldReason};
use crate::log::{Record, Records, StateRef, Violation, ViolationKind};
use crate::{excerpt, expanded};

/// How many values of one call's tested arguments are kept, in each state.
const MAX_VARIANTS: usize = 64;
/// How many impossible calls are kept by name.
const MAX_IMPOSSIBLE: usize = 64;
const MAX_USES: usize = 4096;
const MAX_SITE: usize = 400;
const MAX_WORD: usize = 80;

/// By the arguments that some condition tests, the others being zero; or `None` if the log has no
/// arguments or too many different ones.
pub(super) type Variants = BTreeMap<Option<[u64; 6]>, Evidence>;

#[derive(Default)]
pub(super) struct Tally {
    pub has_container: bool,
    /// By state and number.
    pub calls: BTreeMap<(usize, u32), Variants>,
    /// By state, and whether the name was made or removed.
    pub uses: BTreeMap<(usize, Reverse<Access>, Target, bool), Evidence>,
    pub edges: BTreeMap<(usize, usize), Evidence>,
    /// By state, name and cause.
    pub impossible: BTreeMap<(usize, String, WithheldReason), Evidence>,
    pub violations: u64,
    /// The first warning of each kind, and how many lines deserved it.
    warnings: BTreeMap<Warning, (String, u64)>,
    /// Those of each log that has been read.
    pub summed_up: Vec<Vec<String>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Warning {
    Renumbered,
    Stopped,
    Loss,
    OtherEvent,
    HalfWritten,
}

/// The policy, as each line is held against it.
pub(super) struct Checker<'a> {
    compiled: Compiled,
    ids: BTreeMap<String, usize>,
    /// For each call with conditions in any state, each argument that they test, to its width.
    tested: BTreeMap<u32, [u64; 6]>,
    pub policy: &'a Policy,
}

impl<'a> Checker<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let compiled = policy.compile();
        let mut tested = BTreeMap::<u32, [u64; 6]>::new();
        let entries = (policy.states().iter()).flat_map(|state| expanded(&state.syscalls));
        let by_class = policy.version() == Version::Two;
        if by_class {
            tested.extend(syscalls::all().map(|(number, _)| (number, class_bits(number))));
        }
        for entry in entries.filter(|entry| !by_class || policy.is_restriction(entry)) {
            if let Entry::Conditional { number, conditions } = entry {
                let bits = tested.entry(number).or_default();
                for each in conditions {
                    bits[usize::from(each.index)] |= u64::MAX >> (64 - each.width.bits());
                }
            }
        }
        let ids = (0..policy.states().len()).map(|id| (policy.label(id), id));
        Self {
            compiled,
            ids: ids.collect(),
            tested,
            policy,
        }
    }
}

impl Tally {
    pub fn read(&mut self, checker: &Checker, log: impl BufRead) -> Result<(), UpdateError> {
        for record in Records::new(log)? {
            match record? {
                (line, Record::Violation(violation)) => {
                    self.has_container |= violation.is_in_container;
                    self.add(checker, line, violation)?
                }
                (_, Record::Other(event)) if event == "notice" || event == "exec" => {}
                (line, Record::Loss(text)) => self.warn(Warning::Loss, || {
                    let text = excerpt(&text, MAX_SITE);
                    format!("line {line}: reports were lost, so the policy may need more: {text}")
                }),
                (line, Record::Other(event)) => self.warn(Warning::OtherEvent, || {
                    let event = excerpt(&event, MAX_WORD);
                    format!("line {line}: skipped an event of the unknown kind \"{event}\"")
                }),
                (line, Record::HalfWritten) => self.warn(Warning::HalfWritten, || {
                    format!(
                        "line {line}: skipped a report that is half-written, or cut by rotation"
                    )
                }),
            }
        }

        let sum_up = |(first, count): &(String, u64)| match count - 1 {
            0 => first.clone(),
            more => format!("{first} (and {more} more like it)"),
        };
        self.summed_up
            .push(self.warnings.values().map(sum_up).collect());
        self.warnings.clear();
        Ok(())
    }

    fn warn(&mut self, kind: Warning, words: impl FnOnce() -> String) {
        self.warnings.entry(kind).or_insert_with(|| (words(), 0)).1 += 1;
    }

    fn add(
        &mut self,
        checker: &Checker,
        line: u64,
        violation: Violation,
    ) -> Result<(), UpdateError> {
        self.violations += 1;
        let log = self.summed_up.len();
        let state = self.resolve(checker, line, &violation.state)?;
        let evidence = match &violation.kind {
            ViolationKind::Syscall { name, args } => self.call(checker, state, name, *args),
            &ViolationKind::Use {
                access,
                ref target,
                changes_folder,
            } => {
                let place = target
                    .as_path()
                    .filter(|_| changes_folder)
                    .map(|path| Target::path(folder_of(path)));
                let key = (state, Reverse(access), target.clone(), changes_folder);
                match checker.compiled.states[state]
                    .resources
                    .allows(access, place.as_ref().unwrap_or(target))
                {
                    true => None,
                    false if self.uses.len() < MAX_USES || self.uses.contains_key(&key) => {
                        Some(self.uses.entry(key).or_default())
                    }
                    false => Some(self.impossible(
                        state,
                        "further files and ports",
                        WithheldReason::TooMany,
                    )),
                }
            }
            ViolationKind::Transition(to) => match self.resolve(checker, line, to)? {
                to if to == state || checker.compiled.states[state].next.contains(&to) => None,
                0 => Some(self.impossible(
                    state,
                    "the transition to the start",
                    WithheldReason::EdgeToStart,
                )),
                to => Some(self.edges.entry((state, to)).or_default()),
            },
        };
        let Some(evidence) = evidence else {
            return Ok(());
        };
        if evidence.line == 0 {
            (evidence.log, evidence.line) = (log, line);
            evidence.site = excerpt(&violation.site, MAX_SITE);
        }
        evidence.count = evidence.count.saturating_add(violation.count);
        if !violation.went_ahead {
            self.warn(Warning::Stopped, || {
                format!(
                    "line {line}: the action was not \"log\", so what the program would have \
                     done next is missing"
                )
            });
        }
        Ok(())
    }

    /// Where to count a call, unless the state allows it by now.
    fn call(
        &mut self,
        checker: &Checker,
        state: usize,
        name: &str,
        args: Option<[u64; 6]>,
    ) -> Option<&mut Evidence> {
        let Some(number) = syscalls::number(name) else {
            let reason = match name.split_once("_syscall_") {
                Some(("i386" | "x32", _)) => WithheldReason::OtherAbi,
                _ => WithheldReason::Unknown,
            };
            return Some(self.impossible(state, name, reason));
        };
        let table = &checker.compiled.states[state].table;
        if table.always_allows(number)
            || args.is_some_and(|args| table.verdict(number, &args) == Verdict::Allow)
        {
            return None;
        }
        let tested = checker.tested.get(&number).copied().unwrap_or_default();
        let args = args.map(|args| std::array::from_fn(|i| args[i] & tested[i]));
        let variants = self.calls.entry((state, number)).or_default();
        let has_room = variants.len() < MAX_VARIANTS || variants.contains_key(&args);
        Some(variants.entry(args.filter(|_| has_room)).or_default())
    }

    fn impossible(&mut self, state: usize, name: &str, reason: WithheldReason) -> &mut Evidence {
        let mut key = (state, excerpt(name, MAX_WORD), reason);
        if self.impossible.len() >= MAX_IMPOSSIBLE && !self.impossible.contains_key(&key) {
            key.1 = "others".to_owned();
        }
        self.impossible.entry(key).or_default()
    }

    /// A name outranks an id, since editing a policy renumbers its states.
    fn resolve(
        &mut self,
        checker: &Checker,
        line: u64,
        state: &StateRef,
    ) -> Result<usize, UpdateError> {
        let logged_id = state.id.and_then(|id| usize::try_from(id).ok());
        let found = match &state.label {
            Some(label) => checker.ids.get(label).copied(),
            None => logged_id.filter(|&id| id < checker.policy.states().len()),
        };
        let name = || match &state.label {
            Some(label) => format!("\"{}\"", excerpt(label, MAX_WORD)),
            None => state.id.unwrap_or_default().to_string(),
        };
        let id = found.ok_or_else(|| UpdateError::UnknownState {
            line,
            state: name(),
        })?;
        if let Some(logged) = logged_id.filter(|&logged| logged != id) {
            self.warn(Warning::Renumbered, || {
                format!(
                    "line {line}: state {} has the id {logged} there and {id} in the policy, so \
                     the log is from another policy or version; states are matched by name",
                    name()
                )
            });
        }
        Ok(id)
    }
}
