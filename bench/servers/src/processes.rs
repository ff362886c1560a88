//! What `/proc` says of processes. One that has ended has nothing.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use procfs::net::{TcpState, tcp};
use procfs::process::{FDTarget, Process, Task, all_processes};

pub fn threads(pid: u32) -> impl Iterator<Item = Task> {
    let threads = Process::new(pid.cast_signed()).and_then(|process| process.tasks());
    threads.into_iter().flatten().flatten()
}

/// The state of each thread that has not ended, as the letter that `ps` shows.
pub(crate) fn states(pid: u32) -> impl Iterator<Item = char> {
    let states = threads(pid).filter_map(|thread| Some(thread.stat().ok()?.state));
    states.filter(|state| !"ZX".contains(*state))
}

pub(crate) fn is_alive(pid: u32) -> bool {
    states(pid).next().is_some()
}

pub fn children(pid: u32) -> Vec<u32> {
    Vec::from_iter(threads(pid).flat_map(|thread| thread.children().unwrap_or_default()))
}

/// `pid` and its descendants, as far as they are alive.
pub(crate) fn family(pid: u32) -> Vec<u32> {
    let own = is_alive(pid).then_some(pid).into_iter();
    Vec::from_iter(own.chain(children(pid).into_iter().flat_map(family)))
}

pub fn has_open(pid: u32, file: &Path) -> bool {
    let open = Process::new(pid.cast_signed()).and_then(|process| process.fd());
    (open.into_iter().flatten().flatten())
        .any(|fd| matches!(fd.target, FDTarget::Path(path) if path == file))
}

pub(crate) fn is_open_anywhere(file: &Path) -> bool {
    (all_processes().into_iter().flatten().flatten())
        .any(|it| has_open(it.pid.cast_unsigned(), file))
}

/// Whether a TCP socket listens on this port of 127.0.0.1.
pub fn is_listening(port: u16) -> bool {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    (tcp().iter().flatten())
        .any(|row| row.local_address == address && row.state == TcpState::Listen)
}
