//! Sites in code that no `.eh_frame` describes, such as a JIT compiler's. It may
//! move, so only `call rax` will do, and all that is known of it lies ahead.

use alloc::vec;

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use syscomb_decoder::copies_stack_pointer;
use syscomb_trampoline::{Context, RED_ZONE};

use super::listing::instruction_at;
use super::patches::{self, is_one_store};
use super::sites::{self, Site};
use super::{page_zero, protection};
use crate::state::Thread;
use crate::state::file::mappings;
use crate::sys::SITE_LENGTH;
use crate::sys::memory;

/// How many instructions to follow before giving up on a proof.
const PATIENCE: usize = 256;

/// `context` stands past the site. Under the code lock.
pub fn rewrite(thread: &Thread, context: &Context, is_alone: bool) {
    let site = context.rip - SITE_LENGTH;
    // These would be prefixes that change the call, if they are not the end of something else.
    let may_be_prefixed = matches!(
        memory::read::<u8>(site - 1),
        Ok(0x66 | 0x41 | 0x43 | 0x45 | 0x47 | 0x49 | 0x4b | 0x4d | 0x4f)
    );
    let is_possible = page_zero::is_mapped()
        && (is_alone || is_one_store(site, SITE_LENGTH))
        && !may_be_prefixed
        && is_slot_dead(context);
    let patch = || {
        let protection = private_protection(thread, site)?;
        patches::unprotected(thread, site..context.rip, protection, || {
            let is_named =
                page_zero::remember_generated(site) && sites::record(site, Site::CallRax);
            is_named.then(|| {
                sites::admit_site(site);
                // SAFETY: writable now, and one store unless we are alone.
                unsafe { patches::store(site, &page_zero::CALL_RAX) };
            })
        })
        .ok()?
    };
    // If a protection is changing just now, the next trap tries again.
    if !is_possible || protection::holding_still(patch) == Some(None) {
        sites::record(site, Site::Left);
    }
}

/// The protection of the site's mapping, unless that is shared: its file must not change.
fn private_protection(thread: &Thread, site: u64) -> Option<i32> {
    let mut all = mappings(thread).ok()?.into_iter();
    let (_, rights) =
        all.find(|(range, _)| range.start <= site && site + SITE_LENGTH <= range.end)?;
    match &rights {
        b"r-xp" => Some(libc::PROT_READ | libc::PROT_EXEC),
        b"rwxp" => Some(libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC),
        _ => None,
    }
}

/// One way forward from the site.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Path {
    rip: u64,
    rsp: u64,
    rbp: Option<u64>,
}

/// Whether the eight bytes below `rsp`, where the call will push, go unread
/// on every path until a call or a return.
fn is_slot_dead(context: &Context) -> bool {
    let Context {
        rax,
        rbx,
        rdx,
        rsi,
        rdi,
        rbp,
        r8,
        r9,
        r10,
        r12,
        r13,
        r14,
        r15,
        rsp,
        rip,
        ..
    } = *context;
    let red_zone = rsp.wrapping_sub(RED_ZONE)..rsp;
    if [
        rax, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r12, r13, r14, r15,
    ]
    .iter()
    .any(|value| red_zone.contains(value))
    {
        return false;
    }
    let mut factory = InstructionInfoFactory::new();
    let mut paths = vec![Path {
        rip,
        rsp,
        rbp: Some(rbp),
    }];
    let mut done = 0;
    while let Some(&path) = paths.get(done) {
        done += 1;
        let Some(onward) = follow(path, rsp, &mut factory).filter(|_| done < PATIENCE) else {
            return false;
        };
        for next in onward.into_iter().flatten() {
            if !paths.contains(&next) {
                paths.push(next);
            }
        }
    }
    true
}

/// Where `path` goes after one instruction; `None` if that may use the bytes below `top`.
fn follow(path: Path, top: u64, factory: &mut InstructionInfoFactory) -> Option<[Option<Path>; 2]> {
    let instruction = instruction_at(path.rip);
    if instruction.is_invalid() || copies_stack_pointer(&instruction) {
        return None;
    }
    let base = match instruction.memory_base() {
        Register::RSP => Some(path.rsp),
        Register::RBP => path.rbp,
        _ => None,
    };
    if let Some(address) = base.map(|base| base.wrapping_add(instruction.memory_displacement64())) {
        let is_exact =
            instruction.memory_index() == Register::None && instruction.mnemonic() != Mnemonic::Lea;
        let end = address.saturating_add(instruction.memory_size().size().max(8) as u64);
        if (top.wrapping_sub(RED_ZONE)..top).contains(&address) && (!is_exact || end > top - 8) {
            return None;
        }
    }

    let to = |rip, path| Some(Path { rip, ..path });
    match instruction.flow_control() {
        _ if instruction.mnemonic() == Mnemonic::Syscall => {
            Some([to(instruction.next_ip(), path), None])
        }
        FlowControl::Return | FlowControl::Call | FlowControl::IndirectCall => {
            (path.rsp >= top).then_some([None; 2])
        }
        FlowControl::UnconditionalBranch => {
            Some([to(instruction.near_branch_target(), path), None])
        }
        FlowControl::ConditionalBranch => Some([
            to(instruction.near_branch_target(), path),
            to(instruction.next_ip(), path),
        ]),
        // The push overwrites the slot.
        FlowControl::Next if instruction.mnemonic() == Mnemonic::Push && path.rsp == top => {
            Some([None; 2])
        }
        FlowControl::Next => Some([
            to(
                instruction.next_ip(),
                moved(path, &instruction, factory).filter(|path| path.rsp >= top)?,
            ),
            None,
        ]),
        _ => None,
    }
}

/// `rsp` and `rbp` after an instruction, if `rsp` is still known.
fn moved(
    path: Path,
    instruction: &Instruction,
    factory: &mut InstructionInfoFactory,
) -> Option<Path> {
    let used = factory.info(instruction).used_registers();
    let writes = |register| {
        let is_read = |access| matches!(access, OpAccess::Read | OpAccess::CondRead);
        used.iter()
            .any(|used| used.register().full_register() == register && !is_read(used.access()))
    };
    let rsp = match (
        instruction.mnemonic(),
        instruction.stack_pointer_increment(),
    ) {
        _ if !writes(Register::RSP) => path.rsp,
        (Mnemonic::Leave, _) => path.rbp?.wrapping_add(8),
        (Mnemonic::Add, _) => path.rsp.wrapping_add(instruction.try_immediate(1).ok()?),
        (_, 0) => return None,
        (_, increment) => path.rsp.wrapping_add_signed(increment.into()),
    };
    Some(Path {
        rsp,
        rbp: path.rbp.filter(|_| !writes(Register::RBP)),
        ..path
    })
}
