//! Messages for which there is no collector. None goes to a client, or waits long for a reader.

use core::fmt;
use core::mem::MaybeUninit;

use libc::STDERR_FILENO;

use crate::sys::{Errno, Syscall, Text, call};

const PATIENCE_MILLISECONDS: u64 = 500;
const SYSLOG: &[u8] = b"/dev/log";
/// Facility "daemon", severity "warning".
const SYSLOG_PRIORITY: &str = "<28>";

/// Makes only the calls that it `may`.
pub fn say(text: fmt::Arguments, may: impl Fn(&Syscall) -> bool) {
    // SAFETY: each call below points only to locals of the sizes that it takes.
    let make = |call: Syscall| may(&call).then(|| unsafe { call.make() });
    let make = |call| make(call).unwrap_or(Err(Errno(libc::EPERM)));
    let message = Text::<2048>::new(format_args!("{SYSLOG_PRIORITY}syscomb: {text}\n"));
    let line = &message.bytes()[SYSLOG_PRIORITY.len()..];
    if is_usable(make) {
        let _ = make(call!(SYS_write, STDERR_FILENO, line.as_ptr(), line.len()));
    } else {
        send_to_syslog(message.bytes(), make);
    }
}

fn is_usable(make: impl Fn(Syscall) -> Result<u64, Errno>) -> bool {
    let mut status = MaybeUninit::<libc::stat>::zeroed();
    let (into, empty, flags) = (status.as_mut_ptr(), c"".as_ptr(), libc::AT_EMPTY_PATH);
    // A state that can load a program has one of the two.
    let asked = make(call!(SYS_newfstatat, STDERR_FILENO, empty, into, flags))
        .or_else(|_| make(call!(SYS_fstat, STDERR_FILENO, into)));
    // SAFETY: zeros are a valid `stat` too.
    match asked.map(|_| unsafe { status.assume_init() }.st_mode & libc::S_IFMT) {
        Ok(libc::S_IFREG) => true,
        Ok(libc::S_IFSOCK) => is_unnamed_unix_socket(&make) && has_room(&make),
        Ok(_) => has_room(&make),
        Err(_) => false,
    }
}

/// As the journal's is. An accepted one has its listener's name.
fn is_unnamed_unix_socket(make: impl Fn(Syscall) -> Result<u64, Errno>) -> bool {
    const FAMILY_ALONE: libc::socklen_t = size_of::<libc::sa_family_t>() as _;
    let (mut family, mut length) = (0 as libc::sa_family_t, FAMILY_ALONE);
    let ask = call!(
        SYS_getsockname,
        STDERR_FILENO,
        &raw mut family,
        &raw mut length
    );
    make(ask).is_ok() && (i32::from(family), length) == (libc::AF_UNIX, FAMILY_ALONE)
}

/// Also true if the state may not ask.
fn has_room(make: impl Fn(Syscall) -> Result<u64, Errno>) -> bool {
    let mut wanted = libc::pollfd {
        fd: STDERR_FILENO,
        events: libc::POLLOUT,
        revents: 0,
    };
    make(call!(SYS_poll, &raw mut wanted, 1, PATIENCE_MILLISECONDS)) != Ok(0)
}

fn send_to_syslog(message: &[u8], make: impl Fn(Syscall) -> Result<u64, Errno>) {
    let mut address = libc::sockaddr_un {
        sun_family: libc::AF_UNIX as _,
        sun_path: [0; _],
    };
    for (to, &from) in address.sun_path.iter_mut().zip(SYSLOG) {
        *to = from.cast_signed();
    }
    let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    if let Ok(socket) = make(call!(SYS_socket, libc::AF_UNIX, kind)) {
        let (start, length, size) = (message.as_ptr(), message.len(), size_of_val(&address));
        let _ = make(call!(
            SYS_sendto,
            socket,
            start,
            length,
            0,
            &raw const address,
            size
        ));
        let _ = make(call!(SYS_close, socket));
    }
}
