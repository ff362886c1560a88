//! Generated code near the program's: one slot for each detour.

use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Release};

use syscomb_trampoline::{LOAD_ROUTE, RED_ZONE, label};

use super::patches::{self, jump};
use crate::state::Thread;
use crate::sys::{Errno, PAGE, call};

const AREA_SIZE: u64 = 128 << 10;
/// Thread stacks soon fill all that is within reach of a library, so its areas come in a batch.
const AREAS_FOR_LIBRARIES: u64 = 8;
const SLOT_SIZE: u64 = 128;
const CODE_OFFSET: u64 = size_of::<Header>() as u64;
const CODE_SIZE: usize = (SLOT_SIZE - CODE_OFFSET) as usize;
const PROTECTION: i32 = libc::PROT_READ | libc::PROT_EXEC;
/// Half of what `rel32` spans, which leaves the rest for an object's data.
const REACH: u64 = 1 << 30;

static AREAS: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Use {
    Site = 1,
    Point,
    /// A point with no room for a jump, which a fault leads here from.
    TrappingPoint,
}

/// The start of each slot. Its code reads the addresses.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    /// The first instruction that the thunk stands in for.
    pub origin: u64,
    /// The instruction after the last.
    pub resume: u64,
    /// `syscomb_gate` or `syscomb_point`.
    pub callee: u64,
    pub used_for: Use,
    /// How many bytes a site's thunk replays.
    pub replayed: u32,
}

/// The offsets in a point's thunk, with how far each has lowered `rsp`. The
/// last is the first displaced instruction.
pub const POINT_PROLOGUE: [(u64, u64); 5] = [
    (0, 0),
    (5, RED_ZONE),
    (11, RED_ZONE + 8),
    (16, RED_ZONE + 16),
    (22, 0),
];

struct Staged {
    slot: u64,
    header: Header,
    code: Vec<u8>,
}

pub struct Thunks {
    /// What is unused of each area.
    free: Vec<Range<u64>>,
    staged: Vec<Staged>,
}

impl Thunks {
    pub const fn new() -> Thunks {
        Thunks {
            free: Vec::new(),
            staged: Vec::new(),
        }
    }

    /// Reserves a thunk within reach of `text`, and returns the address of its
    /// code, which `build` is given too. It is there after [`Thunks::commit`].
    pub fn stage(
        &mut self,
        thread: &Thread,
        text: &Range<u64>,
        header: Header,
        build: impl FnOnce(u64) -> Option<Vec<u8>>,
    ) -> Option<u64> {
        let index = match self
            .free
            .iter()
            .position(|free| !free.is_empty() && is_near(free.start, text))
        {
            Some(index) => index,
            None => self.add_area(thread, text)?,
        };
        let slot = self.free[index].start;
        let code = build(slot + CODE_OFFSET).filter(|code| code.len() <= CODE_SIZE)?;
        self.free[index].start += SLOT_SIZE;
        self.staged.push(Staged { slot, header, code });
        Some(slot + CODE_OFFSET)
    }

    pub fn commit(&mut self, thread: &Thread) -> Result<(), Errno> {
        let staged = core::mem::take(&mut self.staged);
        for run in staged.chunk_by(|one, next| one.slot + SLOT_SIZE == next.slot) {
            let range = run[0].slot..run[run.len() - 1].slot + SLOT_SIZE;
            patches::unprotected(thread, range, PROTECTION, || {
                for Staged { slot, header, code } in run {
                    // SAFETY: a writable slot, to which nothing leads yet.
                    unsafe {
                        (*slot as *mut Header).write(*header);
                        patches::store(slot + CODE_OFFSET, code);
                    }
                }
            })?;
        }
        Ok(())
    }

