//! The directories that a call's relative paths start from.
//!
//! They are asked for at each call, since any process may rename a directory at any time.

use libc::{AT_FDCWD, SYS_openat2, SYS_symlink, SYS_symlinkat};
use syscomb_events::signatures::{Kind, signature};
use syscomb_events::{Base, pieces};

use crate::state::Thread;
use crate::state::file::status_at;
use crate::sys::{Syscall, Text, call};

pub const PATH_SIZE: usize = libc::PATH_MAX as usize;

const UNIX: [u8; 2] = (libc::AF_UNIX as u16).to_le_bytes();

pub fn of<'a>(
    thread: &Thread,
    call: &Syscall,
    captured: &[u8],
    room: &'a mut [[u8; PATH_SIZE]; 2],
) -> [Option<Base<'a>>; 2] {
    let mut wanted = descriptors(call, captured);
    let first = wanted.next();
    let mut wanted = first
        .into_iter()
        .chain(wanted.filter(|&other| Some(other) != first));
    room.each_mut().map(|room| {
        let descriptor = wanted.next()?;
        let path = path_of(thread, descriptor, room).unwrap_or_default();
        Some(Base { descriptor, path })
    })
}

#[expect(non_upper_case_globals)]
fn descriptors(call: &Syscall, captured: &[u8]) -> impl Iterator<Item = i32> {
    let kinds = signature(call.number).map_or(&[][..], |signature| signature.args());
    let arguments = kinds.iter().zip(pieces(captured)).enumerate();
    arguments.filter_map(move |(index, (kind, piece))| {
        let is_relative = match (call.number.into(), kind, piece?.bytes) {
            // The link's text.
            (SYS_symlink | SYS_symlinkat, ..) if index == 0 => false,
            // Its directory can stand for the root.
            (SYS_openat2, Kind::Path, _) => true,
            (_, Kind::Path, path) => !path.starts_with(b"/"),
            (_, Kind::AddressIn, address) => (address.strip_prefix(&UNIX))
                .is_some_and(|path| !matches!(path, [] | [0 | b'/', ..])),
            _ => false,
        };
        let directory = index
            .checked_sub(1)
            .filter(|&before| kinds[before] == Kind::DirFd);
        is_relative.then(|| directory.map_or(AT_FDCWD, |before| call.args[before] as i32))
    })
}

fn path_of<'a>(
    thread: &Thread,
    descriptor: i32,
    room: &'a mut [u8; PATH_SIZE],
) -> Option<&'a [u8]> {
    let length = if descriptor == AT_FDCWD {
        // SAFETY: the kernel writes within `room`.
        unsafe { thread.syscall(call!(SYS_getcwd, room.as_mut_ptr(), PATH_SIZE)) }
            .ok()?
            .checked_sub(1)?
    } else {
        let link = Text::<64>::new(format_args!("/proc/thread-self/fd/{descriptor}"));
        let read = call!(
            SYS_readlink,
            link.bytes().as_ptr(),
            room.as_mut_ptr(),
            PATH_SIZE - 1
        );
        // SAFETY: as above.
        let length = unsafe { thread.syscall(read) }.ok()?;
        // The link also has a text for what is deleted, or lies outside the root.
        let identity = |directory, path: *const u8, flags| {
            let status = status_at(thread, directory, path as u64, flags).ok()?;
            Some((status.st_dev, status.st_ino))
        };
        let open = identity(descriptor, c"".as_ptr().cast(), libc::AT_EMPTY_PATH)?;
        let named = identity(AT_FDCWD, room.as_ptr(), libc::AT_SYMLINK_NOFOLLOW)?;
        (open == named).then_some(length)?
    };
    room.get(..length as usize)
        .filter(|path| path.starts_with(b"/"))
}
