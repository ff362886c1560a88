//! The checked model: a graph of states, each with its own list of calls.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::{
    Entry, EntryError, Group, Header, Limit, MAX_CONDITIONAL_ENTRIES, MAX_STATES, Mode, Notes,
    Point, PolicyError, Resources, Scope, StateError, StateName, Version, families, syscalls,
};

/// A state's id is its index in the policy. State 0 is the start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub name: Option<String>,
    /// Every state but the start has one.
    pub probe: Option<Point>,
    /// The state's own calls, before any back-propagation.
    pub syscalls: Vec<Entry>,
    /// Its own files and ports, likewise.
    pub resources: Resources,
    /// The states that a thread may go to from here.
    pub next: Vec<usize>,
    pub notes: Notes,
}

/// A policy that has passed every check. Its lists are sorted and free of repeats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    header: Header,
    states: Vec<State>,
    pub(crate) builds: BTreeMap<PathBuf, String>,
    together: Vec<Vec<usize>>,
    /// The file's other top-level keys, each with the text of its value, so that rewriting the
    /// file keeps them.
    pub(crate) foreign: Vec<(String, String)>,
}

impl Policy {
    pub fn new(header: impl Into<Header>, mut states: Vec<State>) -> Result<Self, PolicyError> {
        let header = header.into();
        check_count(states.len())?;
        for id in 0..states.len() {
            check_entries(id, &states[id], header.version)?;
            states[id].normalise();
            check_state(id, &states, header)
                .map_err(|problem| states[id].named(id).error(problem))?;
        }
        check_conditional_entries(&states)?;
        let rules = |it: &State| {
            it.resources.all().count() + it.notes.secrets_in.len() + it.notes.loads_from.len()
        };
        Limit::RULES.check(states.iter().map(rules).sum())?;
        Ok(Self {
            header,
            states,
            builds: BTreeMap::new(),
            together: Vec::new(),
            foreign: Vec::new(),
        })
    }

    /// This policy with other states, and all else that its file held. Ids keep their meaning.
    pub fn with_states(&self, states: Vec<State>) -> Result<Self, PolicyError> {
        let policy = Self {
            builds: self.builds.clone(),
            foreign: self.foreign.clone(),
            ..Self::new(self.header, states)?
        };
        policy.with_together(self.together.clone())
    }

    /// Sets of states that the threads of one process were seen to hold at the same time. They
    /// are for reports, and change no verdict.
    pub fn together(&self) -> &[Vec<usize>] {
        &self.together
    }

    pub fn with_together(mut self, mut sets: Vec<Vec<usize>>) -> Result<Self, PolicyError> {
        let last = self.states.len() - 1;
        if let Some(&id) = sets.iter().flatten().find(|&&id| id > last) {
            return Err(PolicyError::DanglingTogether { id, last });
        }
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
            set.shrink_to_fit();
        }
        sets.retain(|set| !set.is_empty());
        sets.sort_unstable();
        sets.dedup();
        Limit::TOGETHER.check(sets.len())?;
        self.together = sets;
        Ok(self)
    }

    pub fn header(&self) -> Header {
        self.header
    }

    pub fn mode(&self) -> Mode {
        self.header.mode
    }

    pub fn scope(&self) -> Scope {
        self.header.scope
    }

    pub fn version(&self) -> Version {
        self.header.version
    }

    /// It has no point that needs process scope.
    pub(crate) fn for_threads(&self) -> Policy {
        let mut policy = self.clone();
        policy.header.scope = Scope::Thread;
        policy
    }

    /// This policy in the words of version 2, which allow the same.
    pub(crate) fn upgraded(&self) -> Policy {
        let mut policy = self.clone();
        policy.header.version = Version::Two;
        for state in &mut policy.states {
            let old = Entry::Group(Group::SystemService);
            if let Some(entry) = state.syscalls.iter_mut().find(|entry| **entry == old) {
                *entry = Entry::Group(Group::SystemServiceV2);
                state.syscalls.extend(syscalls::IO_URING.map(Entry::Call));
                state.normalise();
            }
        }
        for (key, _) in policy
            .foreign
            .iter_mut()
            .filter(|(key, _)| !key.starts_with("x-"))
        {
            key.insert_str(0, "x-");
            while self.foreign.iter().any(|(taken, _)| taken == key) {
                key.push('-');
            }
        }
        policy
    }

    /// Whether `entry` is a restriction that someone chose, which no addition should undo unasked.
    pub fn is_restriction(&self, entry: &Entry) -> bool {
        static OF_EXEC: LazyLock<Vec<Entry>> = LazyLock::new(|| Group::Exec.entries());
        static OF_BASELINE: LazyLock<Vec<Entry>> = LazyLock::new(|| Group::Baseline.entries());
        let is_learned = || families::is_class(entry) || OF_BASELINE.contains(entry);
        matches!(entry, Entry::Conditional { .. } | Entry::Errno { .. })
            && !OF_EXEC.contains(entry)
            && (self.version() == Version::One || !is_learned())
    }

    /// Whether the state lists all that a service may do, as a learned server's start does.
    pub fn is_wide(&self, id: usize) -> bool {
        (self.states[id].syscalls).contains(&Entry::Group(Group::SystemServiceV2))
    }

    /// Whether any state limits files or ports.
    pub fn has_resources(&self) -> bool {
        self.states
            .iter()
            .any(|state| state.resources != Resources::default())
    }

    pub fn states(&self) -> &[State] {
        &self.states
    }

    /// The state's name, or else its id. No two states have the same label.
    pub fn label(&self, id: usize) -> String {
        let name = self.states.get(id).and_then(|state| state.name.clone());
        name.unwrap_or_else(|| id.to_string())
    }
}

