//! Makes and traces a call that needs no other emulation.

use syscomb_events::signatures::{Kind, signature};

use crate::events::calls::{outcome_of, post_reading};
use crate::signals::perform;
use crate::state::Thread;
use crate::sys::{Syscall, SyscallResult, memory};

pub fn make(thread: &Thread, call: Syscall) -> SyscallResult {
    // The kernel replaces this with the address's whole length, even if less of it fits.
    let kinds = signature(call.number).map_or(&[][..], |signature| signature.args());
    let address = kinds.iter().position(|&kind| kind == Kind::AddressOut);
    let room = address.map(|at| {
        (
            call.args[at],
            memory::read::<u32>(call.args[at + 1]).unwrap_or(0),
        )
    });
    let read = |address, buffer: &mut [u8]| match room {
        Some((start, room)) if start == address => {
            memory::read_some(address, buffer).min(room as usize)
        }
        _ => memory::read_some(address, buffer),
    };
    let answer = perform(thread, call);
    outcome_of(answer).inspect(|&outcome| post_reading(thread, &call, outcome, None, read));
    answer
}
