//! The JSON of a deed. Version 1 of the record is a promise: add members, and change none.

use std::io::Write;
use std::net::Ipv6Addr;

use syscomb_events::{Creation, Deed, Ends, FileName, Naming, Outcome, Task};

use super::clock::{Clock, Time};
use crate::calls::{Call, errno_of};
use crate::text::Text;
use crate::vocabulary::errno_name;

#[derive(Clone, Copy)]
pub(super) struct Doer {
    pub(super) task: Task,
    pub(super) state: u32,
    pub(super) time: Time,
}

impl Doer {
    pub(super) fn of(call: &Call<'_>, clock: &Clock) -> Doer {
        Doer {
            task: call.task,
            state: call.state,
            time: clock.of_cycles(call.notes.cycles),
        }
    }
}

pub(super) const EVENTS: [&str; 10] = [
    "opened",
    "created",
    "renamed",
    "removed",
    "executed",
    "bound",
    "accepted",
    "connected",
    "spawned",
    "exited",
];

/// An index into [`EVENTS`].
pub(super) fn kind(deed: &Deed<'_>) -> usize {
    match deed {
        Deed::Opened { .. } | Deed::Loaded(_) => 0,
        Deed::Created { .. } => 1,
        Deed::Renamed { .. } => 2,
        Deed::Removed { .. } => 3,
        Deed::Executed { .. } => 4,
        Deed::Bound(_) => 5,
        Deed::Accepted(_) => 6,
        Deed::Connected(_) => 7,
        Deed::Spawned { .. } => 8,
        Deed::Exited { .. } => 9,
    }
}

/// Opens the object of any line. The time is in seconds, with six decimals.
pub(super) fn begin(event: &str, time: Time, out: &mut Vec<u8>) {
    const MILLION: u64 = 1_000_000;
    out.put("{\"event\":\"");
    out.put(event);
    out.put("\",\"time\":");
    out.decimal(time / 1000 / MILLION);
    // The leading one keeps the zeros, and then gives way to the point.
    let point = out.len();
    out.decimal(MILLION + time / 1000 % MILLION);
    out[point] = b'.';
}

pub(super) fn word(key: &str, text: impl AsRef<[u8]>, out: &mut Vec<u8>) {
    out.key(key);
    out.json(text.as_ref());
}

pub(super) fn number(key: &str, number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.key(key);
    out.decimal(number);
}

pub(super) fn words<'a>(key: &str, words: impl Iterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    out.key(key);
    out.push(b'[');
    for (index, word) in words.enumerate() {
        out.put(if index == 0 { "" } else { "," });
        out.json(word);
    }
    out.push(b']');
}

fn truth(key: &str, value: bool, out: &mut Vec<u8>) {
    out.key(key);
    out.put(if value { "true" } else { "false" });
}

/// Left out unless it is true.
fn mark(key: &str, value: bool, out: &mut Vec<u8>) {
    if value {
        truth(key, value, out);
    }
}

pub(super) fn outcome(deed: &Deed<'_>, outcome: Outcome, out: &mut Vec<u8>) {
    let (text, errno) = match outcome {
        Outcome::Returned(result) => match (errno_of(result), deed) {
            (None, _) => ("ok", None),
            (Some(libc::EINPROGRESS), Deed::Connected(_)) => ("pending", None),
            (errno, _) => ("failed", errno),
        },
        Outcome::Denied(result) => ("denied", errno_of(result)),
        Outcome::Killed => ("killed", None),
        Outcome::NoReturn | Outcome::Pending => ("unknown", None),
    };
    word("outcome", text, out);
    if let Some(errno) = errno {
        word("error", errno_name(errno), out);
    }
}

