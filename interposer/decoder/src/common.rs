//! The instructions that compilers commonly emit. `None` only means that this does not know.

use crate::decoded::{Decoded, LONGEST, StepKind};

const RAX: u8 = 0;
const RSP: u8 = 4;

/// What follows an opcode, as the processor's manual lists it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operands {
    Bare,
    /// A ModRM byte, whose `reg` field is the source.
    FromRegister,
    /// The same, with `r/m` as the source.
    ToRegister,
    /// The same, where `reg` is a part of the opcode.
    Group,
}

#[derive(Default)]
struct Prefixes {
    is_locked: bool,
    /// 0x66, 0xf2 or 0xf3, or zero.
    variant: u8,
    rex: u8,
}

impl Prefixes {
    fn is_wide(&self) -> bool {
        self.rex & 8 != 0
    }

    /// A field of three bits, with that `bit` of REX above it.
    fn extend(&self, field: u8, bit: u8) -> u8 {
        field & 7 | (self.rex >> bit & 1) << 3
    }
}

#[derive(Default)]
struct ModRm {
    reg: u8,
    /// `None` for memory.
    register: Option<u8>,
    is_relative: bool,
    is_below_stack: bool,
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn signed(&mut self, size: usize) -> Option<i64> {
        Some(match *self.0.split_off(..size)? {
            [] => 0,
            [a] => (a as i8).into(),
            [a, b] => i16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
            ref wide => i64::from_le_bytes(wide.try_into().ok()?),
        })
    }

    /// With the opcode, which is above 0xf00 if it has two bytes.
    fn prefixes(&mut self) -> Option<(Prefixes, u16)> {
        let (mut prefixes, mut byte) = (Prefixes::default(), self.byte()?);
        loop {
            match byte {
                0xf0 => prefixes.is_locked = true,
                0x66 | 0xf2 | 0xf3 if [0, byte].contains(&prefixes.variant) => {
                    prefixes.variant = byte
                }
                0x2e | 0x3e | 0x64 | 0x65 => {}
                _ => break,
            }
            byte = self.byte()?;
        }
        if byte & 0xf0 == 0x40 {
            (prefixes.rex, byte) = (byte, self.byte()?);
        }
        match byte {
            0x0f => Some((prefixes, 0xf00 | u16::from(self.byte()?))),
            _ => Some((prefixes, byte.into())),
        }
    }

    fn mod_rm(&mut self, prefixes: &Prefixes) -> Option<ModRm> {
        let byte = self.byte()?;
        let (mode, reg) = (byte >> 6, prefixes.extend(byte >> 3, 2));
        if mode == 3 {
            let register = Some(prefixes.extend(byte, 0));
            return Some(ModRm {
                reg,
                register,
                ..ModRm::default()
            });
        }
        let (base, has_index) = match byte & 7 {
            4 => self
                .byte()
                .map(|sib| (sib, prefixes.extend(sib >> 3, 1) != RSP))?,
            _ => (byte, false),
        };
        let displacement = self.signed(match mode {
            0 if base & 7 != 5 => 0,
            1 => 1,
            _ => 4,
        })?;
        Some(ModRm {
            reg,
            register: None,
            is_relative: mode == 0 && byte & 7 == 5,
            is_below_stack: prefixes.extend(base, 0) == RSP && (displacement < 0 || has_index),
        })
    }
}

