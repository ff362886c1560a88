//! Which marks are points, and why.

use std::collections::BTreeSet;

use syscomb_events::Mark;
use syscomb_policy::{MAX_STATES, Point};

/// Routines leave this many states to the phases.
const ROOM_FOR_PHASES: usize = 8;

/// A state that the user did not name.
pub struct Chosen {
    pub mark: Mark,
    pub name: String,
    pub point: Point,
    pub reason: &'static str,
}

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

    pub fn pass_over(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    pub fn has_room(&self) -> bool {
        self.kept.len() < MAX_STATES
    }

    pub fn has_room_for_routine(&self) -> bool {
        self.kept.len() + ROOM_FOR_PHASES < MAX_STATES
    }
}
