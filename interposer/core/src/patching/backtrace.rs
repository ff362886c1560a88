//! Who made a call: the site is most often in a libc wrapper, which tells nobody much.

use core::sync::atomic::Ordering::Relaxed;

use gimli::{
    CfaRule, Register, RegisterRule, UnwindContext, UnwindContextStorage, UnwindTableRow, X86_64,
};
use syscomb_events::Frame;
use syscomb_trampoline::Context;

use super::{go, objects};
use crate::sys::memory;

/// By DWARF number; the last is the return address.
type Registers = [u64; 17];
const RSP: usize = X86_64::RSP.0 as usize;
const RIP: usize = X86_64::RA.0 as usize;

struct OnStack;

impl UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); 20];
    type Stack = [UnwindTableRow<usize, OnStack>; 4];
}

#[inline(never)]
pub fn from(context: &Context) -> [Option<Frame<'static>>; 4] {
    let Context {
        rax,
        rdx,
        rcx,
        rbx,
        rsi,
        rdi,
        rbp,
        rsp,
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rip,
        ..
    } = *context;
    if let Some(callers) = go::callers(rip, rbp) {
        let mut addresses = [rip].into_iter().chain(callers);
        return core::array::from_fn(|_| addresses.next().map(frame_at));
    }
    let mut next = Some([
        rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip,
    ]);
    core::array::from_fn(|depth| {
        let registers = next.filter(|registers| registers[RIP] != 0)?;
        // A return address may be the first byte of the next function.
        next = caller(&registers, registers[RIP] - u64::from(depth > 0));
        Some(frame_at(registers[RIP]))
    })
}

fn frame_at(address: u64) -> Frame<'static> {
    match objects::containing(address) {
        Some(object) => Frame {
            object: &object.layout.path,
            address: address.wrapping_sub(object.bias),
        },
        None => Frame {
            object: b"",
            address,
        },
    }
}

fn caller(registers: &Registers, address: u64) -> Option<Registers> {
    // Once the program has unmapped a file, other code may come to lie there.
    let object = objects::containing(address).filter(|it| !it.is_disturbed.load(Relaxed))?;
    let frames = object.frames.as_ref()?;
    let (section, bases) = frames.section();
    let mut unwinder = UnwindContext::<usize, OnStack>::new_in();
    let (entry, _) = frames.entry_before(address)?;
    let row = entry
        .unwind_info_for_address(&section, &bases, &mut unwinder, address)
        .ok()?;
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else {
        return None;
    };
    let frame = registers
        .get(usize::from(register.0))?
        .wrapping_add_signed(offset);

    let mut restored = *registers;
    (restored[RSP], restored[RIP]) = (frame, 0);
    for (register, rule) in row.registers() {
        let value = match *rule {
            RegisterRule::Offset(offset) => memory::read(frame.wrapping_add_signed(offset)).ok()?,
            RegisterRule::Register(other) => *registers.get(usize::from(other.0))?,
            _ => continue,
        };
        *restored.get_mut(usize::from(register.0))? = value;
    }
    Some(restored)
}