/// With the size of the immediate. `next` is the byte after the opcode.
#[rustfmt::skip]
fn format(opcode: u16, prefixes: &Prefixes, next: u8) -> Option<(Operands, usize)> {
    use Operands::*;
    let (group, is_memory) = (next >> 3 & 7, next < 0xc0);
    let word = if prefixes.variant == 0x66 && !prefixes.is_wide() { 2 } else { 4 };
    Some(match (opcode, prefixes.variant) {
        (0x00..=0x3f, _) => match opcode & 7 {
            0 | 1 => (FromRegister, 0),
            2 | 3 => (ToRegister, 0),
            4 => (Bare, 1),
            5 => (Bare, word),
            _ => return None,
        },
        (0x50..=0x5f | 0x90 | 0x92 | 0x98 | 0x99 | 0x9c | 0x9d | 0xa4..=0xa7 | 0xaa..=0xaf | 0xc3 | 0xc9 | 0xcc
            | 0xf4 | 0xfc | 0xfd | 0xf05 | 0xf0b | 0xf31 | 0xfa2 | 0xfc8..=0xfcf, _) => (Bare, 0),
        (0x6a | 0xa8 | 0xb0..=0xb7, _) | (0x70..=0x7f | 0xeb, 0 | 0xf2) => (Bare, 1),
        (0xb8..=0xbf, _) if prefixes.is_wide() => (Bare, 8),
        (0x68 | 0xa9 | 0xb8..=0xbf, _) | (0xe8 | 0xe9 | 0xf80..=0xf8f, 0 | 0xf2) => (Bare, word),
        (0x84..=0x89 | 0xfa3 | 0xfa5 | 0xfab | 0xfad | 0xfb0 | 0xfb1 | 0xfb3 | 0xfc0 | 0xfc1, _) => (FromRegister, 0),
        (0x63 | 0x8a | 0x8b | 0xf40..=0xf4f | 0xfaf | 0xfb6 | 0xfb7 | 0xfbc..=0xfbf, _) => (ToRegister, 0),
        (0x8d, _) if is_memory => (ToRegister, 0),
        (0xfa4 | 0xfac, _) => (FromRegister, 1),
        (0x69, _) => (ToRegister, word),
        (0x6b, _) => (ToRegister, 1),
        (0x80 | 0x83 | 0xc0 | 0xc1, _) => (Group, 1),
        (0x81, _) => (Group, word),
        (0xc6 | 0xf6, _) if group == 0 => (Group, 1),
        (0xc7 | 0xf7, _) if group == 0 => (Group, word),
        (0xf6 | 0xf7, _) if group > 1 => (Group, 0),
        (0xfe, _) if group < 2 => (Group, 0),
        (0xff, _) if matches!(group, 0..=2 | 4 | 6) => (Group, 0),
        (0xfba, _) if group >= 4 => (Group, 1),
        (0xd0..=0xd3 | 0xf90..=0xf9f, _) => (Group, 0),
        (0xf1f, _) if group == 0 => (Group, 0),
        // The control words, which `setcontext` and its relatives handle.
        (0xd9, _) if is_memory && group > 1 => (Group, 0),
        (0xfae, 0) if is_memory && matches!(group, 2 | 3) => (Group, 0),
        // xgetbv, rdpkru, wrpkru and rdtscp; endbr64 and rdpid; and the fences.
        (0xf01, 0) if matches!(next, 0xd0 | 0xee | 0xef | 0xf9) => (Group, 0),
        (0xf1e | 0xfc7, 0xf3) if group == 7 && !is_memory => (Group, 0),
        (0xfae, 0) if group > 4 && !is_memory => (Group, 0),
        // The SSE of copies, and of arithmetic.
        (0xf10 | 0xf11 | 0xf2a | 0xf2c | 0xf51 | 0xf58..=0xf5a | 0xf5c..=0xf5f, _)
            | (0xf14 | 0xf15 | 0xf28 | 0xf29 | 0xf2e | 0xf2f | 0xf54..=0xf57, 0 | 0x66)
            | (0xf12 | 0xf16, 0)
            | (0xf6f | 0xf7e | 0xf7f, 0x66 | 0xf3)
            | (0xf60..=0xf6e | 0xf74..=0xf76 | 0xfd1..=0xfd6 | 0xfd8..=0xfe5 | 0xfe8..=0xfef
                | 0xff1..=0xff6 | 0xff8..=0xffe, 0x66) => (ToRegister, 0),
        (0xf12 | 0xf13 | 0xf16 | 0xf17, 0 | 0x66) if is_memory => (ToRegister, 0),
        (0xf50 | 0xfd7, 0 | 0x66) if !is_memory => (ToRegister, 0),
        (0xf70 | 0xfc2, _) | (0xfc4 | 0xfc6, 0 | 0x66) => (ToRegister, 1),
        (0xf71..=0xf73, 0x66) if matches!(group, 2 | 6) && !is_memory => (Group, 1),
        _ => return None,
    })
}

