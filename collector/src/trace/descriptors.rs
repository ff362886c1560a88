//! What each descriptor stands for, worked out from the calls alone: by the time
//! a call is read, `/proc` would show something else, or nothing.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use syscomb_events::signatures::Kind;

use super::address::Address;
use super::{Call, syscall_name};

/// All names are forgotten rather than let them take more memory than this.
const BUDGET: usize = 32 << 20;
const ENTRY_COST: usize = 64;
const TABLE_COST: usize = 1024;
const MAX_NAME: usize = 8192;

#[derive(Clone)]
struct Descriptor {
    name: Arc<[u8]>,
    closes_on_exec: bool,
}

/// One process's descriptors, with its working directory as `AT_FDCWD`.
#[derive(Clone, Default)]
pub(super) struct Table {
    open: BTreeMap<i32, Descriptor>,
    birth: Birth,
}

/// Both sides report a fork, in either order, and only the first may copy the table.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Birth {
    #[default]
    Unreported,
    ToldByParent,
    ToldByChild,
    Settled,
}

impl Table {
    pub(super) fn name(&self, fd: i32) -> Option<&[u8]> {
        self.open.get(&fd).map(|descriptor| &*descriptor.name)
    }

    fn cost(&self) -> usize {
        TABLE_COST
            + self
                .open
                .values()
                .map(|descriptor| ENTRY_COST + descriptor.name.len())
                .sum::<usize>()
    }
}

/// The descriptors that one call made or renamed. One without a name is forgotten.
#[derive(Default)]
pub(super) struct Changes {
    entries: [Option<(i32, Option<Descriptor>)>; 2],
    /// Whether the call's result is the first of them.
    pub(super) is_result: bool,
}

impl Changes {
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

pub(super) struct Descriptors {
    /// For the first process to be heard from.
    inherited: Option<Table>,
    tables: BTreeMap<u32, Table>,
    cost_since_audit: usize,
}

impl Descriptors {
    /// The program starts with those of this process's descriptors that survive an exec.
    pub(super) fn inherited() -> Descriptors {
        let links = std::fs::read_dir("/proc/self/fd")
            .into_iter()
            .flatten()
            .flatten();
        let open = (links
            .filter_map(|link| Some((link.file_name().to_str()?.parse().ok()?, link.path()))))
        // SAFETY: reads a descriptor's flags, and fails if it has been closed.
        .filter(|&(fd, _)| unsafe { libc::fcntl(fd, libc::F_GETFD) } == 0)
        .chain([(libc::AT_FDCWD, PathBuf::from("/proc/self/cwd"))])
        .filter_map(|(fd, link)| {
            let name = link.read_link().ok()?.into_os_string().into_vec().into();
            Some((
                fd,
                Descriptor {
                    name,
                    closes_on_exec: false,
                },
            ))
        })
        .collect();
        Descriptors {
            inherited: Some(Table {
                open,
                birth: Birth::Settled,
            }),
            tables: BTreeMap::new(),
            cost_since_audit: 0,
        }
    }

    pub(super) fn of(&self, pid: u32) -> Option<&Table> {
        self.tables.get(&pid).or(self.inherited.as_ref())
    }

