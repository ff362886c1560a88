//! Choosing the points of whole processes, once the run is over. `docs/learning.md` has the rules.

use std::collections::BTreeSet;

use syscomb_config::peer::{Peer, Read};
use syscomb_policy::{
    Ability, Entries, MAX_STATES, Point, Policy, ReadPoint, Resources, State, Table,
};

use super::by_process::{self, Tolerance};
use super::draft::bare_states;
use super::history::{History, NodeId, Step};
use super::placement::{Place, for_clients, place};

pub struct Choice {
    /// Those that were given, and then the chosen ones. Some may never have been entered.
    pub states: Vec<State>,
    pub places: Vec<Place>,
    pub tolerance: Tolerance,
}

struct Chooser<'a> {
    history: &'a History,
    start: usize,
    /// With only names and points.
    states: Vec<State>,
}

/// `given` has the named states, and those of a file that is appended to.
pub fn choose(history: &History, given: &Policy, start: usize, is_strict: bool) -> Choice {
    let mut points = given.states().iter().flat_map(|state| &state.probe);
    let has_tight_boundary = !given.is_wide(0)
        && !given.states()[0].next.is_empty()
        && points.any(|it| matches!(it, Point::Read(_)));
    let is_strict = is_strict || has_tight_boundary;
    let has_wide_start = !is_strict && (given.is_wide(0) || is_of_a_server(history));
    let tolerance = Tolerance {
        is_strict,
        has_wide_start,
        mode: given.mode(),
    };

    let mut chooser = Chooser {
        history,
        start,
        states: bare_states(given),
    };
    let first_chosen = chooser.states.len();
    chooser.add_boundaries();
    for id in first_chosen..chooser.states.len() {
        chooser.try_second_boundary(id, tolerance);
    }
    if !has_wide_start {
        chooser.add_programs();
    }
    chooser.conclude(tolerance)
}

/// A script is none just because a program that it runs connects somewhere.
fn is_of_a_server(history: &History) -> bool {
    let is_helper = |id| {
        history.nodes[history.birth_of(id)].program != history.nodes[id].program
            && history.birth_of(id) != 0
    };
    history
        .reads()
        .any(|(id, read)| read.is_from_client() || !is_helper(id))
}

impl Chooser<'_> {
    fn places(&self) -> Vec<Place> {
        let points = Vec::from_iter(self.states.iter().map(|state| state.probe.clone()));
        place(self.history, &points, self.start)
    }

    fn conclude(&self, tolerance: Tolerance) -> Choice {
        let (mut states, places) = (self.states.clone(), self.places());
        by_process::fill(&mut states, self.history, &places, tolerance);
        Choice {
            states,
            places,
            tolerance,
        }
    }

    /// Returns whether there was room, and a policy can hold the point.
    fn add(&mut self, name: &str, point: Point) -> bool {
        let is_lossy = point.to_string().contains(char::REPLACEMENT_CHARACTER);
        let is_new = self
            .states
            .iter()
            .all(|state| state.probe.as_ref() != Some(&point));
        let may = self.states.len() < MAX_STATES && is_new && !is_lossy && point.check().is_ok();
        if may {
            let name = unused_name(name, &self.states);
            self.states.push(State {
                name: Some(name),
                probe: Some(point),
                ..State::default()
            });
        }
        may
    }

    /// One for each program that reads from peers. Those with clients come first, and the very
    /// first is for any program, so that a server which is started by another name still narrows.
    fn add_boundaries(&mut self) {
        let history = self.history;
        let program = |id: NodeId| &history.nodes[id].program;
        let given = self.places();
        let covered = history
            .reads()
            .filter(|&(id, _)| !given[id].entered.is_empty());
        let mut done = BTreeSet::from_iter(covered.map(|(id, _)| program(id)));
        let (clients, others): (Vec<_>, Vec<_>) =
            history.reads().partition(|(_, read)| read.is_from_client());
        for &(first, read) in clients.iter().chain(&others) {
            let name = program(first);
            if !done.insert(name) {
                continue;
            }
            let places = self.places();
            let is_open = |&(id, _): &(NodeId, Read)| {
                program(id) == name && places[history.nodes[id].parent].serves_in.is_none()
            };
            let reads = Vec::from_iter(history.reads().filter(is_open).map(|(_, read)| read));
            // A launcher that asks a database first must not take its server's start along.
            let launches = !read.is_from_client()
                && clients
                    .iter()
                    .any(|&(id, _)| history.ids_of_path(id).any(|it| it == first));
            let has_default = (self.states.iter())
                .any(|it| matches!(&it.probe, Some(Point::Read(point)) if point.program.is_none()));
            if !reads.is_empty() && !launches {
                let point = ReadPoint {
                    program: has_default.then(|| name.clone()),
                    clients_only: false,
                    workers_only: has_master(&reads),
                };
                self.add(
                    &if has_default {
                        format!("serve-{name}")
                    } else {
                        "serve".to_owned()
                    },
                    Point::Read(point),
                );
            }
        }
    }

    /// After state `id`, if a process loses an ability between its first peer and its first client.
    fn try_second_boundary(&mut self, id: usize, tolerance: Tolerance) {
        let State {
            name: Some(name),
            probe: Some(Point::Read(first)),
            ..
        } = self.states[id].clone()
        else {
            return;
        };
        if self.add(&format!("{name}-clients"), Point::Read(for_clients(&first))) {
            let Choice { states, .. } = self.conclude(tolerance);
            let later = Table::of(&states[states.len() - 1].syscalls);
            let both = later.with(&states[id].syscalls);
            let loses = Ability::ALL.iter().any(|it| {
                it.level_in(&later, &Resources::default())
                    < it.level_in(&both, &Resources::default())
            });
            if !loses || !states[id].next.contains(&(states.len() - 1)) {
                self.states.pop();
            }
        }
    }

    fn add_programs(&mut self) {
        for (node, place) in self.history.nodes.iter().zip(self.places()) {
            if node.step == Step::Exec && place.serves_in.is_none() {
                self.add(&node.program, Point::Exec(node.program.clone()));
            }
        }
    }
}

/// Whether workers serve, so that their master is to stay as it is whatever it reads. One that
/// serves datagrams itself is none, though it forks for each connection.
fn has_master(reads: &[Read]) -> bool {
    let any = |test: fn(&Read) -> bool| reads.iter().any(test);
    match any(|read| read.is_from_client()) {
        true => {
            any(|read| read.by_worker && read.is_from_client())
                && !any(|read| !read.by_worker && read.peer == Peer::Datagram)
        }
        false => !any(|read| !read.by_worker),
    }
}

/// `wanted`, with a number after it if it could be taken for another state.
fn unused_name(wanted: &str, states: &[State]) -> String {
    let is_free = |name: &String| {
        name.parse::<usize>().is_err()
            && states.iter().all(|state| state.name.as_ref() != Some(name))
    };
    let numbered = (2..).map(|number| format!("{wanted}-{number}"));
    let mut names = [wanted.to_owned()].into_iter().chain(numbered);
    names.find(is_free).unwrap_or_default()
}
