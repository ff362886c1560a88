//! A line in the terminal's last row.
//!
//! The command writes to the same terminal at any time. So the line has that row to itself,
//! outside the region that scrolls, and each write puts the cursor back where it was.

use std::cell::Cell;

use crate::console;

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
/// Down and up, which scrolls if the cursor is in the last row. A newline would lose the column.
const LEAVE_LAST_ROW: &str = "\x0b\x1b[A";
const SCROLL_ALL_ROWS: &str = "\x1b[r";
const ERASE_ROW: &str = "\x1b[0m\x1b[2K";

thread_local! {
    /// The row that the line is in, and its text.
    static SHOWN: Cell<Option<(u16, String)>> = const { Cell::new(None) };
}

/// `row` is the last, counting from 1.
pub fn show(row: u16, text: String) {
    let make_room = match SHOWN.replace(Some((row, text.clone()))) {
        Some((old_row, old_text)) if old_row == row && old_text == text => return,
        Some((old_row, _)) if old_row == row => "",
        moved => {
            moved.inspect(|&(old_row, _)| release(old_row));
            LEAVE_LAST_ROW
        }
    };
    let scroll_above = format!("\x1b[1;{}r", row - 1);
    console::report(&format!(
        "{make_room}{SAVE_CURSOR}{scroll_above}\x1b[{row};1H{ERASE_ROW}{text}{RESTORE_CURSOR}"
    ));
}

/// Gives the row back. Whoever stops or ends this process must, or the shell goes without it.
pub fn withdraw() {
    if let Some((row, _)) = SHOWN.take() {
        release(row);
    }
}

fn release(row: u16) {
    console::report(&format!(
        "{SAVE_CURSOR}{SCROLL_ALL_ROWS}\x1b[{row};1H{ERASE_ROW}{RESTORE_CURSOR}"
    ));
}
