//! Which files and ports a call would need a rule for, as Landlock sees it. A call that the kernel
//! would fail in any case needs none.

use libc::*;
use syscomb_config::classes;
use syscomb_config::resources::{Access, folder_of, is_within};
use syscomb_events::{Manner, Use};

use super::paths::{self, Path};
use super::sockets::Socket;
use crate::state::{Thread, own_executable};
use crate::sys::{Errno, Syscall, memory};

const PATH_LIMIT: usize = PATH_MAX as usize;
/// What these lead to differs from run to run, so they keep their names.
const STREAMS: [&[u8]; 3] = [b"/dev/stdin", b"/dev/stdout", b"/dev/stderr"];

#[rustfmt::skip]
const CALLS: [c_long; 23] = [
    SYS_open, SYS_openat, SYS_openat2, SYS_creat, SYS_truncate, SYS_execve, SYS_execveat, SYS_unlink,
    SYS_unlinkat, SYS_rmdir, SYS_mkdir, SYS_mkdirat, SYS_mknod, SYS_mknodat, SYS_symlink, SYS_symlinkat,
    SYS_link, SYS_linkat, SYS_rename, SYS_renameat, SYS_renameat2, SYS_bind, SYS_connect,
];

/// A file as a call names it.
struct Named {
    directory: i32,
    text: Path,
    path: Path,
    /// The type's bits of its mode. `None` if it is not there.
    kind: Option<u32>,
}

struct Finder<'a> {
    thread: &'a Thread,
    visit: &'a mut dyn FnMut(Use<'_>),
}

pub fn may_have_any(number: u32) -> bool {
    CALLS.contains(&number.into())
}

