//! The syscalls that are audited, in each ABI, and where their arguments are.

use libc::*;

use crate::layout::*;

const NONE: Signature = Signature {
    event: EVENT_NONE,
    directories: [0; 2],
    paths: [0; 2],
    flags: 0,
    has_flags_in_memory: 0,
    is_optional: 0,
    fixed_flags: 0,
};

const _: () =
    assert!(REMOVES_DIRECTORY == AT_REMOVEDIR as u32 && MAKES_THREAD == CLONE_THREAD as u32);

impl Signature {
    const fn of(event: u8) -> Signature {
        Signature { event, ..NONE }
    }

    const fn path(mut self, directory: u8, path: u8) -> Signature {
        (self.directories[0], self.paths[0]) = (directory, path);
        self
    }

    /// A new name, or what a link leads to.
    const fn other(mut self, directory: u8, path: u8) -> Signature {
        (self.directories[1], self.paths[1]) = (directory, path);
        self
    }

    const fn flags(self, flags: u8) -> Signature {
        Signature { flags, ..self }
    }

    const fn flags_behind(mut self, pointer: u8) -> Signature {
        self.has_flags_in_memory = 1;
        self.flags(pointer)
    }

    const fn always(mut self, flags: c_int) -> Signature {
        self.fixed_flags = flags as u32;
        self
    }
}

const OPEN: Signature = Signature::of(EVENT_OPEN);
const DIRECTORY: Signature = Signature::of(EVENT_DIRECTORY);
const NODE: Signature = Signature::of(EVENT_NODE);
const SYMLINK: Signature = Signature::of(EVENT_SYMLINK);
const LINK: Signature = Signature::of(EVENT_LINK);
const RENAME: Signature = Signature::of(EVENT_RENAME);
const REMOVE: Signature = Signature::of(EVENT_REMOVE);
const EXECVE: Signature = Signature::of(EVENT_EXEC).path(0, 1);
const EXECVEAT: Signature = Signature::of(EVENT_EXEC).path(1, 2);
const BIND: Signature = Signature::of(EVENT_BIND);
const CONNECT: Signature = Signature::of(EVENT_CONNECT);
/// It connects if it is a Fast Open.
const SEND: Signature = Signature {
    is_optional: 1,
    ..CONNECT
};
const ACCEPT: Signature = Signature::of(EVENT_ACCEPT);
const SPAWN: Signature = Signature::of(EVENT_SPAWN);

/// Each call's number on x86-64, and on i386.
#[rustfmt::skip]
const CALLS: [(c_long, u32, Signature); 32] = [
    (SYS_open,                5, OPEN.path(0, 1).flags(2)),
    (SYS_creat,               8, OPEN.path(0, 1).always(O_CREAT | O_WRONLY | O_TRUNC)),
    (SYS_openat,            295, OPEN.path(1, 2).flags(3)),
    (SYS_openat2,           437, OPEN.path(1, 2).flags_behind(3)),
    (SYS_open_by_handle_at, 342, OPEN.flags(3)),
    (SYS_mkdir,              39, DIRECTORY.path(0, 1)),
    (SYS_mkdirat,           296, DIRECTORY.path(1, 2)),
    (SYS_mknod,              14, NODE.path(0, 1).flags(2)),
    (SYS_mknodat,           297, NODE.path(1, 2).flags(3)),
    (SYS_symlink,            83, SYMLINK.path(0, 2).other(0, 1)),
    (SYS_symlinkat,         304, SYMLINK.path(2, 3).other(0, 1)),
    (SYS_link,                9, LINK.path(0, 2).other(0, 1)),
    (SYS_linkat,            303, LINK.path(3, 4).other(1, 2)),
    (SYS_rename,             38, RENAME.path(0, 1).other(0, 2)),
    (SYS_renameat,          302, RENAME.path(1, 2).other(3, 4)),
    (SYS_renameat2,         353, RENAME.path(1, 2).other(3, 4).flags(5)),
    (SYS_unlink,             10, REMOVE.path(0, 1)),
    (SYS_rmdir,              40, REMOVE.path(0, 1).always(AT_REMOVEDIR)),
    (SYS_unlinkat,          301, REMOVE.path(1, 2).flags(3)),
    (SYS_execve,             11, EXECVE),
    (SYS_execveat,          358, EXECVEAT),
    (SYS_bind,              361, BIND),
    (SYS_connect,           362, CONNECT),
    (SYS_sendto,            369, SEND),
    (SYS_sendmsg,           370, SEND),
    (SYS_sendmmsg,          345, SEND),
    (SYS_accept4,           364, ACCEPT),
    (SYS_fork,                2, SPAWN),
    (SYS_vfork,             190, SPAWN),
    (SYS_clone,             120, SPAWN.flags(1)),
    (SYS_clone3,            435, SPAWN.flags_behind(1)),
    (SYS_io_uring_enter,    426, Signature::of(EVENT_IO_URING)),
];

/// i386 has no `accept`, and x32 has numbers of its own for exec and for sends.
const NOT_ON_I386: [(u32, Signature); 5] = [
    (518, SEND),
    (538, SEND),
    (SYS_accept as u32, ACCEPT),
    (520, EXECVE),
    (545, EXECVEAT),
];
const SOCKETCALLS: [(u32, Signature); 7] = [
    (2, BIND),
    (3, CONNECT),
    (5, ACCEPT),
    (11, SEND),
    (16, SEND),
    (18, ACCEPT),
    (20, SEND),
];

/// The rows that are not empty.
pub fn table_of_calls() -> impl Iterator<Item = (u32, Signature)> {
    let in_both =
        CALLS.map(|(native, i386, call)| [(native as u32, call), (ROWS_OF_ABI + i386, call)]);
    let socketcalls = SOCKETCALLS.map(|(number, call)| (2 * ROWS_OF_ABI + number, call));
    (in_both.into_iter().flatten())
        .chain(NOT_ON_I386)
        .chain(socketcalls)
}
