//! The line for one call.

use nix::errno::Errno;
use serde::{Serialize, Serializer};
use syscomb_events::signatures::Kind;
use syscomb_events::{Outcome, argument_count};
use syscomb_records::{Text, mark};

use super::argument::{self, Argument};
use super::decode::{self, Context};
use crate::calls::TracedCall;
use crate::text::Append;
use crate::vocabulary::{errno_name, syscall_name};

/// `12/13 openat(AT_FDCWD, "a", O_RDONLY) = 3</tmp/a>`
pub(super) fn text(call: &TracedCall<'_>, context: &Context<'_>, out: &mut Vec<u8>) {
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
    for index in 0..argument_count(call.number, &call.args).min(call.signature().args().len()) {
        out.put(if index == 0 { "" } else { ", " });
        let (argument, is_cut) = decode::argument(call, context, index);
        argument.write(out);
        out.put(if is_cut { "..." } else { "" });
    }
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
        (_, Some(result), Kind::Mode) => argument::octal(result as u32, out),
        (_, Some(result), _) => {
            out.decimal(result);
            argument::descriptor_name(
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

syscomb_records::object! {
    struct Line<'a> {
        pid: u32,
        tid: u32,
        #[serde(skip_serializing_if = "Option::is_none")] state: Option<Text<'a>>,
        syscall: Text<'a>,
        /// With zeros for the unused ones, so that each syscall has one shape.
        args: Vec<Argument<'a>>,
        result: Option<i64>;
        error: Option<String>,
        denied: Option<bool>,
        killed: Option<bool>,
        truncated: Option<bool>,
        fds: Option<DescriptorNames<'a>>,
    }
}

/// `{"3":"/etc/passwd"}`, which lets `args` and `result` stay numbers.
struct DescriptorNames<'a>(Vec<(i32, &'a [u8])>);

impl Serialize for DescriptorNames<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map((self.0.iter()).map(|(fd, name)| (fd, syscomb_records::text(name))))
    }
}

pub(super) fn json(call: &TracedCall<'_>, context: &Context<'_>, out: &mut Vec<u8>) {
    let kinds = call.signature().args();
    let used = (kinds.iter().zip(call.args))
        .filter(|(kind, _)| matches!(kind, Kind::Fd | Kind::DirFd))
        .filter_map(|(_, fd)| Some((fd as i32, context.name(call, fd as i32)?)));
    let mut fds = Vec::new();
    for (fd, name) in context.created.names().chain(used) {
        if fds.iter().all(|&(listed, _)| listed != fd) {
            fds.push((fd, name));
        }
    }
    let line = Line {
        pid: call.task.pid,
        tid: call.task.tid,
        state: context.state.map(syscomb_records::text),
        syscall: syscall_name(call.number),
        args: Vec::from_iter(
            (0..kinds.len()).map(|index| decode::argument(call, context, index).0),
        ),
        result: call.result(),
        error: call.errno().map(errno_name),
        denied: mark(matches!(call.outcome, Outcome::Denied(_))),
        killed: mark(call.outcome == Outcome::Killed),
        truncated: mark(call.pieces.iter().flatten().any(|piece| piece.truncated)),
        fds: (!fds.is_empty()).then_some(DescriptorNames(fds)),
    };
    syscomb_records::write(&line, out);
}