fn takes_lock(opcode: u16, group: u8) -> bool {
    match opcode {
        0x00..=0x31 => opcode & 7 < 2,
        0x80..=0x83 => group != 7,
        0xfe | 0xff => group < 2,
        0xfba => group > 4,
        _ => matches!(opcode, 0xfb0 | 0xfb1 | 0xfc0 | 0xfc1),
    }
}

pub fn decode(bytes: &[u8; LONGEST], address: u64) -> Option<Decoded> {
    let mut reader = Reader(bytes);
    let (prefixes, opcode) = reader.prefixes()?;
    let next = reader.0.first().copied().unwrap_or(0);
    let (group, is_memory) = (next >> 3 & 7, next < 0xc0);
    let (operands, size) = format(opcode, &prefixes, next)?;
    if prefixes.is_locked && !(is_memory && takes_lock(opcode, group)) {
        return None;
    }
    let mod_rm = match operands {
        Operands::Bare => ModRm {
            register: Some(prefixes.extend(opcode as u8, 0)),
            ..ModRm::default()
        },
        _ => reader.mod_rm(&prefixes)?,
    };
    let immediate = reader.signed(size)?;
    let length = bytes.len() - reader.0.len();

    let writes_rax =
        mod_rm.register == Some(RAX) && (prefixes.variant != 0x66 || prefixes.is_wide());
    let kind = match (opcode, group) {
        (0xf05, _) => StepKind::Syscall,
        (0x90, _) if prefixes.variant != 0xf3 && mod_rm.register == Some(RAX) => StepKind::Padding,
        (0xcc | 0xf1f, _) => StepKind::Padding,
        (0xc3 | 0xf4 | 0xf0b, _) => StepKind::Stop,
        _ if prefixes.is_locked => StepKind::Anchored,
        (0xb8 | 0xc7, _) if writes_rax && (0..512).contains(&immediate) => StepKind::SetsNumber,
        (0x31 | 0x33, _) if writes_rax && mod_rm.reg == RAX => StepKind::SetsNumber,
        (0x70..=0x7f | 0xf80..=0xf8f, _) => StepKind::Branch,
        (0xe9 | 0xeb, _) => StepKind::Jump,
        (0xff, 4) => StepKind::IndirectJump,
        (0xe8, _) | (0xff, 2) => StepKind::Call,
        _ if !mod_rm.is_relative => StepKind::Portable,
        (0x8d, _) => StepKind::Relative,
        _ => StepKind::Anchored,
    };
    let is_direct = matches!(kind, StepKind::Branch | StepKind::Jump) || opcode == 0xe8;
    let copies_rsp = match (opcode, operands) {
        (0x54, _) => mod_rm.register == Some(RSP),
        (0xff, _) => group == 6 && mod_rm.register == Some(RSP),
        _ if !prefixes.is_wide() => false,
        (0x87, _) => mod_rm.reg == RSP || mod_rm.register == Some(RSP),
        (_, Operands::FromRegister) => mod_rm.reg == RSP,
        (_, Operands::ToRegister) => mod_rm.register == Some(RSP),
        _ => false,
    };
    Some(Decoded {
        length: length as u8,
        kind,
        target: match is_direct {
            true => address.wrapping_add_signed(length as i64 + immediate),
            false => 0,
        },
        reaches_below_stack: mod_rm.is_below_stack || copies_rsp,
    })
}
