//! Where a signal found its thread, and where the program would say that it was.

use syscomb_trampoline::{Context, GATE_NUMBER_DEPTH, GATE_RESUME_DEPTH, RED_ZONE, label};

use crate::patching::thunks::{self, Origin};
use crate::patching::{page_zero, sites};
use crate::state::Thread;
use crate::sys::SITE_LENGTH;
use crate::sys::{Errno, memory};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In Rust, where nothing can be delivered.
    Runtime,
    Program,
    /// Between a site and the kernel. The context is now that of the site.
    BeforeCall,
    /// Between the kernel and the program. The context is now just past the site.
    AfterCall,
    /// On its way through a point. The context is now that of the point.
    BeforePoint,
}

/// The number of the gate's call that a signal has ended with `EINTR`, or that the kernel is
/// about to restart.
pub fn interrupted_call(interrupted: &Context) -> Option<u32> {
    let has_failed = interrupted.rip == label::gate_returned()
        && interrupted.rax as i64 == Errno(libc::EINTR).result();
    // Only the `syscall` itself puts that address there.
    let is_restarting =
        interrupted.rip == label::gate_instruction() && interrupted.rcx == label::gate_returned();
    let place = interrupted
        .rsp
        .wrapping_sub(GATE_NUMBER_DEPTH - GATE_RESUME_DEPTH);
    (has_failed || is_restarting).then(|| memory::read(place).ok())?
}

pub fn is_leaving(rip: u64) -> bool {
    (label::leaving()..label::save_end()).contains(&rip)
}

/// Rewrites `context` to what it would be had nothing been rewritten.
pub fn restore(thread: &Thread, context: &mut Context) -> Place {
    if is_leaving(context.rip) {
        // SAFETY: Rust has returned, and assembly only reads the context from here on.
        *context = unsafe { thread.context().read() };
        let has_returned = context.rcx == context.rip;
        return if has_returned {
            Place::AfterCall
        } else {
            Place::Program
        };
    }
    // An empty stack of the program's may end just where the block starts.
    if thread.block().contains(&context.rsp.wrapping_sub(1)) && context.rsp != thread.block().end {
        return Place::Runtime;
    }
    if let Some((resume, rsp, place)) = in_gate(context) {
        let rip = if place == Place::BeforeCall {
            resume - SITE_LENGTH
        } else {
            resume
        };
        let r11 = match context.rip == label::gate_instruction() {
            true => super::in_hook::mark_if_seen(context),
            false => context.flags,
        };
        *context = Context {
            rip,
            rsp,
            rcx: resume,
            r11,
            ..*context
        };
        return place;
    }
    let (rip, rsp, place) = match thunks::origin_of(context.rip) {
        Some(Origin::Replayed(address)) => (address, context.rsp, Place::Program),
        Some(Origin::Site(site)) => (site, context.rsp, Place::BeforeCall),
        Some(Origin::Point { address, pushed }) => {
            (address, context.rsp + pushed, Place::BeforePoint)
        }
        None => match sites::hopping_through(context.rip) {
            Some(site) => (site, context.rsp, Place::BeforeCall),
            None => return Place::Program,
        },
    };
    *context = Context {
        rip,
        rsp,
        ..*context
    };
    place
}

/// The address after the site and the program's `rsp`, if the thread is in the gate.
fn in_gate(&Context { rip, rsp, rcx, .. }: &Context) -> Option<(u64, u64, Place)> {
    let pushed = |place| Some((memory::read(rsp).ok()?, rsp + GATE_RESUME_DEPTH, place));
    let entries = [
        label::gate(),
        label::gate_known(),
        label::from_page_zero_popped(),
    ];
    let is_lowered = [label::gate_lowered(), label::gate_known_lowered()].contains(&rip);
    // With the `syscall` itself, to which the kernel steps back to restart a call.
    let is_pushed = (label::gate_known_pushed()..label::gate_returned()).contains(&rip)
        || (label::gate_pushed()..label::gate_end()).contains(&rip)
        || [label::gate_aside(), label::to_hook()].contains(&rip);
    match rip {
        _ if entries.contains(&rip) => Some((rcx, rsp, Place::BeforeCall)),
        _ if is_lowered => Some((rcx, rsp + RED_ZONE, Place::BeforeCall)),
        _ if is_pushed => pushed(Place::BeforeCall),
        _ if rip == label::gate_returned() => pushed(Place::AfterCall),
        _ if rip == label::gate_popped() => Some((rcx, rsp + RED_ZONE, Place::AfterCall)),
        _ if rip == label::gate_raised() => Some((rcx, rsp, Place::AfterCall)),
        _ if page_zero::leads_to_gate(rip) => {
            let resume = memory::read(rsp)
                .ok()
                .filter(|&resume| page_zero::is_return_address(resume))?;
            Some((resume, rsp + 8, Place::BeforeCall))
        }
        _ => None,
    }
}
