//! The audit event in a call.

use std::borrow::Cow;

use libc::*;
use syscomb_events::{AuditEvent, Creation, Ends, Outcome, Task};

use super::bases::Bases;
use super::places::{Place, Places};
use crate::address::Address;
use crate::calls::TracedCall;

/// Passes on the event, if there is one, and notes the address that a socket is bound to.
#[expect(non_upper_case_globals)]
pub(super) fn interpret(
    call: &TracedCall<'_>,
    bases: &Bases,
    places: &mut Places,
    write: impl FnOnce(&AuditEvent<'_>, Outcome),
) {
    let number = i64::from(call.number);
    let is_at = matches!(
        number,
        SYS_openat
            | SYS_openat2
            | SYS_mkdirat
            | SYS_mknodat
            | SYS_linkat
            | SYS_symlinkat
            | SYS_renameat
            | SYS_renameat2
            | SYS_unlinkat
            | SYS_execveat
    );
    // Where the first path is, and where a second one is.
    let (first, second) = if is_at { (1, 3) } else { (0, 1) };
    let at = |index| places.argument(call, bases, index, is_at);
    let int = |index: usize| call.args[index] as i32;
    let bytes = |index: usize| call.pieces[index].map_or(&[][..], |piece| piece.bytes);
    let (pid, succeeded) = (
        call.task.pid,
        matches!(call.outcome, Outcome::Returned(0..)),
    );
    let outcome = match (number, call.outcome) {
        (SYS_exit_group, Outcome::NoReturn) => Outcome::Returned(0),
        (_, outcome) => outcome,
    };
    let write = |audit_event: AuditEvent<'_>| write(&audit_event, outcome);
    match number {
        SYS_open | SYS_openat | SYS_openat2 | SYS_creat | SYS_open_by_handle_at => {
            let (place, flags) = match number {
                SYS_creat => (at(first), O_CREAT | O_WRONLY | O_TRUNC),
                SYS_openat2 => (at(first), call.memory(2).map_or(0, i32::from_le_bytes)),
                SYS_open_by_handle_at => (Place::default(), int(2)),
                _ => (at(first), int(first + 1)),
            };
            let created = match flags & (O_CREAT | O_EXCL) {
                _ if outcome == Outcome::NoReturn && flags & O_CREAT != 0 => None,
                _ if !succeeded || flags & O_PATH != 0 => Some(false),
                O_CREAT => call.notes.created,
                flags => Some(flags & O_CREAT != 0),
            };
            write(AuditEvent::Opened {
                file: place.name(),
                flags: flags as u32,
                created,
            });
        }
        SYS_mkdir | SYS_mkdirat => write(created(&at(first), Creation::Directory)),
        SYS_mknod | SYS_mknodat => match int(first + 1) as u32 & S_IFMT {
            0 | S_IFREG => write(created(&at(first), Creation::File)),
            _ => write(created(&at(first), Creation::Node)),
        },
        SYS_link | SYS_linkat => write(created(&at(second), Creation::Link(at(first).name()))),
        SYS_symlink | SYS_symlinkat => write(created(&at(first + 1), Creation::Symlink(bytes(0)))),
        SYS_rename | SYS_renameat | SYS_renameat2 => {
            let (from, to) = (at(first), at(second));
            let exchanged = number == SYS_renameat2 && int(4) as u32 & RENAME_EXCHANGE != 0;
            write(AuditEvent::Renamed {
                from: from.name(),
                to: to.name(),
                exchanged,
            });
        }
        SYS_unlink | SYS_unlinkat | SYS_rmdir => write(AuditEvent::Removed {
            file: at(first).name(),
            directory: number == SYS_rmdir || (is_at && int(2) & AT_REMOVEDIR != 0),
        }),
        // A signal came first, and the program makes the call again.
        SYS_execve | SYS_execveat if call.errno() == Some(EINTR) => {}
        SYS_execve | SYS_execveat => write(AuditEvent::Executed {
            file: at(first).name(),
            arguments: call.pieces[first + 1].map(|piece| piece.bytes),
            arguments_truncated: call.pieces[first + 1].is_some_and(|piece| piece.truncated),
        }),
        SYS_bind => {
            let local = with_absolute_path(bytes(1), pid, bases, places);
            write(AuditEvent::Bound(Ends {
                local: &local,
                peer: &[],
            }));
            if succeeded {
                places.set(pid, int(0), Some(local.into()), true);
            }
        }
        SYS_accept | SYS_accept4 => {
            write(AuditEvent::Accepted(Ends {
                local: places.address(pid, int(0)),
                peer: bytes(1),
            }));
        }
        SYS_connect => write(AuditEvent::Connected(Ends {
            local: places.address(pid, int(0)),
            peer: &with_absolute_path(bytes(1), pid, bases, places),
        })),
        SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork => {
            let thread = call.clone_flags() & CLONE_THREAD != 0;
            let tid = call.result().filter(|_| succeeded).map(|tid| tid as u32);
            let child = tid.map(|tid| Task {
                pid: if thread { pid } else { tid },
                tid,
            });
            if thread || !tid.is_some_and(|child| places.descriptors.is_announced(child)) {
                write(AuditEvent::Spawned { child, thread });
            }
        }
        SYS_exit_group => write(AuditEvent::Exited {
            status: W_EXITCODE(int(0) & 0xff, 0),
        }),
        _ => {}
    }
}

fn created<'a>(place: &'a Place, kind: Creation<'a>) -> AuditEvent<'a> {
    AuditEvent::Created {
        file: place.name(),
        kind,
    }
}

/// A Unix socket's path is made absolute like any other.
fn with_absolute_path<'a>(
    address: &'a [u8],
    pid: u32,
    bases: &Bases,
    places: &Places,
) -> Cow<'a, [u8]> {
    let family = (AF_UNIX as u16).to_le_bytes();
    match address
        .starts_with(&family)
        .then(|| Address::parse(address))
        .flatten()
    {
        Some(Address { place, .. }) if matches!(place[..], [1..=u8::MAX, ..]) => [
            &family[..],
            &places.locate(pid, bases, AT_FDCWD, &place).path,
        ]
        .concat()
        .into(),
        _ => address.into(),
    }
}
