//! What a call's arguments mean. Whatever has no better form is a number.

use syscomb_constants::families::ADDRESS_FAMILY;
use syscomb_events::signatures::Kind;

use super::argument::Argument::{self, *};
use super::argument::octal;
use super::changes::Changes;
use super::names;
use crate::address::Address;
use crate::calls::TracedCall;
use crate::descriptors::Table;
use crate::text::c_strings;

pub(super) struct Context<'a> {
    pub(super) descriptors: Option<&'a Table>,
    pub(super) created: &'a Changes,
    pub(super) state: Option<&'a str>,
}

impl Context<'_> {
    pub(super) fn name(&self, call: &TracedCall<'_>, fd: i32) -> Option<&[u8]> {
        // After EBADF, whatever name is on record is out of date.
        let current = fd >= 0 && call.errno() != Some(libc::EBADF);
        self.descriptors.filter(|_| current)?.name(fd)
    }
}

/// With whether it is cut short.
pub(super) fn argument<'a>(
    call: &TracedCall<'a>,
    context: &'a Context<'_>,
    index: usize,
) -> (Argument<'a>, bool) {
    let kind = call.signature().args()[index];
    if let Some(piece) = call.pieces[index]
        && let Some(argument) = memory(call, context, kind, index, piece.bytes)
    {
        return (argument, piece.truncated);
    }
    let (kind, value) = (refined(call, index).unwrap_or(kind), call.args[index]);
    let argument = match kind {
        _ if let Some(names) = names::of(kind, &call.args) => {
            word(|out| names::write(names, value, out))
        }
        Kind::DirFd if value as i32 == libc::AT_FDCWD => Word(b"AT_FDCWD".into()),
        Kind::Fd | Kind::DirFd => Descriptor(value as i32, context.name(call, value as i32)),
        Kind::Int | Kind::SocketOption => Signed((value as i32).into()),
        Kind::Uint => Unsigned((value as u32).into()),
        Kind::Long => Signed(value as i64),
        Kind::Size => Unsigned(value),
        Kind::Mode => word(|out| octal(value as u32, out)),
        Kind::Hex => Hex(value),
        _ => Pointer(value),
    };
    (argument, false)
}

/// `None` if the bytes are not what `kind` needs.
fn memory<'a>(
    call: &TracedCall<'_>,
    context: &'a Context<'_>,
    kind: Kind,
    index: usize,
    bytes: &'a [u8],
) -> Option<Argument<'a>> {
    let first = call.memory(index).map(u64::from_le_bytes);
    let flags = |kind| {
        let (names, flags) = (names::of(kind, &call.args)?, first?);
        Some(Struct(vec![(
            "flags",
            word(|out| names::write_wide(names, flags, out)),
        )]))
    };
    Some(match kind {
        Kind::Path | Kind::Text | Kind::In | Kind::Out | Kind::VectorIn | Kind::VectorOut => {
            Bytes(bytes.into())
        }
        Kind::PathOut => Bytes(bytes.strip_suffix(b"\0").unwrap_or(bytes).into()),
        Kind::Argv => List(c_strings(bytes).map(|each| Bytes(each.into())).collect()),
        Kind::AddressIn | Kind::AddressOut => {
            let Address { family, place } = Address::parse(bytes)?;
            let family = word(|out| names::write(&ADDRESS_FAMILY, family.into(), out));
            Struct(vec![("family", family), ("address", Bytes(place))])
        }
        Kind::FdPair => {
            let fds = [first? as i32, (first? >> 32) as i32];
            List(
                fds.map(|fd| Descriptor(fd, context.created.name(fd)))
                    .into(),
            )
        }
        Kind::Timespec => {
            let time = i128::from_le_bytes(call.memory(index)?);
            let [seconds, rest] = [time, time >> 64].map(|half| Signed(half as i64));
            Struct(vec![("tv_sec", seconds), ("tv_nsec", rest)])
        }
        Kind::SignalSet => first.map(|set| word(|out| names::signal_set(set, out)))?,
        Kind::WaitStatus => {
            let status = i32::from_le_bytes(call.memory(index)?);
            word(|out| names::wait_status(status, out))
        }
        Kind::CloneArgs => flags(Kind::CloneFlags)?,
        Kind::OpenHow => flags(Kind::OpenFlags)?,
        _ => return None,
    })
}

fn word(write: impl FnOnce(&mut Vec<u8>)) -> Argument<'static> {
    let mut word = Vec::with_capacity(64);
    write(&mut word);
    Word(word.into())
}

/// The kind of an argument whose meaning depends on an earlier one.
fn refined(call: &TracedCall<'_>, index: usize) -> Option<Kind> {
    match (i64::from(call.number), index, call.args[1] as i32) {
        (libc::SYS_fcntl, 2, libc::F_SETFL) => Some(Kind::OpenFlags),
        (
            libc::SYS_fcntl,
            2,
            libc::F_SETFD | libc::F_DUPFD | libc::F_DUPFD_CLOEXEC | libc::F_SETPIPE_SZ,
        ) => Some(Kind::Int),
        _ => None,
    }
}
