//! The line for one call.

use nix::errno::Errno;
use syscomb_events::Outcome;
use syscomb_events::signatures::Kind;

use super::arguments::{self, Arguments};
use super::changes::Changes;
use crate::calls::Call;
use crate::descriptors::Table;
use crate::text::Text;
use crate::vocabulary::{errno_name, syscall_name};

pub(super) struct Context<'a> {
    pub(super) descriptors: Option<&'a Table>,
    pub(super) created: &'a Changes,
    pub(super) state: Option<&'a str>,
}

impl Context<'_> {
    pub(super) fn name(&self, call: &Call<'_>, fd: i32) -> Option<&[u8]> {
        // After EBADF, whatever name is on record is out of date.
        let current = fd >= 0 && call.errno() != Some(libc::EBADF);
        self.descriptors.filter(|_| current)?.name(fd)
    }
}

/// `12/13 openat(AT_FDCWD, "a", O_RDONLY) = 3</tmp/a>`
pub(super) fn text(call: &Call<'_>, context: &Context<'_>, out: &mut Vec<u8>) {
    out.decimal(call.task.pid);
    if call.task.tid != call.task.pid {
        out.push(b'/');
        out.decimal(call.task.tid);
    }
    if let Some(state) = context.state {
        out.put(" [");
        out.escaped(state.as_bytes(), b"\\]");
        out.push(b']');
    }
    out.push(b' ');
    out.put(&syscall_name(call.number));
    out.push(b'(');
    Arguments {
        call,
        context,
        json: false,
        out,
    }
    .write();
    out.put(") = ");
    match (call.errno(), call.result(), call.signature().result) {
        (Some(errno), ..) => {
            for part in [
                "-1 ",
                &errno_name(errno),
                " (",
                Errno::from_raw(errno).desc(),
                ")",
            ] {
                out.put(part);
            }
        }
        (_, None, _) => out.push(b'?'),
        (_, Some(result), Kind::Ptr) => out.hex(result as u64),
        (_, Some(result), Kind::Mode) => arguments::octal(result as u32, out),
        (_, Some(result), _) => {
            out.decimal(result);
            arguments::descriptor_name(
                context
                    .created
                    .name(result as i32)
                    .filter(|_| context.created.is_result),
                out,
            );
        }
    }
    match call.outcome {
        Outcome::Denied(_) => out.put(" (denied)"),
        Outcome::Killed => out.put(" (killed)"),
        _ => {}
    }
}

pub(super) fn json(call: &Call<'_>, context: &Context<'_>, out: &mut Vec<u8>) {
    out.put("{\"pid\":");
    out.decimal(call.task.pid);
    out.key("tid");
    out.decimal(call.task.tid);
    if let Some(state) = context.state {
        out.key("state");
        out.json(state.as_bytes());
    }
    out.key("syscall");
    out.json(syscall_name(call.number).as_bytes());
    out.put(",\"args\":[");
    let truncated = Arguments {
        call,
        context,
        json: true,
        out,
    }
    .write();
    out.put("],\"result\":");
    match call.result() {
        Some(result) => out.decimal(result),
        None => out.put("null"),
    }
    if let Some(errno) = call.errno() {
        out.key("error");
        out.json(errno_name(errno).as_bytes());
    }
    match call.outcome {
        Outcome::Denied(_) => out.put(",\"denied\":true"),
        Outcome::Killed => out.put(",\"killed\":true"),
        _ => {}
    }
    if truncated {
        out.put(",\"truncated\":true");
    }
    descriptor_names(call, context, out);
    out.push(b'}');
}

/// `,"fds":{"3":"/etc/passwd"}`, which lets `args` and `result` stay numbers.
fn descriptor_names(call: &Call<'_>, context: &Context<'_>, out: &mut Vec<u8>) {
    let used = (call.signature().args().iter().zip(call.args))
        .filter(|(kind, _)| matches!(kind, Kind::Fd | Kind::DirFd))
        .filter_map(|(_, fd)| Some((fd as i32, context.name(call, fd as i32)?)));
    let mut listed = [0; 8];
    let mut count = 0;
    for (fd, name) in context.created.names().chain(used) {
        if !listed[..count].contains(&fd) {
            out.put(if count == 0 { ",\"fds\":{\"" } else { ",\"" });
            out.decimal(fd);
            out.put("\":");
            out.json(name);
            listed[count] = fd;
            count += 1;
        }
    }
    if count > 0 {
        out.push(b'}');
    }
}
