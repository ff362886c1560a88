//! The page at address zero, into which `call rax` leads, and the faults that
//! keep it invisible.
//!
//! ```text
//! 0: eb 66 90 eb 66 90 ... 90 90 90 | 512: jmp to the landing page | hlt hlt hlt ...
//! ```
//!
//! Any byte may be jumped to. In the sled, `eb 66` skips ahead and `66 90` is a
//! nop. Past it, each byte faults, including those of the jump's displacement.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use syscomb_config::syscalls::LIMIT;
use syscomb_trampoline::{Context, UserContext, label};

use super::objects;
use super::sites::{self, Site};
use crate::state::Thread;
use crate::sys::SITE_LENGTH;
use crate::sys::{Errno, PAGE, call, memory};

pub const CALL_RAX: [u8; 2] = [0xff, 0xd0];

const HLT: u8 = 0xf4;
const NOP: u8 = 0x90;
const STRIDE: [u8; 3] = [0xeb, 0x66, NOP];
const STRIDE_REACH: usize = 2 + STRIDE[1] as usize;
/// `jmp rel32`, whose displacement reads as hlt, hlt, hlt, insb.
const LEAP: [u8; 5] = [0xe9, HLT, HLT, HLT, 0x6c];
const LANDING: u64 = (LIMIT + LEAP.len()) as u64 + 0x6cf4_f4f4;
const LANDING_PAGE: u64 = LANDING & !(PAGE - 1);
const SEGV_MAPERR: i32 = 1;

static IS_MAPPED: AtomicBool = AtomicBool::new(false);

/// The bytes around sites in generated code, by which a copy of one is known.
static FINGERPRINTS: [AtomicU64; 512] = [const { AtomicU64::new(0) }; 512];
static FINGERPRINT_COUNT: AtomicUsize = AtomicUsize::new(0);

pub fn is_mapped() -> bool {
    IS_MAPPED.load(Relaxed)
}

/// The kernel makes the page unreadable where it has protection keys.
pub fn map(thread: &Thread, may_be_readable: bool) -> Result<(), Errno> {
    let mut sled = [HLT; PAGE as usize];
    sled[..LIMIT].fill(NOP);
    for stride in sled[..LIMIT - STRIDE_REACH].chunks_exact_mut(STRIDE.len()) {
        stride.copy_from_slice(&STRIDE);
    }
    sled[LIMIT..][..LEAP.len()].copy_from_slice(&LEAP);
    map_code(thread, 0, &sled)?;

    let mut landing = [HLT; PAGE as usize];
    // movabs r11, syscomb_from_page_zero; jmp r11
    let onward = [
        &[0x49, 0xbb][..],
        &label::from_page_zero().to_le_bytes(),
        &[0x41, 0xff, 0xe3],
    ]
    .concat();
    landing[(LANDING - LANDING_PAGE) as usize..][..onward.len()].copy_from_slice(&onward);
    let is_hidden = may_be_readable || memory::read::<u8>(0).is_err();
    let result = if is_hidden {
        map_code(thread, LANDING_PAGE, &landing)
    } else {
        Err(Errno(libc::EACCES))
    };
    IS_MAPPED.store(result.is_ok(), Relaxed);
    result.inspect_err(|_| unmap(thread, 0))
}

fn map_code(thread: &Thread, address: u64, code: &[u8]) -> Result<(), Errno> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: replaces no mapping, and touches only the new one.
    unsafe {
        thread.syscall(call!(
            SYS_mmap,
            address,
            PAGE,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            u64::MAX
        ))?;
        memory::copy(address, code.as_ptr() as u64, code.len())
            .and_then(|()| thread.syscall(call!(SYS_mprotect, address, PAGE, libc::PROT_EXEC)))
            .map(drop)
            .inspect_err(|_| unmap(thread, address))
    }
}

fn unmap(thread: &Thread, address: u64) {
    // SAFETY: a page that `map_code` has just made.
    let _ = unsafe { thread.syscall(call!(SYS_munmap, address, PAGE)) };
}

/// Whether a site there would find the gate without a fault, and evict no other.
pub fn has_room_for(site: u64) -> bool {
    let resume = site + SITE_LENGTH;
    is_mapped() && [0, !resume].contains(&sites::cache_slot(resume).load(Relaxed))
}

