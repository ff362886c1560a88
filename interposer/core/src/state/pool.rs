//! The blocks that threads live in. They are reused and never unmapped, so
//! finding one takes no lock, and giving one up takes no syscall.

use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64};

use syscomb_trampoline::{BLOCK_SIZE, CORE_OFFSET};

use super::run::run;
use super::{Thread, hook};
use crate::sys::{anonymous_memory, call};

/// Chunk `n` holds `FIRST_CHUNK << n` blocks.
const FIRST_CHUNK: usize = 2;
const CHUNK_COUNT: usize = 17;
const CAPACITY: usize = first_index(CHUNK_COUNT);

static CHUNKS: [AtomicU64; CHUNK_COUNT] = [const { AtomicU64::new(0) }; CHUNK_COUNT];
static CLAIMS: [AtomicBool; CAPACITY] = [const { AtomicBool::new(false) }; CAPACITY];

const fn first_index(chunk: usize) -> usize {
    FIRST_CHUNK * ((1 << chunk) - 1)
}

/// Below each block lies the hook's memory, if there is a hook.
fn stride() -> usize {
    hook::memory_size() + BLOCK_SIZE
}

/// Every mapped block, with its claim.
fn blocks() -> impl Iterator<Item = (u64, &'static AtomicBool)> {
    let bases = CHUNKS
        .iter()
        .map(|base| base.load(Acquire))
        .take_while(|&base| base != 0);
    bases.enumerate().flat_map(|(chunk, base)| {
        let claims = &CLAIMS[first_index(chunk)..first_index(chunk + 1)];
        (base..).step_by(stride()).zip(claims)
    })
}

/// Maps one more chunk, unless another thread has just done so.
fn grow(caller: &Thread) -> bool {
    let Some(chunk) = CHUNKS.iter().position(|base| base.load(Relaxed) == 0) else {
        return false;
    };
    let size = (FIRST_CHUNK << chunk) * stride() + BLOCK_SIZE;
    // SAFETY: maps fresh memory.
    let Ok(address) = (unsafe { caller.syscall(anonymous_memory(size)) }) else {
        return false;
    };
    let base = address.next_multiple_of(BLOCK_SIZE as u64) + hook::memory_size() as u64;
    for block in (base..).step_by(stride()).take(FIRST_CHUNK << chunk) {
        hook::end_stack(caller, block);
    }
    if CHUNKS[chunk]
        .compare_exchange(0, base, Release, Relaxed)
        .is_err()
    {
        // SAFETY: mapped above, and never shared.
        let _ = unsafe { caller.syscall(call!(SYS_munmap, address, size)) };
    }
    true
}

/// Makes room for `count` threads now, for a state that could not later.
pub fn reserve(caller: &Thread, count: usize) {
    while blocks().nth(count).is_none() && grow(caller) {}
}

/// A fresh thread in a block of its own.
pub fn claim(caller: &Thread) -> Option<&'static Thread> {
    place(caller, true)
}

/// A thread that only names a state. Under the `seccomp` layer alone, GS points
/// to one of these, so that the kernel itself passes the state on to children.
pub fn claim_stackless(caller: &Thread) -> Option<&'static Thread> {
    place(caller, false)
}

fn place(caller: &Thread, has_stack: bool) -> Option<&'static Thread> {
    loop {
        let is_won = |claim: &AtomicBool| !claim.load(Relaxed) && !claim.swap(true, AcqRel);
        if let Some((block, claim)) = blocks().find(|(_, claim)| is_won(claim)) {
            let address = block + CORE_OFFSET as u64;
            let mut thread = Thread::new();
            thread.core.stack = if has_stack { address } else { 0 };
            thread.claim.set(Some(claim));
            // SAFETY: the claim makes the block ours, and it stays mapped.
            return Some(unsafe {
                (address as *mut Thread).write(thread);
                Thread::containing(block)
            });
        }
        if !grow(caller) {
            return None;
        }
    }
}

/// All tasks in this address space. One may be half made or half gone, so
/// read only their atomics.
pub fn threads() -> impl Iterator<Item = &'static Thread> {
    let claimed = blocks().filter(|(_, claim)| claim.load(Acquire));
    // SAFETY: a mapped block, in which even zeros are valid atomics.
    claimed.map(|(block, _)| unsafe { Thread::containing(block) })
}

/// Each with the hook's memory below it.
pub fn unused_blocks() -> impl Iterator<Item = Range<u64>> {
    let unused = blocks().filter(|(_, claim)| !claim.load(Acquire));
    unused.map(|(block, _)| block - hook::memory_size() as u64..block + BLOCK_SIZE as u64)
}

/// The other threads of the same process.
pub fn siblings(thread: &Thread) -> impl Iterator<Item = &'static Thread> {
    threads().filter(move |&other| {
        !core::ptr::eq(other, thread) && other.task().pid == thread.task().pid
    })
}

/// Whether no other task can be running the program's code.
pub fn is_alone(thread: &Thread) -> bool {
    thread.is_interposed() && threads().nth(1).is_none()
}

/// After a fork, where only `survivor` lives on.
pub fn release_all_but(survivor: &Thread) {
    for (block, claim) in blocks() {
        if block != survivor.block().start && claim.load(Relaxed) {
            claim.store(false, Relaxed);
        }
    }
}

/// Waits out the calls that other threads have checked against older rules.
pub fn await_others_syscalls(thread: &Thread) {
    for sibling in siblings(thread) {
        while sibling.is_in_own_syscall.load(SeqCst) {
            thread.pause();
        }
    }
}

/// Sends the next call of each other thread to Rust, where it is given its routes anew.
pub fn close_siblings_routes(thread: &Thread) {
    siblings(thread).for_each(|sibling| run().closed.give_to(sibling));
}