    fn add_area(&mut self, thread: &Thread, text: &Range<u64>) -> Option<usize> {
        let first = self.free.len();
        let map = |address, count: u64, flags| {
            AREAS.get(first + count as usize - 1)?;
            let (size, flags) = (
                count * AREA_SIZE,
                flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            );
            // SAFETY: replaces no mapping.
            let start = unsafe {
                thread.syscall(call!(SYS_mmap, address, size, PROTECTION, flags, u64::MAX))
            };
            start.ok().map(|start| start..start + size)
        };
        // Libraries lie where the kernel puts new mappings. A program has room
        // below it, and its heap above.
        let anywhere = || {
            is_near(label::gate(), text)
                .then(|| map(0, AREAS_FOR_LIBRARIES, 0))
                .flatten()
        };
        let below =
            (1..13).filter_map(|step| (text.start & !(PAGE - 1)).checked_sub(AREA_SIZE << step));
        let mut below = below.filter(|&address| address >= AREA_SIZE && is_near(address, text));
        let memory = anywhere()
            .filter(|memory| is_near(memory.start, text))
            .or_else(|| below.find_map(|address| map(address, 1, libc::MAP_FIXED_NOREPLACE)))?;
        for area in memory.step_by(AREA_SIZE as usize) {
            AREAS[self.free.len()].store(area, Release);
            self.free.push(area..area + AREA_SIZE);
        }
        Some(first)
    }
}

fn is_near(address: u64, text: &Range<u64>) -> bool {
    address.abs_diff(text.start) < REACH && address.abs_diff(text.end) < REACH
}

/// Appends an instruction whose last four bytes address `target` relative to `rip`.
pub fn push_relative(code: &mut Vec<u8>, start: u64, opcode: &[u8], target: u64) {
    code.extend(opcode);
    let next = start + code.len() as u64 + 4;
    code.extend((target.wrapping_sub(next) as u32).to_le_bytes());
}

/// The address of a header's field, for the code that starts at `start`.
pub fn field(start: u64, offset: usize) -> u64 {
    start - CODE_OFFSET + offset as u64
}

/// A site's thunk, which first runs the instructions `replayed`.
pub fn site_code(start: u64, replayed: &[u8], &Header { resume, callee, .. }: &Header) -> Vec<u8> {
    const LEA_RCX: &[u8] = &[0x48, 0x8d, 0x0d];
    const JMP_MEMORY: &[u8] = &[0xff, 0x25];
    let mut code = replayed.to_vec();
    if callee == label::gate_known() {
        code.extend(LOAD_ROUTE);
    }
    push_relative(&mut code, start, LEA_RCX, resume);
    if start.abs_diff(callee) < REACH {
        code.extend(jump(start + code.len() as u64, callee));
    } else {
        push_relative(
            &mut code,
            start,
            JMP_MEMORY,
            field(start, core::mem::offset_of!(Header, callee)),
        );
    }
    code
}

/// What an address in a thunk stands for.
pub enum Origin {
    Replayed(u64),
    Site(u64),
    Point { address: u64, pushed: u64 },
}

pub fn areas() -> impl Iterator<Item = Range<u64>> {
    let starts = AREAS
        .iter()
        .map(|area| area.load(Acquire))
        .take_while(|&start| start != 0);
    starts.map(|start| start..start + AREA_SIZE)
}

fn header_at(slot: u64) -> Option<Header> {
    let used_for = slot + core::mem::offset_of!(Header, used_for) as u64;
    // SAFETY: in an area, so readable; a slot is all zeros until it has a header.
    unsafe {
        ((used_for as *const u32).read_volatile() != 0).then(|| (slot as *const Header).read())
    }
}

pub fn origin_of(address: u64) -> Option<Origin> {
    areas().find(|area| area.contains(&address))?;
    let header = header_at(address & !(SLOT_SIZE - 1))?;
    let offset = (address % SLOT_SIZE).checked_sub(CODE_OFFSET)?;
    match header.used_for {
        Use::Site if offset < header.replayed.into() => {
            Some(Origin::Replayed(header.origin + offset))
        }
        Use::Site => Some(Origin::Site(header.origin + u64::from(header.replayed))),
        // Later displaced instructions have no address left to go back to.
        Use::Point | Use::TrappingPoint => {
            let (_, pushed) = POINT_PROLOGUE
                .into_iter()
                .find(|&(start, _)| start == offset)?;
            Some(Origin::Point {
                address: header.origin,
                pushed,
            })
        }
    }
}

/// The newest thunk for a trapping point at `address`.
pub fn of_trapping_point(address: u64) -> Option<u64> {
    let slots = areas().flat_map(|area| {
        area.step_by(SLOT_SIZE as usize)
            .map_while(|slot| Some((slot, header_at(slot)?)))
    });
    let matching = slots
        .filter(|(_, header)| header.used_for == Use::TrappingPoint && header.origin == address);
    matching.last().map(|(slot, _)| slot + CODE_OFFSET)
}
