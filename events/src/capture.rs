//! Copies the memory behind a call's arguments, which the collector cannot read.
//!
//! The result is a run of pieces: the argument's index, whether the piece was
//! cut short, a 16-bit length, and that many bytes.

use crate::event::Outcome;
use crate::signatures::{Kind, signature};

/// Room for two paths of the greatest length.
pub const CAPTURE_LIMIT: usize = 10 * 1024;

const HEADER: usize = 4;
const PATH_LIMIT: usize = 4096;
const BUFFER_LIMIT: usize = 64;
const ADDRESS_LIMIT: usize = 128;
/// Strings are read in steps, since most are far shorter than their limit.
const STRING_STEP: usize = 128;

/// What one argument pointed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// A string comes without its NUL; each string of an argv keeps it.
    pub bytes: &'a [u8],
    pub truncated: bool,
}

/// Fills `out` with what `trace` decodes, and returns the length used.
/// `read(address, buffer)` returns how many leading bytes it could copy.
pub fn capture(
    number: u32,
    args: &[u64; 6],
    outcome: Outcome,
    read: impl FnMut(u64, &mut [u8]) -> usize,
    out: &mut [u8],
) -> usize {
    let Some(signature) = signature(number) else {
        return 0;
    };
    let result = match outcome {
        Outcome::Returned(result) => u64::try_from(result).ok(),
        _ => None,
    };
    let mut memory = Memory(read);
    let mut used = 0;
    for (index, (kind, &address)) in signature.args().iter().zip(args).enumerate() {
        let Some(([owner, cut, low, high], room)) = (first(out, CAPTURE_LIMIT).get_mut(used..))
            .and_then(<[u8]>::split_first_chunk_mut::<HEADER>)
        else {
            break;
        };
        let next = args.get(index + 1).copied().unwrap_or(0);
        if address != 0
            && !(*kind == Kind::Out && discards(number, args))
            && let Some((length, truncated)) = memory.argument(*kind, address, next, result, room)
        {
            (*owner, *cut) = (index as u8, truncated.into());
            [*low, *high] = (length as u16).to_le_bytes();
            used += HEADER + length;
        }
    }
    used
}

/// Splits the output of [`capture`] by argument. Damage ends the list early.
pub fn pieces(mut captured: &[u8]) -> [Option<Piece<'_>>; 6] {
    let mut pieces = [None; 6];
    while let Some((&[owner, cut, low, high], rest)) = captured.split_first_chunk()
        && let Some((bytes, rest)) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())
        && let Some(piece) = pieces.get_mut(usize::from(owner))
    {
        *piece = Some(Piece {
            bytes,
            truncated: cut != 0,
        });
        captured = rest;
    }
    pieces
}

/// With `MSG_TRUNC`, a stream's bytes are counted and never written to the buffer.
fn discards(number: u32, &[_, _, _, flags, ..]: &[u64; 6]) -> bool {
    i64::from(number) == libc::SYS_recvfrom && flags as i32 & libc::MSG_TRUNC != 0
}

fn first(room: &mut [u8], limit: usize) -> &mut [u8] {
    let length = room.len().min(limit);
    room.get_mut(..length).unwrap_or_default()
}

/// How many bytes were copied, and whether there were more. `None` if the
/// memory cannot be read, or holds nothing yet.
type Copied = Option<(usize, bool)>;

struct Memory<R>(R);

