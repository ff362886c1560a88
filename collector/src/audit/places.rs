//! Absolute paths, from the names and descriptors that a program gives.
//!
//! A descriptor's name is an absolute path, or the address that its socket is bound to.

use std::borrow::Cow;
use std::sync::Arc;

use syscomb_events::{FileName, Naming};

use crate::calls::Call;
use crate::descriptors::{Descriptor, Descriptors};

/// Entries beside a process's descriptors: where its root is, if it has changed that.
const ROOT: i32 = libc::AT_FDCWD - 1;
/// Present once its threads may differ in their directory or descriptors, or share them with
/// another process.
const ENTANGLED: i32 = libc::AT_FDCWD - 2;
const SEPARABLE: i32 = libc::CLONE_FS | libc::CLONE_FILES;

/// A longer base is forgotten.
const MAX_NAME: usize = 4 * libc::PATH_MAX as usize;

#[derive(Default)]
pub(super) struct Place {
    pub(super) path: Vec<u8>,
    pub(super) is_absolute: bool,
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

    pub(super) fn as_base(&self) -> Option<Arc<[u8]>> {
        (self.is_absolute && self.path.len() <= MAX_NAME).then(|| self.path[..].into())
    }
}

pub(super) struct Places {
    pub(super) descriptors: Descriptors,
    /// Whether a lost event may lie among those still to be read.
    is_lost: bool,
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
            self.descriptors.forget(|fd| fd != ROOT && fd != ENTANGLED);
        }
    }

    fn name(&self, pid: u32, fd: i32) -> Option<&Arc<[u8]>> {
        let open = &self.descriptors.of(pid)?.open;
        let is_sure = !self.is_lost && !open.contains_key(&ENTANGLED);
        let is_descriptor = fd >= 0 || fd == libc::AT_FDCWD;
        open.get(&fd)
            .filter(|_| is_sure && is_descriptor)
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

    /// An empty `path` stands for `directory` itself. Only the kernel knows where `..` leads, so
    /// that stays.
    pub(super) fn locate(&self, pid: u32, directory: i32, path: &[u8]) -> Place {
        let base = match path.starts_with(b"/") {
            true => {
                (self.descriptors.of(pid).and_then(|table| table.name(ROOT))).or(Some(&b"/"[..]))
            }
            false => self.name(pid, directory).map(|name| &name[..]),
        };
        let Some(base) = base.filter(|base| base.starts_with(b"/")) else {
            return Place {
                path: path.to_vec(),
                ..Place::default()
            };
        };
        let mut whole = Vec::with_capacity(base.len() + path.len() + 1);
        whole.extend_from_slice(base.strip_suffix(b"/").unwrap_or(base));
        for part in parts(path) {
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
    pub(super) fn argument(&self, call: &Call<'_>, index: usize, is_at: bool) -> Place {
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
                Place {
                    truncated: piece.truncated,
                    ..self.locate(call.task.pid, directory, &path)
                }
            }
            _ => Place::default(),
        }
    }

    /// Gives a name to the descriptor that `call` returned, if it did.
    pub(super) fn name_result(&mut self, call: &Call<'_>, name: Option<Arc<[u8]>>) {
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

    /// Whoever is in or beneath a renamed directory moves with it.
    pub(super) fn rename(&mut self, from: &Place, to: &Place, exchanged: bool) {
        for name in self.descriptors.names_mut() {
            let back = || moved(name, to, from).filter(|_| exchanged);
            if let Some(new) = moved(name, from, to).or_else(back) {
                *name = new.into();
            }
        }
    }

    /// Follows the calls that are no deeds, and those that begin and end processes.
    pub(super) fn follow(&mut self, call: &Call<'_>) {
        self.descriptors.follow(call);
        let Some(result @ 0..) = call.result() else {
            return;
        };
        let (pid, [first, second, ..]) = (call.task.pid, call.args.map(|arg| arg as i32));
        let copy = |places: &Places| places.name(pid, first).cloned();
        let mark = || Some(Arc::default());
        match i64::from(call.number) {
            libc::SYS_chdir => {
                self.set(
                    pid,
                    libc::AT_FDCWD,
                    self.argument(call, 0, false).as_base(),
                    false,
                );
            }
            libc::SYS_fchdir => self.set(pid, libc::AT_FDCWD, copy(self), false),
            libc::SYS_chroot => {
                let root = self.argument(call, 0, false).as_base();
                self.set(pid, ROOT, root.or_else(mark), false);
            }
            libc::SYS_dup2 if first == second => {}
            libc::SYS_dup | libc::SYS_dup2 | libc::SYS_dup3 => self.name_result(call, copy(self)),
            libc::SYS_fcntl if matches!(second, libc::F_DUPFD | libc::F_DUPFD_CLOEXEC) => {
                self.name_result(call, copy(self));
            }
            libc::SYS_memfd_create => {
                let name = call.pieces[0].map(|name| [b"/memfd:", name.bytes].concat().into());
                self.set(
                    pid,
                    result as i32,
                    name,
                    second as u32 & libc::MFD_CLOEXEC != 0,
                );
            }
            libc::SYS_unshare if first & SEPARABLE != 0 => self.set(pid, ENTANGLED, mark(), false),
            libc::SYS_close_range if call.args[2] as u32 & libc::CLOSE_RANGE_UNSHARE != 0 => {
                self.set(pid, ENTANGLED, mark(), false);
            }
            libc::SYS_clone | libc::SYS_clone3 => {
                let flags = call.clone_flags();
                let is_thread = flags & libc::CLONE_THREAD != 0;
                if flags & SEPARABLE != if is_thread { SEPARABLE } else { 0 } {
                    self.set(pid, ENTANGLED, mark(), false);
                    self.set(
                        if is_thread { pid } else { result as u32 },
                        ENTANGLED,
                        mark(),
                        false,
                    );
                }
            }
            _ => {}
        }
    }
}

fn parts(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    (path.split(|&byte| byte == b'/')).filter(|part| !matches!(part, [] | [b'.']))
}

fn climbs(path: &[u8]) -> bool {
    parts(path).any(|part| part == b"..")
}

/// What a rename makes of `name`, if anything. It is empty if that cannot be told.
fn moved(name: &[u8], from: &Place, to: &Place) -> Option<Vec<u8>> {
    if let Some(rest @ ([] | [b'/', ..])) = name.strip_prefix(&from.path[..])
        && from.is_absolute
    {
        let is_known = to.is_absolute && !climbs(rest) && to.path.len() + rest.len() <= MAX_NAME;
        let new = is_known.then(|| [&to.path, rest].concat());
        return Some(new.unwrap_or_default());
    }
    // The two may be different ways to one directory, whose last name is then in both.
    let last = parts(&from.path).next_back()?;
    let is_doubted = name.starts_with(b"/")
        && parts(name).any(|part| part == last)
        && (!from.is_absolute || climbs(&from.path) || climbs(name));
    is_doubted.then(Vec::new)
}
