//! What both `import` and `export` tell the user.

use anyhow::ensure;

use crate::console::{self, printable};

/// Enough for a list of all calls.
const LONGEST_MESSAGE: usize = 8192;

pub fn say_notes(notes: &[String]) {
    for note in notes {
        console::say(format_args!("note: {}", shown(note)));
    }
}

/// A message that quotes a file's text. If it is too long it loses its middle, as its cause is last.
pub fn shown(message: &str) -> String {
    if message.len() <= LONGEST_MESSAGE {
        return printable(message);
    }
    let start = &message[..message.floor_char_boundary(LONGEST_MESSAGE / 2)];
    let end = &message[message.floor_char_boundary(message.len() - LONGEST_MESSAGE / 2)..];
    printable(&format!("{start} ... {end}"))
}

/// An option that would do nothing is a mistake, and the user should hear of it.
pub fn only_with(choice: &str, is_chosen: bool, options: &[(&str, bool)]) -> anyhow::Result<()> {
    for (option, is_given) in options {
        ensure!(is_chosen || !is_given, "{option} goes with {choice} only");
    }
    Ok(())
}
