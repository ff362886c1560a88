//! Absolute paths, and the addresses that descriptors are bound to.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use syscomb_events::{FileName, Naming};

use super::bases::{Bases, identity};
use crate::calls::TracedCall;
use crate::descriptors::{Descriptor, Descriptors};

/// Entries beside a process's descriptors. If it has changed its root: that directory's identity
/// and then its path, or nothing.
const ROOT: i32 = libc::AT_FDCWD - 1;
/// Present once its threads may differ in their descriptors, or share them with another process.
const UNRELIABLE: i32 = libc::AT_FDCWD - 2;

#[derive(Default)]
pub(super) struct Place {
    pub(super) path: Vec<u8>,
    is_absolute: bool,
    truncated: bool,
}

impl Place {
    pub(super) fn name(&self) -> FileName<'_> {
        FileName {
            path: &self.path,
            naming: if self.is_absolute {
                Naming::Named
            } else {
                Naming::Relative
            },
            truncated: self.truncated,
            inode: None,
        }
    }

    pub(super) fn into_absolute(self) -> Option<Vec<u8>> {
        (self.is_absolute && !self.truncated).then_some(self.path)
    }
}

pub(super) struct Places {
    pub(super) descriptors: Descriptors,
    /// Whether a lost event may lie among those still to be read.
    pub(super) is_lost: bool,
}

impl Places {
    pub(super) fn inherited() -> Places {
        Places {
            descriptors: Descriptors::inherited(),
            is_lost: false,
        }
    }

    pub(super) fn lose_track(&mut self) {
        self.is_lost = true;
    }

    pub(super) fn catch_up(&mut self) {
        if std::mem::take(&mut self.is_lost) {
            self.descriptors.forget(|fd| fd != ROOT && fd != UNRELIABLE);
        }
    }

    fn name(&self, pid: u32, fd: i32) -> Option<&Arc<[u8]>> {
        let open = &self.descriptors.of(pid)?.open;
        let is_sure = !self.is_lost && !open.contains_key(&UNRELIABLE);
        open.get(&fd)
            .filter(|_| is_sure && fd >= 0)
            .map(|descriptor| &descriptor.name)
    }

    /// What the socket `fd` is bound to, or nothing.
    pub(super) fn address(&self, pid: u32, fd: i32) -> &[u8] {
        let family = |name: &[u8]| {
            name.first_chunk()
                .map(|&family| u16::from_le_bytes(family).into())
        };
        (self.name(pid, fd).map(|name| &name[..]))
            .filter(|name| {
                matches!(
                    family(name),
                    Some(libc::AF_UNIX | libc::AF_INET | libc::AF_INET6)
                )
            })
            .unwrap_or_default()
    }

    /// `None` if it is not known, or has been moved since the `chroot`.
    fn root(&self, pid: u32) -> Option<&[u8]> {
        let Some(root) = self.descriptors.of(pid).and_then(|table| table.name(ROOT)) else {
            return Some(b"/");
        };
        let (known, path) = root.split_first_chunk()?;
        (identity_at(path)? == *known).then_some(path)
    }

    /// An empty `path` stands for `directory` itself. Only the kernel knows where `..` leads, so
    /// that stays.
    pub(super) fn locate(&self, pid: u32, bases: &Bases, directory: i32, path: &[u8]) -> Place {
        let base = match path.starts_with(b"/") {
            true => self.root(pid),
            false => (bases
                .iter()
                .find(|(descriptor, _)| *descriptor == directory))
            .map(|(_, base)| &base[..]),
        };
        let Some(base) = base else {
            return Place {
                path: path.to_vec(),
                ..Place::default()
            };
        };
        let mut whole = Vec::with_capacity(base.len() + path.len() + 1);
        whole.extend_from_slice(base.strip_suffix(b"/").unwrap_or(base));
        for part in (path.split(|&byte| byte == b'/')).filter(|part| !matches!(part, [] | [b'.'])) {
            whole.push(b'/');
            whole.extend_from_slice(part);
        }
        if whole.is_empty() {
            whole.push(b'/');
        }
        Place {
            path: whole,
            is_absolute: true,
            truncated: false,
        }
    }

