//! The states with which the command runs.

use syscomb_events::Mark;
use syscomb_policy::{MAX_STATES, Point, Policy, PolicyError, State};

use super::auto::landmarks;

pub struct Skeleton {
    /// The user's states, followed by those that `--auto` tries out.
    pub policy: Policy,
    /// One for each state.
    pub marks: Vec<Mark>,
    /// The syscalls that `--auto` wants trails of.
    pub landmarks: Vec<u32>,
}

impl Skeleton {
    /// Takes only the names and points of `given`.
    pub fn new(given: &Policy, auto: bool) -> Result<Skeleton, PolicyError> {
        let bare = |state: &State| State {
            name: state.name.clone(),
            probe: state.probe.clone(),
            ..State::default()
        };
        let mut states: Vec<_> = given.states().iter().map(bare).collect();
        let mut marks: Vec<_> = (0..states.len() as u16).map(Mark::State).collect();
        let is_free = |number: &u32| {
            let mut points = given.states().iter().flat_map(|state| &state.probe);
            auto && !points.any(|point| *point == Point::Syscall(*number))
        };
        let room = MAX_STATES - states.len();
        for number in landmarks::SKELETON.into_iter().filter(is_free).take(room) {
            let point = Point::Syscall(number);
            marks.push(Mark::Call(number as u16));
            states.push(State {
                name: Some(unused_name(&point.to_string(), &states)),
                probe: Some(point),
                ..State::default()
            });
        }
        Ok(Skeleton {
            policy: Policy::new(given.mode(), states)?,
            marks,
            landmarks: landmarks::all().filter(is_free).collect(),
        })
    }
}

/// `wanted`, with a number after it if one of `states` has that name.
pub fn unused_name(wanted: &str, states: &[State]) -> String {
    let is_taken = |name: &str| {
        states
            .iter()
            .any(|state| state.name.as_deref() == Some(name))
    };
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while is_taken(&name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}
