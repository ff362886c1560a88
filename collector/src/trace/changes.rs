//! Names for the descriptors that a call makes.

use std::sync::Arc;

use syscomb_events::signatures::Kind;

use crate::address::Address;
use crate::calls::TracedCall;
use crate::descriptors::{Descriptor, Table};
use crate::vocabulary::syscall_name;

const MAX_NAME: usize = 8192;

/// The descriptors that one call made or renamed. One without a name is forgotten.
#[derive(Default)]
pub(super) struct Changes {
    pub(super) entries: [Option<(i32, Option<Descriptor>)>; 2],
    /// Whether the call's result is the first of them.
    pub(super) is_result: bool,
}

impl Changes {
    /// `table` is the caller's, as it was before the call.
    pub(super) fn of(call: &TracedCall<'_>, table: Option<&Table>) -> Changes {
        let connecting =
            i64::from(call.number) == libc::SYS_connect && call.errno() == Some(libc::EINPROGRESS);
        let Some(result) = call.result().filter(|&result| result >= 0 || connecting) else {
            return Changes::default();
        };
        let [first, second, ..] = call.args.map(|arg| arg as i32);
        let existing = |fd| table?.open.get(&fd);
        let copy = || existing(first).map(|descriptor| descriptor.name.clone());
        let label = |text: &str| Some(Arc::from(text.as_bytes()));
        let socket = |relation: &str| {
            let address = call.pieces[1].and_then(|piece| Address::parse(piece.bytes));
            match address.filter(|address| !address.place.is_empty()) {
                Some(address) => Some(
                    [b"socket ", relation.as_bytes(), b" ", &address.place]
                        .concat()
                        .into(),
                ),
                None => label("socket"),
            }
        };
        let entry = |fd, name: Option<Arc<[u8]>>, closes_on_exec| {
            Some((
                fd,
                name.map(|name| Descriptor {
                    name,
                    closes_on_exec,
                }),
            ))
        };
        let made = |name| Changes {
            entries: [entry(result as i32, name, call.closes_on_exec()), None],
            is_result: true,
        };
        let renamed = |fd, name| {
            let closes_on_exec = existing(fd).is_some_and(|descriptor| descriptor.closes_on_exec);
            Changes {
                entries: [entry(fd, name, closes_on_exec), None],
                is_result: false,
            }
        };
        let pair = |index, name| Changes {
            entries: [0, 32].map(|shift| {
                entry(
                    (u64::from_le_bytes(call.memory(index)?) >> shift) as i32,
                    label(name),
                    call.closes_on_exec(),
                )
            }),
            is_result: false,
        };
        match i64::from(call.number) {
            libc::SYS_open | libc::SYS_creat => made(full_path(table, libc::AT_FDCWD, call, 0)),
            libc::SYS_openat | libc::SYS_openat2 => made(full_path(table, first, call, 1)),
            libc::SYS_chdir => renamed(libc::AT_FDCWD, full_path(table, libc::AT_FDCWD, call, 0)),
            libc::SYS_fchdir => renamed(libc::AT_FDCWD, copy()),
            libc::SYS_dup | libc::SYS_dup2 | libc::SYS_dup3 => made(copy()),
            libc::SYS_fcntl if matches!(second, libc::F_DUPFD | libc::F_DUPFD_CLOEXEC) => {
                made(copy())
            }
            libc::SYS_accept | libc::SYS_accept4 => made(socket("from")),
            libc::SYS_bind => renamed(first, socket("on")),
            libc::SYS_connect => renamed(first, socket("to")),
            libc::SYS_pipe | libc::SYS_pipe2 => pair(0, "pipe"),
            libc::SYS_socketpair => pair(3, "socketpair"),
            libc::SYS_memfd_create => {
                made(call.pieces[0].map(|name| [b"memfd:", name.bytes].concat().into()))
            }
            libc::SYS_epoll_create | libc::SYS_epoll_create1 => made(label("epoll")),
            libc::SYS_eventfd2 => made(label("eventfd")),
            _ if call.signature().result == Kind::Fd => made(label(&syscall_name(call.number))),
            _ => Changes::default(),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = (i32, &[u8])> {
        (self.entries.iter().flatten())
            .filter(|(fd, _)| *fd >= 0)
            .filter_map(|(fd, descriptor)| Some((*fd, &*descriptor.as_ref()?.name)))
    }

    pub(super) fn name(&self, fd: i32) -> Option<&[u8]> {
        self.names()
            .find(|(changed, _)| *changed == fd)
            .map(|(_, name)| name)
    }
}

/// The path in argument `index`, joined to `directory` if that has a name.
fn full_path(
    table: Option<&Table>,
    directory: i32,
    call: &TracedCall<'_>,
    index: usize,
) -> Option<Arc<[u8]>> {
    let path = call.pieces[index]?.bytes;
    let Some(base) = table
        .and_then(|table| table.name(directory))
        .filter(|_| !path.starts_with(b"/"))
    else {
        return Some(path.into());
    };
    let joined = match path.strip_prefix(b"./").unwrap_or(path) {
        b"." | b"" => base.to_vec(),
        path => [base.strip_suffix(b"/").unwrap_or(base), b"/", path].concat(),
    };
    (joined.len() <= MAX_NAME).then(|| joined.into())
}
