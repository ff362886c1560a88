//! The line that says when the last new syscall came.
//!
//! The command writes to the same terminal at any time. So the line has the last row to itself,
//! outside the region that scrolls, and each write puts the cursor back where it was.

use std::collections::BTreeSet;
use std::env;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::{getpgrp, tcgetpgrp};
use syscomb_events::Learned;
use syscomb_policy::{Entry, Policy, syscalls};
use terminal_size::{Height, Width, terminal_size_of};

use crate::console::{self, counted};

/// Also the first wait, so that a short command never gets the line.
const REFRESH: Duration = Duration::from_millis(250);
const USUAL_SIZE: (Width, Height) = (Width(80), Height(24));

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
/// Down and up, which scrolls if the cursor is in the last row. A newline would lose the column.
const LEAVE_LAST_ROW: &str = "\x0b\x1b[A";
const SCROLL_ALL_ROWS: &str = "\x1b[r";
const ERASE_ROW: &str = "\x1b[0m\x1b[2K";

pub struct StatusLine {
    /// For each state of the outline, with what `--append` starts from.
    known: Vec<BTreeSet<u32>>,
    newest: Option<u32>,
    newest_at: Instant,
    refreshed_at: Instant,
    read_lines_at_first: bool,
    /// The row that the line is in, and its text.
    shown: Option<(u16, String)>,
}

impl StatusLine {
    /// `None` unless standard error is a terminal that can show it.
    pub fn new(given: &Policy, state_count: usize) -> Option<StatusLine> {
        let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
        let listed = |id: usize| {
            let entries = given.states().get(id).into_iter();
            let entries = entries.flat_map(|state| &state.syscalls);
            entries.filter_map(Entry::number).collect()
        };
        (io::stderr().is_terminal() && !is_dumb).then(|| StatusLine {
            known: (0..state_count).map(listed).collect(),
            newest: None,
            newest_at: Instant::now(),
            refreshed_at: Instant::now(),
            read_lines_at_first: reads_lines(),
            shown: None,
        })
    }

    pub fn refresh(&mut self, learned: &Learned) {
        if self.refreshed_at.elapsed() < REFRESH {
            return;
        }
        self.refreshed_at = Instant::now();
        for (id, known) in (0..).zip(&mut self.known) {
            if let Some(number) = learned.calls(id).filter(|&call| known.insert(call)).last() {
                (self.newest, self.newest_at) = (Some(number), Instant::now());
            }
        }
        let (Width(columns), Height(rows)) = terminal_size_of(io::stderr()).unwrap_or(USUAL_SIZE);
        // An editor, a pager or a shell wants the whole screen.
        let is_taken = self.read_lines_at_first && !reads_lines();
        let is_in_background = tcgetpgrp(io::stderr()).is_ok_and(|group| group != getpgrp());
        if is_taken || is_in_background || rows < 3 {
            return self.withdraw();
        }
        let mut text = self.text();
        text.truncate(usize::from(columns) - 1);
        self.show(rows, text);
    }

    fn text(&self) -> String {
        let distinct: BTreeSet<_> = self.known.iter().flatten().collect();
        let (calls, seconds) = (counted(distinct.len(), "syscall"), self.newest_at.elapsed());
        let seconds = seconds.as_secs();
        match self.newest.and_then(syscalls::name) {
            Some(name) => format!("syscomb: {calls}; {seconds} s since the last new one ({name})"),
            None => format!("syscomb: {calls}; no new one in {seconds} s"),
        }
    }

    fn show(&mut self, row: u16, text: String) {
        let make_room = match &self.shown {
            Some(shown) if *shown == (row, text.clone()) => return,
            Some((old_row, _)) if *old_row == row => "",
            _ => {
                self.withdraw();
                LEAVE_LAST_ROW
            }
        };
        let scroll_above = format!("\x1b[1;{}r", row - 1);
        console::report(&format!(
            "{make_room}{SAVE_CURSOR}{scroll_above}\x1b[{row};1H{ERASE_ROW}{text}{RESTORE_CURSOR}"
        ));
        self.shown = Some((row, text));
    }

    fn withdraw(&mut self) {
        if let Some((row, _)) = self.shown.take() {
            console::report(&format!(
                "{SAVE_CURSOR}{SCROLL_ALL_ROWS}\x1b[{row};1H{ERASE_ROW}{RESTORE_CURSOR}"
            ));
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.withdraw();
    }
}

fn reads_lines() -> bool {
    tcgetattr(io::stderr()).is_ok_and(|settings| settings.local_flags.contains(LocalFlags::ICANON))
}