/// The four bytes before a site and the two after it, around a `call rax`.
fn fingerprint(site: u64) -> u64 {
    let mut bytes = [0; 8];
    memory::read_some(site.wrapping_sub(4), &mut bytes[..4]);
    bytes[4..6].copy_from_slice(&CALL_RAX);
    memory::read_some(site + SITE_LENGTH, &mut bytes[6..]);
    u64::from_le_bytes(bytes)
}

fn has_fingerprint(print: u64) -> bool {
    FINGERPRINTS
        .iter()
        .take(FINGERPRINT_COUNT.load(Relaxed))
        .any(|known| known.load(Relaxed) == print)
}

/// Fails if there is no room, and the site must then stay as it is. Under the code lock.
pub fn remember_generated(site: u64) -> bool {
    let print = fingerprint(site);
    if !has_fingerprint(print) {
        let Some(slot) = FINGERPRINTS.get(FINGERPRINT_COUNT.load(Relaxed)) else {
            return false;
        };
        slot.store(print, Relaxed);
        FINGERPRINT_COUNT.fetch_add(1, Relaxed);
    }
    true
}

fn is_site(site: u64) -> bool {
    let is_copy = || objects::containing(site).is_none() && has_fingerprint(fingerprint(site));
    memory::read(site) == Ok(CALL_RAX) && (sites::get(site) == Some(Site::CallRax) || is_copy())
}

pub fn is_return_address(resume: u64) -> bool {
    is_site(resume.wrapping_sub(SITE_LENGTH))
}

/// Whether `address` lies between a `call rax` and the gate.
pub fn leads_to_gate(address: u64) -> bool {
    is_mapped()
        && (address < PAGE
            || address & !(PAGE - 1) == LANDING_PAGE
            || (label::from_page_zero()..label::from_page_zero_popped()).contains(&address))
}

/// Whether a fault came of a rewritten site's number lying beyond the sled. If
/// so, `context` is put back at the site.
pub fn recover_call(context: &mut Context) -> bool {
    if !is_mapped() {
        return false;
    }
    if context.rip == context.rax
        && let Ok(resume) = memory::read::<u64>(context.rsp)
        && is_return_address(resume)
    {
        (context.rip, context.rsp) = (resume - SITE_LENGTH, context.rsp + 8);
        return true;
    }
    // The call itself faults on a number that is no address, or on a bad stack.
    is_site(context.rip)
}

/// The code and address that a fault would have had without page zero, if they differ.
pub fn as_native_fault(frame: &mut UserContext, address: u64) -> Option<(i32, u64)> {
    const PAGE_FAULT: u64 = 14;
    const USER_FETCH: u64 = 0x14;
    let context = &mut frame.registers;
    if !leads_to_gate(context.rip) {
        return (is_mapped() && address < PAGE && frame.trap_number == PAGE_FAULT)
            .then_some((SEGV_MAPERR, address));
    }
    if context.rip >= PAGE {
        context.rip = called_address(context).unwrap_or(0);
    }
    (frame.trap_number, frame.error_code, frame.fault_address) =
        (PAGE_FAULT, USER_FETCH, context.rip);
    Some((SEGV_MAPERR, context.rip))
}

/// The sled forgets where it was entered, but a call through a register leaves that in the register.
fn called_address(context: &Context) -> Option<u64> {
    const REX_B: u8 = 0x41;
    let Context {
        rax,
        rdx,
        rbx,
        rbp,
        rsi,
        rdi,
        r8,
        r9,
        r10,
        r12,
        r13,
        r14,
        r15,
        ..
    } = *context;
    // rcx and r11 are lost, and rsp is no target.
    let registers = [
        rax, 0, rdx, rbx, 0, rbp, rsi, rdi, r8, r9, r10, 0, r12, r13, r14, r15,
    ];
    let resume = memory::read::<u64>(context.rsp).ok()?;
    let [prefix, 0xff, operand @ 0xd0..=0xd7] =
        memory::read::<[u8; 3]>(resume.wrapping_sub(3)).ok()?
    else {
        return None;
    };
    let index = usize::from(operand & 7) + if prefix == REX_B { 8 } else { 0 };
    Some(registers[index]).filter(|&address| address < PAGE)
}
