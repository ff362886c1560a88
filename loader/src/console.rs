//! Text for people. Unlike `println!`, nothing here panics on a closed pipe.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Context;
use syscomb_collector::Diagnostics;

pub use syscomb_policy::printable;

const WIDTH: usize = 100;
const INDENT: usize = 18;

thread_local! {
    /// Opened by the first message.
    static VOICE: RefCell<Option<Diagnostics>> = const { RefCell::new(None) };
}

/// Writes a result to standard output. A reader that has seen enough is no failure.
pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut out = io::stdout();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes to standard error. What a stalled reader does not take waits for [`flush`] or [`close`].
pub fn report(text: &str) {
    VOICE.with_borrow_mut(|diagnostics| {
        let diagnostics = diagnostics.get_or_insert_with(Diagnostics::open);
        diagnostics.write(text.as_bytes());
        diagnostics.flush();
    });
}

/// Opens standard error now, for a caller that is about to give up the calls that this takes.
pub fn open() {
    report("");
}

/// Returns whether every message is written.
pub fn flush() -> bool {
    VOICE.with_borrow_mut(|diagnostics| diagnostics.as_mut().is_none_or(Diagnostics::flush))
}

/// Comes before a fork, an exec or the exit, so that each message is written once.
pub fn close() {
    VOICE.take().into_iter().for_each(Diagnostics::close);
}

/// Later messages go to syslog, or else to the terminal.
pub fn leave_standard_error() {
    VOICE.set(Some(Diagnostics::without_standard_error()));
}

/// Runs no exit handler. Those of a sanitizer that is preloaded for the command would change the status.
pub fn exit(status: libc::c_int) -> ! {
    close();
    syscomb_collector::exit(status)
}

/// Writes a message to standard error, under our name.
pub fn say(message: impl Display) {
    for line in message.to_string().lines() {
        report(&format!("syscomb: {}\n", printable(line)));
    }
}

/// Whether the person at standard input says yes.
pub fn confirm(question: &str) -> anyhow::Result<bool> {
    report(&format!("{question} [y/N] "));
    let mut answer = String::new();
    let read = io::stdin().read_line(&mut answer);
    read.context("cannot read the answer")?;
    Ok(matches!(&answer.trim().to_lowercase()[..], "y" | "yes"))
}

/// Left-aligned columns.
pub fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| {
            let padding = " ".repeat(width + 2 - cell.chars().count());
            format!("{cell}{padding}")
        });
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A heading and its items, wrapped between items.
pub fn field(heading: &str, items: &[String]) -> String {
    let mut lines = vec![format!("{:INDENT$}", format!("  {heading}: "))];
    let indent = lines[0].len();
    let mut line = String::new();
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            line.push(',');
            if indent + line.len() + item.len() + 2 > WIDTH {
                lines.push(format!("{line}\n{:indent$}", ""));
                line.clear();
            } else {
                line.push(' ');
            }
        }
        line += item;
    }
    lines.concat() + if items.is_empty() { "none" } else { &line } + "\n"
}

/// `1 state`, `2 states`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
