//! An audit event as a line of the record.

use std::net::{Ipv4Addr, Ipv6Addr};

use syscomb_events::{AuditEvent, Creation, Ends, FileName, Naming, Outcome, Task};
use syscomb_records::audit::{self, Address, EventKind, File};
use syscomb_records::{Text, mark, text};

use super::clock::{Clock, Time};
use crate::calls::{TracedCall, errno_of};
use crate::text::c_strings;
use crate::vocabulary::errno_name;

pub(super) type Line<'a> = audit::Line<'a, Vec<Text<'a>>>;

#[derive(Clone, Copy)]
pub(super) struct Actor {
    pub(super) task: Task,
    pub(super) state: u32,
    pub(super) time: Time,
}

impl Actor {
    pub(super) fn of(call: &TracedCall<'_>, clock: &Clock) -> Actor {
        Actor {
            task: call.task,
            state: call.state,
            time: clock.of_cycles(call.notes.cycles),
        }
    }
}

pub(super) fn describe<'a>(event: &AuditEvent<'a>, outcome: Outcome, line: &mut Line<'a>) {
    let (word, errno) = match outcome {
        Outcome::Returned(result) => match (errno_of(result), event) {
            (None, _) => ("ok", None),
            (Some(libc::EINPROGRESS), AuditEvent::Connected(_)) => ("pending", None),
            (errno, _) => ("failed", errno),
        },
        Outcome::Denied(result) => ("denied", errno_of(result)),
        Outcome::Killed => ("killed", None),
        Outcome::NoReturn | Outcome::Pending => ("unknown", None),
    };
    line.outcome = Some(word.into());
    line.error = errno.map(|errno| errno_name(errno).into());
    line.event = details(event, line);
}

fn details<'a>(event: &AuditEvent<'a>, line: &mut Line<'a>) -> EventKind {
    match *event {
        AuditEvent::Opened {
            file,
            flags,
            created,
        } => opened(file, flags as i32, created, line),
        AuditEvent::Loaded(file) => {
            line.loaded = Some(true);
            opened(file, libc::O_RDONLY | libc::O_CLOEXEC, Some(false), line)
        }
        AuditEvent::Created { file, kind } => {
            let (kind, to, target) = match kind {
                Creation::File => ("file", None, None),
                Creation::Directory => ("directory", None, None),
                Creation::Node => ("node", None, None),
                Creation::Link(to) => ("link", file_name(to), None),
                Creation::Symlink(target) => ("symlink", None, Some(text(target))),
            };
            (line.file, line.kind) = (file_name(file), Some(kind.into()));
            (line.to, line.text) = (to, target);
            EventKind::Created
        }
        AuditEvent::Renamed {
            from,
            to,
            exchanged,
        } => {
            (line.file, line.to) = (file_name(from), file_name(to));
            line.exchanged = mark(exchanged);
            EventKind::Renamed
        }
        AuditEvent::Removed { file, directory } => {
            (line.file, line.directory) = (file_name(file), mark(directory));
            EventKind::Removed
        }
        AuditEvent::Executed {
            file,
            arguments,
            arguments_truncated,
        } => {
            line.file = file_name(file);
            line.arguments = arguments.map(|all| c_strings(all).map(text).collect());
            line.arguments_truncated = mark(arguments_truncated);
            EventKind::Executed
        }
        AuditEvent::Bound(ends) => socket(EventKind::Bound, ends, line),
        AuditEvent::Accepted(ends) => socket(EventKind::Accepted, ends, line),
        AuditEvent::Connected(ends) => socket(EventKind::Connected, ends, line),
        AuditEvent::Spawned { child, thread } => {
            line.kind = Some(if thread { "thread" } else { "process" }.into());
            (line.child_pid, line.child_tid) = child.map(|task| (task.pid, task.tid)).unzip();
            EventKind::Spawned
        }
        AuditEvent::Exited { status } => {
            match libc::WIFSIGNALED(status) {
                true => line.signal = Some(libc::WTERMSIG(status)),
                false => line.status = Some(libc::WEXITSTATUS(status)),
            }
            EventKind::Exited
        }
    }
}

fn opened<'a>(
    file: FileName<'a>,
    flags: i32,
    created: Option<bool>,
    line: &mut Line<'a>,
) -> EventKind {
    let access = match flags & (libc::O_ACCMODE | libc::O_PATH) {
        libc::O_RDONLY => "read",
        libc::O_WRONLY => "write",
        libc::O_RDWR => "read-write",
        _ => "none",
    };
    (line.file, line.access) = (file_name(file), Some(access.into()));
    (line.flags, line.created) = (Some(flags as u32), created);
    EventKind::Opened
}

fn socket<'a>(kind: EventKind, ends: Ends<'a>, line: &mut Line<'a>) -> EventKind {
    (line.local, line.peer) = (address(ends.local), address(ends.peer));
    kind
}

fn file_name(file: FileName<'_>) -> Option<File<'_>> {
    let naming = match file.naming {
        _ if file.path.is_empty() => "unknown",
        Naming::Resolved => "resolved",
        Naming::Named => "named",
        Naming::Relative => "relative",
    };
    Some(File {
        path: text(file.path),
        naming: naming.into(),
        truncated: mark(file.truncated),
        device: file.inode.map(|inode| inode.device),
        inode: file.inode.map(|inode| inode.number),
    })
}

fn address(bytes: &[u8]) -> Option<Address<'_>> {
    let (&family, rest) = bytes.split_first_chunk()?;
    let (family, mut end) = (u16::from_le_bytes(family), Address::default());
    let port = rest.first_chunk().copied().map(u16::from_be_bytes);
    end.family = Text::from(match family.into() {
        libc::AF_INET if let Some(&[_, _, ref host @ ..]) = rest.first_chunk::<6>() => {
            (end.address, end.port) = (Some(Ipv4Addr::from(*host).to_string()), port);
            "inet"
        }
        libc::AF_INET6
            if let Some(&[_, _, _, _, _, _, ref host @ ..]) = rest.first_chunk::<22>() =>
        {
            (end.address, end.port) = (Some(Ipv6Addr::from(*host).to_string()), port);
            "inet6"
        }
        libc::AF_UNIX => {
            match rest {
                [0, name @ ..] => end.abstract_name = Some(text(name)),
                _ => end.path = c_strings(rest).next().map(text),
            }
            "unix"
        }
        _ => {
            (end.number, end.bytes) = (Some(family), Some(text(rest)));
            "other"
        }
    });
    Some(end)
}
