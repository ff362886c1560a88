//! Numbers as the names of their constants.

use syscomb_constants::families::*;
use syscomb_events::signatures::Kind;

use crate::text::Append;

/// The kernel ignores the upper half of the register.
pub(super) fn write(family: &Family, value: u64, out: &mut Vec<u8>) {
    write_wide(family, value & u64::from(u32::MAX), out);
}

pub(super) fn write_wide(family: &Family, value: u64, out: &mut Vec<u8>) {
    let start = out.len();
    let separate = |out: &mut Vec<u8>| {
        if out.len() > start {
            out.push(b'|');
        }
    };
    let mut rest = value;
    if let Some(choice) = family
        .choices
        .iter()
        .find(|choice| choice.value == value & family.mask)
    {
        out.extend_from_slice(choice.bytes());
        rest &= !family.mask;
    }
    for flag in family.flags {
        if rest & flag.value == flag.value {
            separate(out);
            out.extend_from_slice(flag.bytes());
            rest &= !flag.value;
        }
    }
    if rest != 0 || out.len() == start {
        separate(out);
        if family.flags.is_empty() && rest < 0x100 {
            out.decimal(rest)
        } else {
            out.hex(rest)
        }
    }
}

/// The names for an argument of this kind, among these arguments.
pub(super) fn of(kind: Kind, args: &[u64; 6]) -> Option<&'static Family> {
    Some(match kind {
        Kind::AccessFlags => &ACCESS_FLAGS,
        Kind::AccessMode => &ACCESS_MODE,
        Kind::Advice => &ADVICE,
        Kind::ArchOption => &ARCH_OPTION,
        Kind::AtFlags => &AT_FLAGS,
        Kind::Clock => &CLOCK,
        Kind::CloneFlags => &CLONE_FLAGS,
        Kind::EpollOp => &EPOLL_OP,
        Kind::FcntlOp => &FCNTL_OP,
        Kind::FdFlags => &FD_FLAGS,
        Kind::FlockOp => &FLOCK_OP,
        Kind::FutexOp => &FUTEX_OP,
        Kind::IoctlOp => &IOCTL_OP,
        Kind::MapFlags => &MAP_FLAGS,
        Kind::MaskOp => &MASK_OP,
        Kind::MessageFlags => &MESSAGE_FLAGS,
        Kind::OpenFlags => &OPEN_FLAGS,
        Kind::PrctlOption => &PRCTL_OPTION,
        Kind::Protection => &PROTECTION,
        Kind::RandomFlags => &RANDOM_FLAGS,
        Kind::Resource => &RESOURCE,
        Kind::ShutdownHow => &SHUTDOWN_HOW,
        Kind::Signal => &SIGNAL,
        Kind::SocketFamily => &ADDRESS_FAMILY,
        Kind::SocketFlags => &SOCKET_FLAGS,
        Kind::SocketLevel => &SOCKET_LEVEL,
        Kind::SocketOption if args[1] as i32 == libc::SOL_SOCKET => &SOCKET_OPTION,
        Kind::SocketOption if args[1] as i32 == libc::IPPROTO_TCP => &TCP_OPTION,
        Kind::SocketType => &SOCKET_TYPE,
        Kind::WaitFlags => &WAIT_FLAGS,
        Kind::Whence => &WHENCE,
        _ => return None,
    })
}

/// `[SIGINT SIGTERM]`, or `~[SIGKILL]` for a set that holds most signals.
pub(super) fn signal_set(set: u64, out: &mut Vec<u8>) {
    let (opening, listed) = if set.count_ones() > 32 {
        ("~[", !set)
    } else {
        ("[", set)
    };
    out.put(opening);
    for (index, bit) in (0..64).filter(|bit| listed >> bit & 1 == 1).enumerate() {
        if index > 0 {
            out.push(b' ');
        }
        write(&SIGNAL, bit + 1, out);
    }
    out.push(b']');
}

pub(super) fn wait_status(status: i32, out: &mut Vec<u8>) {
    out.push(b'[');
    if libc::WIFEXITED(status) {
        out.put("exited with ");
        out.decimal(libc::WEXITSTATUS(status));
    } else if libc::WIFCONTINUED(status) {
        out.put("continued");
    } else if libc::WIFSTOPPED(status) {
        out.put("stopped by ");
        write(&SIGNAL, libc::WSTOPSIG(status) as u64, out);
    } else {
        out.put("killed by ");
        write(&SIGNAL, libc::WTERMSIG(status) as u64, out);
    }
    out.push(b']');
}
