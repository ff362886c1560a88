//! `--auto`: choosing points once the run is over. `docs/learning.md` has the rules.

mod callers;
pub mod idle;
pub mod landmarks;
mod phases;
mod routines;
mod story;

use std::collections::BTreeSet;

use syscomb_events::Mark;
use syscomb_policy::{MAX_STATES, Point};

use self::story::Story;
use super::observed::Observed;

/// Routines leave this many states to the phases.
const ROOM_FOR_PHASES: usize = 8;

/// A state that the user did not name.
pub struct Chosen {
    pub mark: Mark,
    pub name: String,
    pub point: Point,
    pub reason: &'static str,
}

/// Which marks are points.
pub struct Choice {
    /// The user's states, and those in `chosen`.
    pub kept: BTreeSet<Mark>,
    pub chosen: Vec<Chosen>,
    /// Why something that might have been a point is not.
    pub notes: Vec<String>,
}

impl Choice {
    /// Only the user's states.
    pub fn of_given(count: usize) -> Choice {
        Choice {
            kept: (0..count as u16).map(Mark::State).collect(),
            chosen: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Adds the points that what was observed calls for. None is at a syscall in `settled`.
    pub fn add_points(&mut self, observed: &mut Observed, settled: &BTreeSet<u32>) {
        routines::merge_aliases(observed);
        let story = Story::new(observed);
        routines::choose(&story, self);
        if story.is_of_a_server() {
            phases::choose(&story, settled, self);
        } else {
            self.pass_over(
                "found no phases, as the command bound no socket and accepted no connection; \
                 --state can name some",
            );
        }
        if !observed.has_trails {
            self.pass_over(
                "threads get no states of their own, which takes the interposer layer and a \
                 command whose threads go no more than about 2,000 different ways",
            );
        }
    }

    fn pass_over(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    fn has_room(&self) -> bool {
        self.kept.len() < MAX_STATES
    }

    fn has_room_for_routine(&self) -> bool {
        self.kept.len() + ROOM_FOR_PHASES < MAX_STATES
    }
}
