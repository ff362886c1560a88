//! A call's arguments, in text or in JSON. Whatever has no better form is a number.

use syscomb_events::signatures::Kind;
use syscomb_events::{Piece, argument_count};

use super::line::Context;
use super::names;
use crate::address::Address;
use crate::calls::Call;
use crate::text::Text;

pub(super) struct Arguments<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) context: &'a Context<'a>,
    pub(super) json: bool,
    pub(super) out: &'a mut Vec<u8>,
}

impl Arguments<'_> {
    /// Returns whether any of them was cut short.
    pub(super) fn write(mut self) -> bool {
        let call = self.call;
        let kinds = call.signature().args();
        // JSON has zeros for the unused ones, so that each syscall has one shape.
        let count = if self.json {
            kinds.len()
        } else {
            argument_count(call.number, &call.args)
        };
        for (index, &kind) in kinds.iter().enumerate().take(count) {
            self.separate(index);
            if call.pieces[index]
                .and_then(|piece| self.memory(kind, index, piece))
                .is_none()
            {
                self.value(refined(call, index).unwrap_or(kind), index);
            }
        }
        call.pieces.iter().flatten().any(|piece| piece.truncated)
    }

    fn value(&mut self, kind: Kind, index: usize) {
        let value = self.call.args[index];
        if let Some(names) = names::of(kind, &self.call.args) {
            return self.word(|out| names.write(value, out));
        }
        match kind {
            Kind::DirFd if value as i32 == libc::AT_FDCWD => self.word(|out| out.put("AT_FDCWD")),
            Kind::Fd | Kind::DirFd => {
                self.descriptor(value as i32, self.context.name(self.call, value as i32))
            }
            Kind::Int | Kind::SocketOption => self.out.decimal(value as i32),
            Kind::Uint => self.out.decimal(value as u32),
            Kind::Long => self.out.decimal(value as i64),
            Kind::Size => self.out.decimal(value),
            Kind::Mode => self.word(|out| octal(value as u32, out)),
            _ if self.json => self.out.decimal(value),
            Kind::Hex => self.out.hex(value),
            _ if value == 0 => self.out.put("NULL"),
            _ => self.out.hex(value),
        }
    }

    /// Writes nothing, and gives `None`, if the piece is not what `kind` needs.
    fn memory(&mut self, kind: Kind, index: usize, piece: Piece<'_>) -> Option<()> {
        let word = self.call.memory(index).map(u64::from_le_bytes);
        match kind {
            Kind::Path | Kind::Text | Kind::In | Kind::Out | Kind::VectorIn | Kind::VectorOut => {
                self.string(piece.bytes)
            }
            Kind::PathOut => self.string(piece.bytes.strip_suffix(b"\0").unwrap_or(piece.bytes)),
            Kind::Argv => self.list(
                piece.bytes.split_inclusive(|&byte| byte == 0),
                |this, arg| {
                    this.string(arg.strip_suffix(b"\0").unwrap_or(arg));
                },
            ),
            Kind::AddressIn | Kind::AddressOut => self.address(&Address::parse(piece.bytes)?),
            Kind::FdPair => self.list([word? as i32, (word? >> 32) as i32], |this, fd| {
                this.descriptor(fd, this.context.created.name(fd));
            }),
            Kind::Timespec => {
                let time = i128::from_le_bytes(self.call.memory(index)?);
                self.field("{", "tv_sec");
                self.out.decimal(time as i64);
                self.field(",", "tv_nsec");
                self.out.decimal((time >> 64) as i64);
                self.out.push(b'}');
            }
            Kind::SignalSet => {
                let set = word?;
                self.word(|out| names::signal_set(set, out));
            }
            Kind::WaitStatus => {
                let status = i32::from_le_bytes(self.call.memory(index)?);
                self.word(|out| names::wait_status(status, out));
            }
            Kind::CloneArgs => self.flags_of_struct(Kind::CloneFlags, word?)?,
            Kind::OpenHow => self.flags_of_struct(Kind::OpenFlags, word?)?,
            _ => return None,
        }
        if piece.truncated && !self.json {
            self.out.put("...");
        }
        Some(())
    }

    fn separate(&mut self, index: usize) {
        if index > 0 {
            self.out.put(if self.json { "," } else { ", " });
        }
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        self.out.push(b'[');
        for (index, item) in items.into_iter().enumerate() {
            self.separate(index);
            write(self, item);
        }
        self.out.push(b']');
    }

    fn field(&mut self, opening: &str, name: &str) {
        self.out.put(if opening == "," && !self.json {
            ", "
        } else {
            opening
        });
        self.word(|out| out.put(name));
        self.out.push(if self.json { b':' } else { b'=' });
    }

    /// Text of our own, which needs no escapes.
    fn word(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let quote = if self.json { "\"" } else { "" };
        self.out.put(quote);
        write(self.out);
        self.out.put(quote);
    }

    fn string(&mut self, bytes: &[u8]) {
        if self.json {
            self.out.json(bytes)
        } else {
            self.out.quoted(bytes)
        }
    }

    fn descriptor(&mut self, fd: i32, name: Option<&[u8]>) {
        self.out.decimal(fd);
        descriptor_name(name.filter(|_| !self.json), self.out);
    }

    fn address(&mut self, address: &Address<'_>) {
        self.field("{", "family");
        self.word(|out| names::FAMILY.write(address.family.into(), out));
        self.field(",", "address");
        self.string(&address.place);
        self.out.push(b'}');
    }

    fn flags_of_struct(&mut self, kind: Kind, flags: u64) -> Option<()> {
        let names = names::of(kind, &self.call.args)?;
        self.field("{", "flags");
        self.word(|out| names.write_wide(flags, out));
        self.out.push(b'}');
        Some(())
    }
}

pub(super) fn descriptor_name(name: Option<&[u8]>, out: &mut Vec<u8>) {
    if let Some(name) = name {
        out.push(b'<');
        out.escaped(name, b"\\>");
        out.push(b'>');
    }
}

pub(super) fn octal(mode: u32, out: &mut Vec<u8>) {
    out.put(&format!("0{mode:02o}"));
}

/// The kind of an argument whose meaning depends on an earlier one.
fn refined(call: &Call<'_>, index: usize) -> Option<Kind> {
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
