//! The line that says when the last new syscall came.

use std::collections::BTreeSet;
use std::env;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::{getpgrp, tcgetpgrp};
use syscomb_events::Learned;
use syscomb_policy::{Entry, Policy, syscalls};
use terminal_size::{Height, Width, terminal_size_of};

use crate::console::counted;
use crate::footer;

/// Also the first wait, so that a short command never gets the line.
const REFRESH: Duration = Duration::from_millis(250);
const USUAL_SIZE: (Width, Height) = (Width(80), Height(24));

pub struct StatusLine {
    /// For each state, with what `--append` starts from.
    known: Vec<BTreeSet<u32>>,
    newest: Option<u32>,
    newest_at: Instant,
    refreshed_at: Instant,
    read_lines_at_first: bool,
}

impl StatusLine {
    /// `None` unless standard error is a terminal that can show it.
    pub fn new(given: &Policy) -> Option<StatusLine> {
        let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
        let listed = |id: usize| {
            let entries = given.states().get(id).into_iter();
            let entries = entries.flat_map(|state| &state.syscalls);
            entries.filter_map(Entry::number).collect()
        };
        (io::stderr().is_terminal() && !is_dumb).then(|| StatusLine {
            known: (0..given.states().len()).map(listed).collect(),
            newest: None,
            newest_at: Instant::now(),
            refreshed_at: Instant::now(),
            read_lines_at_first: reads_lines(),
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
            return footer::withdraw();
        }
        let mut text = self.text();
        text.truncate(usize::from(columns) - 1);
        footer::show(rows, text);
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
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        footer::withdraw();
    }
}

fn reads_lines() -> bool {
    tcgetattr(io::stderr()).is_ok_and(|settings| settings.local_flags.contains(LocalFlags::ICANON))
}
