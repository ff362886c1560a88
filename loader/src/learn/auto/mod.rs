//! `--auto`: choosing points once the run is over. `docs/learning.md` has the rules.

mod callers;
mod choice;
pub mod idle;
pub mod landmarks;
mod phases;
mod routines;
mod timeline;

use std::collections::BTreeSet;

pub use self::choice::Choice;
use self::timeline::Timeline;
use super::observed::Observed;

/// Adds the points that what was observed calls for. None is at a syscall in `settled`.
pub fn add_points(choice: &mut Choice, observed: &mut Observed, settled: &BTreeSet<u32>) {
    routines::merge_aliases(observed);
    let timeline = Timeline::new(observed);
    routines::choose(&timeline, choice);
    if timeline.is_of_a_server() {
        phases::choose(&timeline, settled, choice);
    } else {
        choice.pass_over(
            "found no phases, as the command bound no socket and accepted no connection; \
                 --state can name some",
        );
    }
    if !observed.has_trails {
        choice.pass_over(
            "threads get no states of their own, which takes the interposer layer and a \
                 command whose threads go no more than about 2,000 different ways",
        );
    }
}