#[expect(non_upper_case_globals)]
#[inline(never)]
pub fn each(thread: &Thread, call: &Syscall, visit: &mut dyn FnMut(Use<'_>)) {
    const HERE: u64 = AT_FDCWD as u64;
    let ([a, b, c, d, e, _], mut finder) = (call.args, Finder { thread, visit });
    match call.number.into() {
        SYS_open => finder.open(HERE, a, b as i32),
        SYS_openat => finder.open(a, b, c as i32),
        SYS_openat2 => memory::read::<u64>(c)
            .ok()
            .and_then(|flags| finder.open(a, b, flags as i32)),
        SYS_creat => finder.open(HERE, a, O_CREAT | O_WRONLY),
        SYS_truncate => finder.open(HERE, a, O_WRONLY),
        SYS_execve => finder.execute(HERE, a, 0),
        SYS_execveat => finder.execute(a, b, e as i32),
        SYS_unlink | SYS_rmdir => finder.remove(HERE, a),
        SYS_unlinkat => finder.remove(a, b),
        SYS_mkdir => finder.make(HERE, a, true),
        SYS_mkdirat => finder.make(a, b, true),
        SYS_mknod => finder.make(HERE, a, false),
        SYS_mknodat => finder.make(a, b, false),
        SYS_symlink => finder.make(HERE, b, false),
        SYS_symlinkat => finder.make(b, c, false),
        SYS_link | SYS_rename => {
            finder.give_name([HERE, a, HERE, b], call.number == SYS_rename as u32)
        }
        SYS_linkat | SYS_renameat | SYS_renameat2 => {
            finder.give_name([a, b, c, d], call.number != SYS_linkat as u32)
        }
        SYS_bind => finder.address(Access::Bind, a, b, c),
        SYS_connect => finder.address(Access::Connect, a, b, c),
        _ => None,
    };
}

/// For a file that the kernel or the dynamic loader has opened to start this program.
pub fn of_loaded(thread: &Thread, access: Access, path: &[u8], visit: &mut dyn FnMut(Use<'_>)) {
    let mut finder = Finder { thread, visit };
    let named = finder
        .find(AT_FDCWD, path, 0)
        .filter(|it| it.kind.is_some());
    named.inspect(|named| finder.need(named, access, Manner::Plain));
}

impl Finder<'_> {
    fn read(&self, directory: u64, address: u64, flags: i32) -> Option<Named> {
        let link = own_executable::link_for(self.thread, directory as i32, address);
        let address = link
            .as_ref()
            .map_or(address, |it| it.bytes().as_ptr() as u64);
        let mut text = [0; PATH_LIMIT];
        self.find(
            directory as i32,
            memory::read_string(address, &mut text).ok()?,
            flags,
        )
    }

    /// `flags` are those of `fstatat`.
    fn find(&self, directory: i32, text: &[u8], flags: i32) -> Option<Named> {
        let (thread, text) = (self.thread, Path::of(text));
        let kind = match paths::status(thread, directory, text.address(), flags) {
            Ok(status) => Some(status.st_mode & S_IFMT),
            Err(Errno(ENOENT)) if !text.bytes().is_empty() => None,
            // The program's own filter forbids asking.
            Err(Errno(EPERM)) => Some(S_IFREG),
            Err(_) => return None,
        };
        let follows = flags & AT_SYMLINK_NOFOLLOW == 0;
        let resolved = (!STREAMS.contains(&text.bytes()))
            .then(|| Path::resolve(thread, directory, text.bytes(), follows));
        let path = resolved.flatten().unwrap_or_else(|| text.clone());
        // A link in `/proc` may lead to a pipe or to memory, which Landlock never refuses.
        let is_in_no_folder = is_within(path.bytes(), "/proc/self/fd") && kind != Some(S_IFDIR)
            || path.bytes().starts_with(b"/memfd:");
        (!is_in_no_folder).then_some(Named {
            directory,
            text,
            path,
            kind,
        })
    }

    fn need(&mut self, named: &Named, access: Access, manner: Manner) {
        let mode = match access {
            Access::Write => W_OK,
            Access::Execute => X_OK,
            _ => R_OK,
        };
        if !paths::is_forbidden(self.thread, named.directory, named.text.address(), mode) {
            (self.visit)(Use {
                manner,
                ..Use::of_path(access, named.path.bytes())
            });
        }
    }

    /// `model` says what is needed of the folder that holds `named`.
    fn need_folder(&mut self, named: &Named, model: Use<'_>) {
        let folder = Path::of(folder_of(named.path.bytes()));
        let is_missing = matches!(
            paths::status(self.thread, AT_FDCWD, folder.address(), 0),
            Err(Errno(ENOENT))
        );
        let is_placed = !folder.bytes().is_empty();
        if !(is_placed && is_missing
            || paths::is_forbidden(self.thread, AT_FDCWD, folder.address(), W_OK))
        {
            (self.visit)(Use {
                path: named.path.bytes(),
                changes_folder: true,
                ..model
            });
        }
    }

    fn change_name(&mut self, named: &Named) {
        self.need_folder(named, Use::of_path(Access::Write, &[]));
    }

    fn open(&mut self, directory: u64, address: u64, flags: i32) -> Option<()> {
        let has = |wanted| flags & wanted == wanted;
        if has(O_PATH) {
            return None;
        }
        let stays = has(O_NOFOLLOW) || has(O_CREAT | O_EXCL);
        let mut named = self.read(
            directory,
            address,
            if stays { AT_SYMLINK_NOFOLLOW } else { 0 },
        )?;
        let is_unnamed = has(classes::O_TMPFILE as i32) && named.kind == Some(S_IFDIR);
        if is_unnamed {
            named.path.push(b"(unnamed)")?;
        }
        let manner = if has(O_APPEND) {
            Manner::Appends
        } else {
            Manner::Plain
        };
        let mode = flags & O_ACCMODE;
        let writes = mode == O_WRONLY || mode == O_RDWR;
        let reads = mode == O_RDONLY || mode == O_RDWR;
        let accesses = |writes: bool| {
            [
                writes.then_some(Access::Write),
                reads.then_some(Access::Read),
            ]
            .into_iter()
            .flatten()
        };
        match named.kind.filter(|_| !is_unnamed) {
            None if is_unnamed || has(O_CREAT) => accesses(true).for_each(|access| {
                self.need_folder(
                    &named,
                    Use {
                        manner,
                        ..Use::of_path(access, &[])
                    },
                )
            }),
            Some(S_IFDIR) if !writes => self.need(&named, Access::List, manner),
            None | Some(S_IFDIR | S_IFLNK | S_IFSOCK) => {}
            Some(_) if has(O_DIRECTORY) => {}
            Some(kind) => accesses(writes || has(O_TRUNC) && kind == S_IFREG)
                .for_each(|access| self.need(&named, access, manner)),
        }
        Some(())
    }

    fn execute(&mut self, directory: u64, address: u64, flags: i32) -> Option<()> {
        let named = self.read(
            directory,
            address,
            flags & (AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW),
        )?;
        (named.kind? == S_IFREG).then(|| {
            [Access::Execute, Access::Read]
                .into_iter()
                .for_each(|it| self.need(&named, it, Manner::Plain))
        })
    }

    fn remove(&mut self, directory: u64, address: u64) -> Option<()> {
        let named = self.read(directory, address, AT_SYMLINK_NOFOLLOW)?;
        named.kind.map(|_| self.change_name(&named))
    }

    fn make(&mut self, directory: u64, address: u64, is_folder: bool) -> Option<()> {
        let named = self.read(directory, address, AT_SYMLINK_NOFOLLOW)?;
        if named.kind.is_none() {
            self.change_name(&named);
        }
        is_folder.then(|| {
            (self.visit)(Use {
                manner: Manner::EnsuresFolder,
                ..Use::of_path(Access::Write, named.path.bytes())
            })
        })
    }

    /// A rename or a hard link.
    fn give_name(
        &mut self,
        [from_directory, from, to_directory, to]: [u64; 4],
        removes: bool,
    ) -> Option<()> {
        let to = self.read(to_directory, to, AT_SYMLINK_NOFOLLOW)?;
        self.change_name(&to);
        let from = self
            .read(from_directory, from, AT_SYMLINK_NOFOLLOW)
            .filter(|it| it.kind.is_some())?;
        let destination = folder_of(to.path.bytes());
        let moves = destination != folder_of(from.path.bytes());
        if removes || moves {
            self.change_name(&from);
        }
        moves.then(|| {
            self.need_folder(
                &from,
                Use {
                    destination,
                    ..Use::of_path(Access::Read, &[])
                },
            )
        })
    }

    fn address(
        &mut self,
        access: Access,
        descriptor: u64,
        address: u64,
        length: u64,
    ) -> Option<()> {
        let mut bytes = [0; size_of::<sockaddr_un>()];
        let length = (length as u32 as usize).min(bytes.len());
        let length = memory::read_some(address, &mut bytes[..length]);
        let (family, rest) = bytes[..length].split_first_chunk()?;
        match i32::from(u16::from_ne_bytes(*family)) {
            AF_UNIX if access == Access::Bind => {
                let text = rest.split(|&byte| byte == 0).next()?;
                let named = self.find(AT_FDCWD, text, AT_SYMLINK_NOFOLLOW)?;
                named.kind.is_none().then(|| self.change_name(&named))
            }
            AF_INET | AF_INET6 => {
                // If the program's own filter forbids asking, it counts as TCP.
                let is_tcp = match Socket::at(self.thread, descriptor)
                    .and_then(|it| it.option(SO_PROTOCOL))
                {
                    Ok(protocol) => protocol as i32 == IPPROTO_TCP,
                    Err(errno) => errno == Errno(EPERM),
                };
                let port = u16::from_be_bytes(*rest.first_chunk()?);
                is_tcp.then(|| (self.visit)(Use::of_port(access, port)))
            }
            _ => None,
        }
    }
}
