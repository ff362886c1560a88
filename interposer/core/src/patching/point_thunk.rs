//! The detour at a point: a jump over its first instructions, to a thunk that
//! calls `syscomb_point`, runs them, and jumps back.

use alloc::format;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::mem::offset_of;
use core::ops::Range;

use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code as Opcode, Decoder, DecoderOptions, Instruction,
    InstructionBlock, Register,
};
use syscomb_decoder::decode;
use syscomb_trampoline::label;

use super::listing::{Listing, StepKind};
use super::objects::{self, Object};
use super::patches::{self, Patches, jump, short_jump};
use super::strategy::{JUMP_LENGTH, find_padding};
use super::thunks::{self, Header, POINT_PROLOGUE, Use};
use super::{Code, breakpoints};
use crate::state::Thread;
use crate::state::run::run;

const HLT: u8 = 0xf4;
const SHORT_JUMP_LENGTH: u64 = 2;
const LONGEST_INSTRUCTION: u64 = 15;
const IMMOVABLE: &str =
    "its first instructions cannot be moved, or no memory can be mapped near them";

enum Way {
    Jump,
    Hop {
        padding: u64,
    },
    /// Costs microseconds on each pass, but fits over any instruction.
    Trap,
}

/// Makes a thread that reaches `address` move to `state`. Nothing is running there.
pub fn place(thread: &Thread, code: &mut Code, address: u64, state: u32) -> Result<(), String> {
    let object = object_at(address)?;
    let address = breakpoints::step_over(thread, object, &mut code.patches, address)?;
    let choice = choose(object, &code.patches, address)?;
    divert(thread, code, object, address, state, choice)
}

fn object_at(address: u64) -> Result<&'static Object, &'static str> {
    objects::containing(address).ok_or("its address is not in executable code")
}

fn divert(
    thread: &Thread,
    code: &mut Code,
    object: &Object,
    address: u64,
    state: u32,
    (way, end): (Way, u64),
) -> Result<(), String> {
    if !code.patches.is_free(address..end) {
        return Err("another point is at the same place, or within five bytes of it".into());
    }
    let displaced = code.patches.original(address..end);
    let used_for = if matches!(way, Way::Trap) {
        Use::TrappingPoint
    } else {
        Use::Point
    };
    let header = Header {
        origin: address,
        resume: end,
        callee: label::point(),
        used_for,
        replayed: 0,
    };
    let thunk = code
        .thunks
        .stage(thread, &object.text, header, |start| {
            build(start, state, &displaced, address)
        })
        .ok_or(IMMOVABLE)?;

    let mut claims = Vec::new();
    let stores = match way {
        Way::Jump => vec![(address, jump(address, thunk).to_vec())],
        Way::Hop { padding } => {
            claims.push(padding..padding + JUMP_LENGTH);
            vec![
                (padding, jump(padding, thunk).to_vec()),
                (address, short_jump(address, padding).to_vec()),
            ]
        }
        Way::Trap => vec![(address, vec![HLT])],
    };
    claims.push(address..end.max(address + stores[stores.len() - 1].1.len() as u64));
    for range in &claims {
        code.patches.claim(range.clone(), 0);
    }
    let write = |(place, bytes): &(u64, Vec<u8>)| {
        // SAFETY: writable meanwhile, and nothing is running there.
        let store = || unsafe { patches::store(*place, bytes) };
        patches::unprotected_text(thread, object, *place..place + bytes.len() as u64, store)
    };
    let written = code
        .thunks
        .commit(thread)
        .and_then(|()| stores.iter().try_for_each(write));
    written.map_err(|errno| {
        format!("code cannot be made writable ({errno}), as under MemoryDenyWriteExecute or in a state without mprotect")
    })?;
    (code.placed_points).add(&code.patches, state, &claims, object.protection);
    Ok(())
}

/// How to divert `address`, and where the instructions that this displaces end.
fn choose(object: &Object, patches: &Patches, address: u64) -> Result<(Way, u64), &'static str> {
    let listing =
        Listing::before(object, patches, address).filter(|listing| listing.body.contains(&address));
    if let Some(listing) = &listing {
        let index = listing
            .index_of(address)
            .ok_or("its address is in the middle of an instruction")?;
        let displace = |length| {
            let is_spared = || !is_entered(object, patches, listing, address + 1..address + length);
            displace(listing, index, length).filter(|_| is_spared())
        };
        if let Some(end) = displace(JUMP_LENGTH) {
            return Ok((Way::Jump, end));
        }
        if let Some(end) = displace(SHORT_JUMP_LENGTH)
            && let Some(padding) = find_padding(object, patches, listing, address)
        {
            return Ok((Way::Hop { padding }, end));
        }
    }
    if !run().config.has_dispatch {
        // It would take a signal handler, or a stack of ours: such code may be a goroutine's.
        return Err("there is no safe room for a jump, so it needs the interposer layer");
    }
    let bytes = patches.original(address..(address + LONGEST_INSTRUCTION).min(object.text.end));
    let first = decode(&bytes, address).ok_or("there is no instruction at its address")?;
    match u64::from(first.length) {
        length @ JUMP_LENGTH.. if listing.is_none() => Ok((Way::Jump, address + length)),
        length => Ok((Way::Trap, address + length)),
    }
}

