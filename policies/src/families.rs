//! From one call that was seen to the entries that allow its job: the same class of arguments,
//! in every call that another libc or kernel uses for it. `@baseline` has the harmless families.

use ::syscalls::Sysno::{self, *};
use syscomb_config::classes::*;

use crate::{Condition, Entry, Group};

const FAMILIES: &[&[Sysno]] = &[
    &[accept, accept4],
    &[chmod, fchmodat, fchmodat2],
    &[chown, lchown, fchownat],
    &[execve, execveat],
    &[getxattr, lgetxattr, fgetxattr],
    &[inotify_init, inotify_init1],
    &[inotify_add_watch, inotify_rm_watch],
    &[io_getevents, io_pgetevents],
    &[link, linkat],
    &[listxattr, llistxattr, flistxattr],
    &[mkdir, mkdirat],
    &[mknod, mknodat],
    &[rename, renameat, renameat2],
    &[semop, semtimedop],
    &[setgid, setregid, setresgid],
    &[setuid, setreuid, setresuid],
    &[symlink, symlinkat],
    &[unlink, unlinkat, rmdir],
    &[utime, utimes, futimesat, utimensat],
];

/// What allows this call and its siblings, beside `@baseline`.
pub fn entries(number: u32, args: &[u64; 6]) -> Vec<Entry> {
    let Some(call) = Sysno::new(number as usize) else {
        return Vec::new();
    };
    let class = class_of(number, args);
    let mut entries = match call {
        mmap | mprotect | pkey_mprotect if class[2] != 0 => {
            Vec::from([mmap, mprotect, pkey_mprotect].map(|call| of_class(call, class)))
        }
        open => opens(class[1]),
        openat => opens(class[2]),
        creat => opens(libc::O_WRONLY as u64 | O_CREAT | O_TRUNC),
        socket => sockets(class),
        fork | vfork => processes(),
        clone if class[0] == 0 => processes(),
        // Its flags are unknown.
        clone3 => [plain(&[clone3]), processes()].concat(),
        _ if class_bits(number) != [0; 6] => vec![of_class(call, class)],
        _ => plain(
            FAMILIES
                .iter()
                .find(|family| family.contains(&call))
                .unwrap_or(&&[call][..]),
        ),
    };
    entries.extend(
        [execve, execveat]
            .contains(&call)
            .then_some(Entry::Group(Group::Exec)),
    );
    entries
}

/// Whether `entry` has conditions, all on the class of its call. Others are someone's own decision.
pub(crate) fn is_class(entry: &Entry) -> bool {
    let Entry::Conditional { number, conditions } = entry else {
        return false;
    };
    let bits = class_bits(*number);
    (conditions.iter()).all(|it| it.compared_bits() & !bits[usize::from(it.index)] == 0)
}

fn plain(calls: &[Sysno]) -> Vec<Entry> {
    Vec::from_iter(calls.iter().map(|&call| Entry::Call(call as u32)))
}

fn of_class(call: Sysno, class: [u64; 6]) -> Entry {
    let tested = (0..).zip(class_bits(call as u32)).zip(class);
    let tested = tested.filter(|&((_, mask), _)| mask != 0);
    Entry::Conditional {
        number: call as u32,
        conditions: Vec::from_iter(
            tested.map(|((index, mask), value)| Condition::masked(index, mask, value)),
        ),
    }
}

fn processes() -> Vec<Entry> {
    [plain(&[fork, vfork]), vec![of_class(clone, [0; 6])]].concat()
}

/// Each flag that was seen may also be left out, and to open for both is to open for either.
fn opens(flags: u64) -> Vec<Entry> {
    let (mode, changes) = (flags & O_ACCMODE, flags & !O_ACCMODE);
    let mask = match mode as i32 {
        libc::O_RDONLY | libc::O_WRONLY => OPEN_CLASS & !changes,
        _ => OPEN_CLASS & !changes & !O_ACCMODE,
    };
    let entry = |(call, index): (Sysno, u8)| Entry::Conditional {
        number: call as u32,
        conditions: vec![Condition::masked(index, mask, mode & mask)],
    };
    let mut entries = Vec::from([(open, 1), (openat, 2)].map(entry));
    if mode != 0 && mask & (O_CREAT | O_TRUNC) == 0 {
        entries.push(Entry::Call(creat as u32));
    }
    entries
}

/// A name may resolve to either version of IP, and protocol 0 is the type's usual one.
fn sockets(class: [u64; 6]) -> Vec<Entry> {
    let [family, kind, protocol, ..] = class.map(|bits| bits as i32);
    let usual = match kind {
        libc::SOCK_STREAM => libc::IPPROTO_TCP,
        libc::SOCK_DGRAM => libc::IPPROTO_UDP,
        _ => return vec![of_class(socket, class)],
    };
    if ![libc::AF_INET, libc::AF_INET6].contains(&family) {
        return vec![of_class(socket, class)];
    }
    let protocols = if [0, usual].contains(&protocol) {
        vec![0, usual]
    } else {
        vec![protocol]
    };
    let entry = |family, protocol| {
        of_class(
            socket,
            [family, kind, protocol, 0, 0, 0].map(|it| u64::from(it as u32)),
        )
    };
    let both = |protocol| [libc::AF_INET, libc::AF_INET6].map(|family| entry(family, protocol));
    Vec::from_iter(protocols.into_iter().flat_map(both))
}
