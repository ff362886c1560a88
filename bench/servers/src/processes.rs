//! What `/proc` says of processes.

use std::fs;
use std::path::{Path, PathBuf};

fn entries(directory: String) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn threads(pid: u32) -> impl Iterator<Item = PathBuf> {
    entries(format!("/proc/{pid}/task"))
}

/// The state of each thread that has not ended, as the letter that `ps` shows.
pub fn states(pid: u32) -> impl Iterator<Item = char> {
    let states = threads(pid).filter_map(|thread| {
        let stat = fs::read_to_string(thread.join("stat")).ok()?;
        stat.rsplit_once(") ")?.1.chars().next()
    });
    states.filter(|state| !"ZX".contains(*state))
}

pub fn is_alive(pid: u32) -> bool {
    states(pid).next().is_some()
}

/// `pid` and its descendants, as far as they are alive.
pub fn family(pid: u32) -> Vec<u32> {
    let mut members = Vec::from_iter(is_alive(pid).then_some(pid));
    for thread in threads(pid) {
        let children = fs::read_to_string(thread.join("children")).unwrap_or_default();
        members.extend(
            children
                .split_whitespace()
                .flat_map(str::parse)
                .flat_map(family),
        );
    }
    members
}

pub fn has_open(pid: u32, file: &Path) -> bool {
    entries(format!("/proc/{pid}/fd"))
        .any(|fd| fs::read_link(fd).is_ok_and(|target| target == file))
}

pub fn is_open_anywhere(file: &Path) -> bool {
    let pid_of = |entry: PathBuf| entry.file_name()?.to_str()?.parse().ok();
    (entries("/proc".into()).filter_map(pid_of)).any(|pid| has_open(pid, file))
}

/// Whether a TCP socket listens on this port of 127.0.0.1.
pub fn is_listening(port: u16) -> bool {
    let row = format!("0100007F:{port:04X} 00000000:0000 0A");
    fs::read_to_string("/proc/net/tcp").is_ok_and(|table| table.contains(&row))
}