/// Whether the function, or a part that it jumps to such as its `.cold` one, jumps into `range`.
fn is_entered(object: &Object, patches: &Patches, listing: &Listing, range: Range<u64>) -> bool {
    let enters = |listing: &Listing| listing.jump_targets().any(|target| range.contains(&target));
    let exits = listing
        .jump_targets()
        .filter(|target| !listing.body.contains(target));
    enters(listing)
        || exits
            .filter_map(|exit| Listing::before(object, patches, exit))
            .any(|part| enters(&part))
}

/// The end of the instructions that a patch of `length` bytes at step `index`
/// covers, if nothing can jump to any but the first.
fn displace(listing: &Listing, index: usize, length: u64) -> Option<u64> {
    let needed = listing.steps[index].address + length;
    // In the middle of a function, a jump table or a cold part may lead anywhere.
    let are_all_branches_known = index == 0 || listing.is_closed;
    for (position, step) in listing.steps.iter().enumerate().skip(index) {
        if position > index
            && (step.is_target || !are_all_branches_known || step.address >= listing.body.end)
        {
            return None;
        }
        let spare = |padding: Range<u64>| padding.end >= needed;
        if step.end() >= needed || listing.padding_after(position).is_some_and(spare) {
            return Some(step.end());
        }
        // A call returns to what follows it, and a site must stay where it can be rewritten.
        if !step.kind.falls_through() || matches!(step.kind, StepKind::Call | StepKind::Syscall) {
            return None;
        }
    }
    None
}

fn build(start: u64, state: u32, displaced: &[u8], origin: u64) -> Option<Vec<u8>> {
    const LOWER_STACK: [u8; 5] = [0x48, 0x8d, 0x64, 0x24, 0x80];
    const PUSH_MEMORY: &[u8] = &[0xff, 0x35];
    const PUSH_CONSTANT: u8 = 0x68;
    const CALL_MEMORY: &[u8] = &[0xff, 0x15];
    let mut code = LOWER_STACK.to_vec();
    thunks::push_relative(
        &mut code,
        start,
        PUSH_MEMORY,
        thunks::field(start, offset_of!(Header, origin)),
    );
    code.push(PUSH_CONSTANT);
    code.extend(state.wrapping_neg().to_le_bytes());
    thunks::push_relative(
        &mut code,
        start,
        CALL_MEMORY,
        thunks::field(start, offset_of!(Header, callee)),
    );
    assert_eq!(code.len() as u64, POINT_PROLOGUE[4].0);

    let resume = origin + displaced.len() as u64;
    // Most are, and the process is then spared the encoder's tables.
    if is_portable(displaced) {
        code.extend(displaced);
        code.extend(jump(start + code.len() as u64, resume));
        return Some(code);
    }
    let mut instructions: Vec<Instruction> =
        Decoder::with_ip(64, displaced, origin, DecoderOptions::NONE)
            .into_iter()
            .collect();
    // A call must seem to come from the function, or nothing could unwind through it.
    let call = instructions.pop_if(|last| last.is_call_near() || last.is_call_near_indirect());
    append(&mut code, start, &instructions)?;
    if let Some(mut call) = call {
        if call.memory_base() == Register::RSP {
            call.set_memory_displacement64(call.memory_displacement64().wrapping_add(8));
            call.set_memory_displ_size(1);
        }
        call.set_code(if call.is_call_near() {
            Opcode::Jmp_rel32_64
        } else {
            Opcode::Jmp_rm64
        });
        thunks::push_relative(
            &mut code,
            start,
            PUSH_MEMORY,
            thunks::field(start, offset_of!(Header, resume)),
        );
        append(&mut code, start, &[call])?;
    } else {
        code.extend(jump(start + code.len() as u64, resume));
    }
    Some(code)
}

fn is_portable(mut bytes: &[u8]) -> bool {
    use StepKind::{Padding, Portable, SetsNumber, Stop};
    while let Some(first) =
        decode(bytes, 0).filter(|it| matches!(it.kind, Portable | SetsNumber | Padding | Stop))
    {
        bytes = &bytes[first.length.into()..];
    }
    bytes.is_empty()
}

fn append(code: &mut Vec<u8>, start: u64, instructions: &[Instruction]) -> Option<()> {
    let block = InstructionBlock::new(instructions, start + code.len() as u64);
    code.extend(
        BlockEncoder::encode(64, block, BlockEncoderOptions::NONE)
            .ok()?
            .code_buffer,
    );
    Some(())
}
