//! `syscomb status` and `syscomb detach`

use syscomb_guard::{Entry, sweep};

use crate::console::{self, printable};
use crate::failure::{Failure, Status};

pub fn status() -> Result<Status, Failure> {
    let guards = sweep()?;
    let heading = [
        "id", "action", "strength", "threads", "lost", "pinned", "holder", "target", "policy",
    ];
    let mut rows = vec![heading.map(String::from)];
    rows.extend(guards.iter().map(row));
    console::print(if guards.is_empty() {
        "no guards\n".to_owned()
    } else {
        console::table(&rows)
    })?;
    Ok(0)
}

fn row(guard: &Entry) -> [String; 9] {
    let description = &guard.description;
    [
        guard.id.to_string(),
        printable(&description.purpose),
        description.strength.to_string(),
        guard.tasks.to_string(),
        guard.lost_reports.to_string(),
        if description.pins.is_some() {
            "yes"
        } else {
            "no"
        }
        .to_owned(),
        guard
            .holder
            .map_or("gone".to_owned(), |pid| pid.to_string()),
        printable(&description.target),
        printable(&description.policy),
    ]
}

pub fn detach(id: u32) -> Result<Status, Failure> {
    let description = Entry::detach(id)?;
    console::say(format_args!(
        "detached guard {id} from {}; any other layer stays",
        description.target
    ));
    Ok(0)
}