impl State {
    pub(crate) fn named(&self, id: usize) -> StateName {
        StateName::new(id, self.name.as_deref())
    }

    fn normalise(&mut self) {
        self.syscalls.iter_mut().for_each(Entry::normalise);
        self.syscalls.sort_unstable();
        self.syscalls.dedup();
        self.syscalls.shrink_to_fit();
        self.next.sort_unstable();
        self.next.dedup();
        self.next.shrink_to_fit();
    }
}

fn check_count(states: usize) -> Result<(), PolicyError> {
    match states {
        0 => Err(PolicyError::NoStates),
        1..=MAX_STATES => Ok(()),
        _ => Err(PolicyError::TooManyStates(states)),
    }
}

/// Runs once repeats are gone, since a union has each common entry twice.
fn check_conditional_entries(states: &[State]) -> Result<(), PolicyError> {
    let entries = states.iter().flat_map(|state| &state.syscalls);
    let conditional = entries.filter(|entry| matches!(entry, Entry::Conditional { .. }));
    match conditional.count() {
        ..=MAX_CONDITIONAL_ENTRIES => Ok(()),
        count => Err(PolicyError::TooManyConditionalEntries(count)),
    }
}

/// Runs before the list is sorted, so that positions are those in the file.
fn check_entries(id: usize, state: &State, version: Version) -> Result<(), PolicyError> {
    for (index, entry) in state.syscalls.iter().enumerate() {
        let locate = |problem| state.named(id).entry_error(index, entry.name(), problem);
        match entry {
            Entry::Group(group) if !group.is_in(version) => Err(EntryError::GroupOfOtherVersion),
            _ => entry.check(),
        }
        .map_err(locate)?;
    }
    Ok(())
}

fn check_state(id: usize, states: &[State], header: Header) -> Result<(), StateError> {
    let State { probe, notes, .. } = &states[id];
    if header.scope == Scope::Thread && probe.as_ref().is_some_and(Point::is_event) {
        return Err(StateError::NeedsProcessScope);
    }
    if header.version == Version::One && *notes != Notes::default() {
        return Err(StateError::NotesInVersion1);
    }
    if header.version == Version::One && states[id].resources != Resources::default() {
        return Err(StateError::ResourcesInVersion1);
    }
    notes.check()?;
    check_name(id, states)?;
    check_probe(id, states)?;
    check_errnos(&states[id].syscalls)?;
    let last = states.len() - 1;
    match states[id].next.iter().find(|&&to| to > last) {
        Some(&to) => Err(StateError::DanglingEdge { to, last }),
        None => Ok(()),
    }
}

fn check_name(id: usize, states: &[State]) -> Result<(), StateError> {
    let Some(name) = &states[id].name else {
        return Ok(());
    };
    if name.is_empty() {
        return Err(StateError::EmptyName);
    }
    Limit::NAME.check(name.len())?;
    let has_this_name = |other: &State| other.name.as_ref() == Some(name);
    if let Some(other) = states[..id].iter().position(has_this_name) {
        return Err(StateError::DuplicateName(other));
    }
    // A state without a name goes by its id.
    match name.parse() {
        Ok(other) if states.get(other).is_some_and(|s: &State| s.name.is_none()) => {
            Err(StateError::NameIsAnotherId(other))
        }
        _ => Ok(()),
    }
}

fn check_probe(id: usize, states: &[State]) -> Result<(), StateError> {
    let point = match (id, &states[id].probe) {
        (0, None) => return Ok(()),
        (0, Some(_)) => return Err(StateError::ProbeOnStart),
        (_, None) => return Err(StateError::MissingProbe),
        (_, Some(point)) => point,
    };
    point.check().map_err(StateError::Probe)?;
    let has_this_point = |other: &State| other.probe.iter().any(|p| p.coincides_with(point));
    match states[..id].iter().position(has_this_point) {
        Some(other) => Err(StateError::DuplicatePoint(states[other].named(other))),
        None => Ok(()),
    }
}

fn check_errnos(sorted: &[Entry]) -> Result<(), StateError> {
    for [earlier, later] in sorted.array_windows() {
        if let (&Entry::Errno { errno: first, .. }, &Entry::Errno { errno: second, .. }) =
            (earlier, later)
            && earlier.number() == later.number()
        {
            return Err(StateError::ConflictingErrnos {
                syscall: earlier.name(),
                first,
                second,
            });
        }
    }
    Ok(())
}
