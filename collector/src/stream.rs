//! Pipes, sockets and terminals: which may be written to, and how without blocking.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::fstat;

/// Whether a client may be at the other end, as under inetd: any socket but a Unix one without
/// a name. The journal's and a socket pair have none; an accepted one has its listener's.
pub fn is_connection(descriptor: BorrowedFd<'_>) -> bool {
    let is_socket = fstat(descriptor).is_ok_and(|it| it.st_mode & libc::S_IFMT == libc::S_IFSOCK);
    is_socket && !is_unnamed(descriptor, libc::getsockname)
}

pub(crate) fn is_socket_pair(descriptor: BorrowedFd<'_>) -> bool {
    is_unnamed(descriptor, libc::getpeername)
}

type AddressCall =
    unsafe extern "C" fn(libc::c_int, *mut libc::sockaddr, *mut libc::socklen_t) -> libc::c_int;

fn is_unnamed(socket: BorrowedFd<'_>, ask: AddressCall) -> bool {
    const FAMILY_ALONE: libc::socklen_t = size_of::<libc::sa_family_t>() as _;
    let (mut family, mut length) = (0 as libc::sa_family_t, FAMILY_ALONE);
    // SAFETY: the kernel writes at most `length` bytes, and then the address's whole length.
    let result = unsafe { ask(socket.as_raw_fd(), (&raw mut family).cast(), &mut length) };
    result == 0 && (i32::from(family), length) == (libc::AF_UNIX, FAMILY_ALONE)
}

pub(crate) fn is_open_for_writing(descriptor: BorrowedFd<'_>) -> bool {
    fcntl(descriptor, FcntlArg::F_GETFL)
        .is_ok_and(|flags| flags & libc::O_ACCMODE != libc::O_RDONLY)
}

/// How a file is written without waiting for its reader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Writing {
    Regular,
    Socket,
    NonBlocking,
    /// Another writer can still take the room between the poll and the write.
    AfterPoll,
}

impl Writing {
    /// A pipe or a terminal is opened anew, because `O_NONBLOCK` would reach all who share it.
    pub(crate) fn choose(file: File) -> (File, Writing) {
        match file.metadata().map(|found| found.file_type()) {
            Ok(kind) if kind.is_file() => (file, Writing::Regular),
            Ok(kind) if kind.is_socket() => (file, Writing::Socket),
            Ok(kind)
                if (kind.is_fifo() || file.is_terminal()) && is_open_for_writing(file.as_fd()) =>
            {
                File::options()
                    .write(true)
                    .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
                    .open(format!("/proc/self/fd/{}", file.as_raw_fd()))
                    .map_or((file, Writing::AfterPoll), |own| {
                        (own, Writing::NonBlocking)
                    })
            }
            _ => (file, Writing::AfterPoll),
        }
    }

    pub(crate) fn write(self, mut file: &File, lines: &[u8]) -> io::Result<usize> {
        match self {
            Writing::Regular => file.write(lines),
            Writing::Socket => {
                let (part, flags) = (atomic_part(lines), libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
                // SAFETY: the kernel only reads `part`.
                let sent = unsafe {
                    libc::send(file.as_raw_fd(), part.as_ptr().cast(), part.len(), flags)
                };
                Ok(Errno::result(sent)?.cast_unsigned())
            }
            Writing::AfterPoll if !await_room(file, PollTimeout::ZERO) => {
                Err(ErrorKind::WouldBlock.into())
            }
            Writing::NonBlocking | Writing::AfterPoll => file.write(atomic_part(lines)),
        }
    }
}

/// Also true after an error, which the write then names.
pub(crate) fn await_room(file: &File, timeout: impl Into<PollTimeout>) -> bool {
    poll(
        &mut [PollFd::new(file.as_fd(), PollFlags::POLLOUT)],
        timeout,
    ) != Ok(0)
}

/// As many whole lines as a pipe that has room takes without blocking or interleaving.
fn atomic_part(lines: &[u8]) -> &[u8] {
    let part = &lines[..lines.len().min(libc::PIPE_BUF)];
    (part.iter().rposition(|&byte| byte == b'\n')).map_or(part, |end| &part[..=end])
}