    pub(super) fn changes(&self, call: &Call<'_>) -> Changes {
        let connecting =
            i64::from(call.number) == libc::SYS_connect && call.errno() == Some(libc::EINPROGRESS);
        let Some(result) = call.result().filter(|&result| result >= 0 || connecting) else {
            return Changes::default();
        };
        let table = self.of(call.task.pid);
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
            entries: [entry(result as i32, name, closes_on_exec(call)), None],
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
                    closes_on_exec(call),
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

    pub(super) fn apply(&mut self, call: &Call<'_>, changes: Changes) {
        let pid = call.task.pid;
        self.adopt(pid);
        for (fd, descriptor) in changes.entries.into_iter().flatten() {
            self.spend(
                TABLE_COST
                    + descriptor
                        .as_ref()
                        .map_or(0, |descriptor| descriptor.name.len()),
            );
            let open = &mut self.tables.entry(pid).or_default().open;
            match descriptor {
                Some(descriptor) => open.insert(fd, descriptor),
                None => open.remove(&fd),
            };
        }
        match (i64::from(call.number), call.result()) {
            (libc::SYS_exit_group, _) => drop(self.tables.remove(&pid)),
            (libc::SYS_wait4, Some(child @ 1..))
                if call.memory(1).is_none_or(|[status]| status & 0x7f != 0x7f) =>
            {
                self.tables.remove(&(child as u32));
            }
            (
                libc::SYS_fork | libc::SYS_vfork | libc::SYS_clone | libc::SYS_clone3,
                Some(child @ 1..),
            ) if !makes_thread(call) => {
                self.fork(pid, child as u32, Birth::ToldByParent, Birth::ToldByChild);
            }
            (_, Some(0)) => {
                if let Some(table) = self.tables.get_mut(&pid) {
                    close_or_mark(&mut table.open, call);
                }
            }
            _ => {}
        }
    }

    pub(super) fn child_started(&mut self, parent: u32, child: u32) {
        self.adopt(parent);
        self.fork(parent, child, Birth::ToldByChild, Birth::ToldByParent);
    }

    fn adopt(&mut self, pid: u32) {
        if let Some(table) = self.inherited.take() {
            self.tables.insert(pid, table);
        }
    }

    fn fork(&mut self, parent: u32, child: u32, this_side: Birth, other_side: Birth) {
        if let Some(table) = self
            .tables
            .get_mut(&child)
            .filter(|table| table.birth == other_side)
        {
            table.birth = Birth::Settled;
            return;
        }
        let mut table = Table {
            birth: this_side,
            ..self.of(parent).cloned().unwrap_or_default()
        };
        if let Some(mut own) = self
            .tables
            .remove(&child)
            .filter(|table| table.birth == Birth::Unreported)
        {
            table.open.append(&mut own.open);
        }
        self.spend(table.cost());
        self.tables.insert(child, table);
    }

    fn spend(&mut self, cost: usize) {
        self.cost_since_audit += cost;
        if self.cost_since_audit > BUDGET / 2 {
            self.cost_since_audit = 0;
            if self.tables.values().map(Table::cost).sum::<usize>() > BUDGET {
                self.tables.clear();
            }
        }
    }
}

/// For a call that returned 0.
fn close_or_mark(open: &mut BTreeMap<i32, Descriptor>, call: &Call<'_>) {
    let [first, second, third, ..] = call.args.map(|arg| arg as u32);
    let in_range = |fd: i32| fd >= 0 && (first..=second).contains(&(fd as u32));
    let closes_on_exec = match i64::from(call.number) {
        libc::SYS_close => return drop(open.remove(&(first as i32))),
        libc::SYS_execve | libc::SYS_execveat => {
            return open.retain(|_, descriptor| !descriptor.closes_on_exec);
        }
        libc::SYS_close_range => {
            return open.retain(|&fd, descriptor| {
                descriptor.closes_on_exec |= in_range(fd);
                !in_range(fd) || third & libc::CLOSE_RANGE_CLOEXEC != 0
            });
        }
        libc::SYS_fcntl if second as i32 == libc::F_SETFD => third as i32 & libc::FD_CLOEXEC != 0,
        libc::SYS_ioctl if u64::from(second) == libc::FIOCLEX => true,
        libc::SYS_ioctl if u64::from(second) == libc::FIONCLEX => false,
        _ => return,
    };
    if let Some(descriptor) = open.get_mut(&(first as i32)) {
        descriptor.closes_on_exec = closes_on_exec;
    }
}

fn closes_on_exec(call: &Call<'_>) -> bool {
    if i64::from(call.number) == libc::SYS_fcntl {
        return call.args[1] as i32 == libc::F_DUPFD_CLOEXEC;
    }
    call.signature()
        .args()
        .iter()
        .enumerate()
        .any(|(index, kind)| {
            let flags = match kind {
                Kind::OpenFlags | Kind::FdFlags | Kind::SocketFlags | Kind::SocketType => {
                    call.args[index] as i32
                }
                Kind::OpenHow => call.memory(index).map_or(0, i32::from_le_bytes),
                _ => 0,
            };
            flags & libc::O_CLOEXEC != 0
        })
}

fn makes_thread(call: &Call<'_>) -> bool {
    let flags = match i64::from(call.number) {
        libc::SYS_clone => call.args[0] as i32,
        libc::SYS_clone3 => call.memory(0).map_or(0, i32::from_le_bytes),
        _ => 0,
    };
    flags & libc::CLONE_THREAD != 0
}

/// The path in argument `index`, joined to `directory` if that has a name.
fn full_path(
    table: Option<&Table>,
    directory: i32,
    call: &Call<'_>,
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