    /// The path in argument `index`, from the directory in the one before it if the call `is_at`.
    pub(super) fn argument(
        &self,
        call: &TracedCall<'_>,
        bases: &Bases,
        index: usize,
        is_at: bool,
    ) -> Place {
        let directory = if is_at {
            call.args[index - 1] as i32
        } else {
            libc::AT_FDCWD
        };
        match call.pieces[index] {
            // Without `AT_EMPTY_PATH` an empty path names nothing.
            Some(piece) if !piece.bytes.is_empty() || call.errno() != Some(libc::ENOENT) => {
                let path: Cow<'_, [u8]> = match piece.bytes {
                    [b'/', ..] if call.resolves_in_root() => [b".", piece.bytes].concat().into(),
                    path => path.into(),
                };
                // There `..` stops at the directory, which no absolute path could say.
                let mut parts = path.split(|&byte| byte == b'/');
                let is_bounded = call.resolves_in_root() && parts.any(|part| part == b"..");
                let bases = if is_bounded { &Bases::new() } else { bases };
                Place {
                    truncated: piece.truncated,
                    ..self.locate(call.task.pid, bases, directory, &path)
                }
            }
            _ => Place::default(),
        }
    }

    /// Gives a name to the descriptor that `call` returned, if it did.
    fn name_result(&mut self, call: &TracedCall<'_>, name: Option<Arc<[u8]>>) {
        if let Some(fd @ 0..) = call.result() {
            self.set(call.task.pid, fd as i32, name, call.closes_on_exec());
        }
    }

    pub(super) fn set(&mut self, pid: u32, fd: i32, name: Option<Arc<[u8]>>, closes_on_exec: bool) {
        let descriptor = name.map(|name| Descriptor {
            name,
            closes_on_exec,
        });
        self.descriptors.set(pid, fd, descriptor);
    }

    /// Follows the calls that are no audit events, and those that begin and end processes.
    pub(super) fn follow(&mut self, call: &TracedCall<'_>, bases: &Bases) {
        self.descriptors.follow(call);
        let Some(result @ 0..) = call.result() else {
            return;
        };
        let (pid, [first, second, ..]) = (call.task.pid, call.args.map(|arg| arg as i32));
        let copy = |places: &Places| places.name(pid, first).cloned();
        let mark = || Some(Arc::default());
        match i64::from(call.number) {
            libc::SYS_chroot => {
                let path = self.argument(call, bases, 0, false).into_absolute();
                let root =
                    path.and_then(|path| Some([&identity_at(&path)?[..], &path].concat().into()));
                self.set(pid, ROOT, root.or_else(mark), false);
            }
            libc::SYS_dup2 if first == second => {}
            libc::SYS_dup | libc::SYS_dup2 | libc::SYS_dup3 => self.name_result(call, copy(self)),
            libc::SYS_fcntl if matches!(second, libc::F_DUPFD | libc::F_DUPFD_CLOEXEC) => {
                self.name_result(call, copy(self));
            }
            libc::SYS_unshare if first & libc::CLONE_FILES != 0 => {
                self.set(pid, UNRELIABLE, mark(), false)
            }
            libc::SYS_close_range if call.args[2] as u32 & libc::CLOSE_RANGE_UNSHARE != 0 => {
                self.set(pid, UNRELIABLE, mark(), false);
            }
            libc::SYS_clone | libc::SYS_clone3 => {
                let flags = call.clone_flags();
                let is_thread = flags & libc::CLONE_THREAD != 0;
                if flags & libc::CLONE_FILES != if is_thread { libc::CLONE_FILES } else { 0 } {
                    self.set(pid, UNRELIABLE, mark(), false);
                    self.set(
                        if is_thread { pid } else { result as u32 },
                        UNRELIABLE,
                        mark(),
                        false,
                    );
                }
            }
            _ => {}
        }
    }
}

fn identity_at(path: &[u8]) -> Option<[u8; 16]> {
    Some(identity(&fs::metadata(OsStr::from_bytes(path)).ok()?))
}