impl<R: FnMut(u64, &mut [u8]) -> usize> Memory<R> {
    /// `next` is the following argument; `result` is there if the call succeeded.
    fn argument(
        &mut self,
        kind: Kind,
        address: u64,
        next: u64,
        result: Option<u64>,
        room: &mut [u8],
    ) -> Copied {
        match kind {
            Kind::Path | Kind::Text => self.string(address, first(room, PATH_LIMIT)),
            Kind::Argv => self.strings(address, room),
            Kind::In => self.bytes(address, next, first(room, BUFFER_LIMIT)),
            Kind::Out => self.bytes(address, result?.min(next), first(room, BUFFER_LIMIT)),
            Kind::PathOut => self.bytes(address, result?.min(next), first(room, PATH_LIMIT)),
            Kind::VectorIn => self.gather(address, next, u64::MAX, first(room, BUFFER_LIMIT)),
            Kind::VectorOut => self.gather(address, next, result?, first(room, BUFFER_LIMIT)),
            Kind::AddressIn => {
                self.bytes(address, u64::from(next as u32), first(room, ADDRESS_LIMIT))
            }
            Kind::AddressOut if result.is_some() => {
                let length = u32::from_le_bytes(self.value(next)?);
                self.bytes(address, length.into(), first(room, ADDRESS_LIMIT))
            }
            Kind::FdPair if result.is_some() => self.bytes(address, 8, room),
            Kind::WaitStatus if result? > 0 => self.bytes(address, 4, room),
            Kind::Timespec => self.bytes(address, 16, room),
            Kind::OpenHow => {
                self.bytes(address, next.min(size_of::<libc::open_how>() as u64), room)
            }
            Kind::CloneArgs => self.bytes(address, next.min(8), room),
            Kind::SignalSet => self.bytes(address, 8, room),
            _ => None,
        }
    }

    fn read(&mut self, address: u64, buffer: &mut [u8]) -> usize {
        if buffer.is_empty() {
            0
        } else {
            (self.0)(address, buffer).min(buffer.len())
        }
    }

    fn value<const SIZE: usize>(&mut self, address: u64) -> Option<[u8; SIZE]> {
        let mut bytes = [0; SIZE];
        (self.read(address, &mut bytes) == SIZE).then_some(bytes)
    }

    fn word(&mut self, array: u64, index: u64) -> Option<u64> {
        self.value(array.wrapping_add(index.wrapping_mul(8)))
            .map(u64::from_le_bytes)
    }

    fn bytes(&mut self, address: u64, length: u64, room: &mut [u8]) -> Copied {
        let copied = self.read(address, first(room, length as usize));
        (copied > 0 || length == 0).then_some((copied, (copied as u64) < length))
    }

    /// A whole string leaves its NUL in `room`, just after the bytes it counts.
    fn string(&mut self, address: u64, room: &mut [u8]) -> Copied {
        let mut length = 0;
        loop {
            let step = first(room.get_mut(length..)?, STRING_STEP);
            let copied = self.read(address.wrapping_add(length as u64), step);
            if let Some(end) = step.iter().take(copied).position(|&byte| byte == 0) {
                return Some((length + end, false));
            }
            length += copied;
            if copied < STRING_STEP {
                return (length > 0).then_some((length, true));
            }
        }
    }

    fn strings(&mut self, array: u64, room: &mut [u8]) -> Copied {
        let (mut used, mut index) = (0, 0);
        while let Some(address) = self.word(array, index) {
            if address == 0 {
                return Some((used, false));
            }
            match self.string(address, room.get_mut(used..)?) {
                Some((length, false)) => used += length + 1,
                Some((length, true)) => return Some((used + length, true)),
                None => return Some((used, true)),
            }
            index += 1;
        }
        (index > 0).then_some((used, true))
    }

    /// The start of the `total` bytes in an array of `count` iovecs.
    fn gather(&mut self, array: u64, count: u64, mut total: u64, room: &mut [u8]) -> Copied {
        let mut used = 0;
        for index in 0..count {
            if total == 0 || index == BUFFER_LIMIT as u64 {
                return Some((used, total != 0));
            }
            let base = self.word(array, 2 * index)?;
            let length = self.word(array, 2 * index + 1)?.min(total);
            let (copied, truncated) = self
                .bytes(base, length, room.get_mut(used..)?)
                .unwrap_or((0, true));
            used += copied;
            total -= length;
            if truncated {
                return Some((used, true));
            }
        }
        Some((used, false))
    }
}