pub(super) fn details(deed: &Deed<'_>, out: &mut Vec<u8>) {
    match *deed {
        Deed::Opened {
            file,
            flags,
            created,
        } => {
            file_name("file", file, out);
            let access = match flags as i32 & (libc::O_ACCMODE | libc::O_PATH) {
                libc::O_RDONLY => "read",
                libc::O_WRONLY => "write",
                libc::O_RDWR => "read-write",
                _ => "none",
            };
            word("access", access, out);
            number("flags", flags, out);
            created
                .into_iter()
                .for_each(|created| truth("created", created, out));
        }
        Deed::Loaded(file) => {
            let opened = Deed::Opened {
                file,
                flags: (libc::O_RDONLY | libc::O_CLOEXEC) as u32,
                created: Some(false),
            };
            details(&opened, out);
            mark("loaded", true, out);
        }
        Deed::Created { file, kind } => {
            file_name("file", file, out);
            match kind {
                Creation::File => word("kind", "file", out),
                Creation::Directory => word("kind", "directory", out),
                Creation::Node => word("kind", "node", out),
                Creation::Link(to) => {
                    word("kind", "link", out);
                    file_name("to", to, out);
                }
                Creation::Symlink(text) => {
                    word("kind", "symlink", out);
                    word("text", text, out);
                }
            }
        }
        Deed::Renamed {
            from,
            to,
            exchanged,
        } => {
            file_name("file", from, out);
            file_name("to", to, out);
            mark("exchanged", exchanged, out);
        }
        Deed::Removed { file, directory } => {
            file_name("file", file, out);
            mark("directory", directory, out);
        }
        Deed::Executed {
            file,
            arguments,
            arguments_truncated,
        } => {
            file_name("file", file, out);
            if let Some(arguments) = arguments {
                let each = arguments.split_inclusive(|&byte| byte == 0);
                words(
                    "arguments",
                    each.map(|word| word.strip_suffix(b"\0").unwrap_or(word)),
                    out,
                );
            }
            mark("arguments_truncated", arguments_truncated, out);
        }
        Deed::Bound(ends) | Deed::Accepted(ends) | Deed::Connected(ends) => {
            let Ends { local, peer } = ends;
            address("local", local, out);
            address("peer", peer, out);
        }
        Deed::Spawned { child, thread } => {
            word("kind", if thread { "thread" } else { "process" }, out);
            if let Some(child) = child {
                number("child_pid", child.pid, out);
                number("child_tid", child.tid, out);
            }
        }
        Deed::Exited { status } if libc::WIFSIGNALED(status) => {
            number("signal", libc::WTERMSIG(status), out)
        }
        Deed::Exited { status } => number("status", libc::WEXITSTATUS(status), out),
    }
}

fn file_name(key: &str, file: FileName<'_>, out: &mut Vec<u8>) {
    out.key(key);
    out.put("{\"path\":");
    out.json(file.path);
    out.put(match file.naming {
        _ if file.path.is_empty() => ",\"naming\":\"unknown\"",
        Naming::Resolved => ",\"naming\":\"resolved\"",
        Naming::Named => ",\"naming\":\"named\"",
        Naming::Relative => ",\"naming\":\"relative\"",
    });
    mark("truncated", file.truncated, out);
    if let Some(inode) = file.inode {
        number("device", inode.device, out);
        number("inode", inode.number, out);
    }
    out.push(b'}');
}

fn address(key: &str, bytes: &[u8], out: &mut Vec<u8>) {
    let Some((&family, rest)) = bytes.split_first_chunk() else {
        return;
    };
    let family = i32::from(u16::from_le_bytes(family));
    out.key(key);
    match (family, rest) {
        (libc::AF_INET, &[high, low, a, b, c, d, ..]) => {
            out.put("{\"family\":\"inet\",\"address\":\"");
            for (byte, after) in [a, b, c, d].into_iter().zip(b"...\"") {
                out.decimal(byte);
                out.push(*after);
            }
            number("port", u16::from_be_bytes([high, low]), out);
        }
        (libc::AF_INET6, &[high, low, _, _, _, _, ref rest @ ..])
            if let Some(&host) = rest.first_chunk::<16>() =>
        {
            // A vector takes all that is written to it.
            let _ = write!(
                out,
                "{{\"family\":\"inet6\",\"address\":\"{}\"",
                Ipv6Addr::from(host)
            );
            number("port", u16::from_be_bytes([high, low]), out);
        }
        (libc::AF_UNIX, _) => {
            out.put("{\"family\":\"unix\"");
            match rest {
                [] => {}
                [0, name @ ..] => word("abstract", name, out),
                _ => word(
                    "path",
                    rest.split(|&byte| byte == 0).next().unwrap_or(rest),
                    out,
                ),
            }
        }
        _ => {
            out.put("{\"family\":\"other\"");
            number("number", family, out);
            word("bytes", rest, out);
        }
    }
    out.push(b'}');
}
