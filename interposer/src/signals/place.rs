//! Where a signal found its thread, and where the program would say that it was.

use syscomb_trampoline::{Context, RED_ZONE, label};

use crate::code::thunks::{self, Origin};
use crate::code::{page_zero, sites};
use crate::dispatch::SITE_LENGTH;
use crate::sys::memory;
use crate::thread::Thread;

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
    if thread.block().contains(&context.rsp) {
        return Place::Runtime;
    }
    if let Some((resume, rsp, place)) = in_gate(context) {
        let rip = if place == Place::BeforeCall {
            resume - SITE_LENGTH
        } else {
            resume
        };
        *context = Context {
            rip,
            rsp,
            rcx: resume,
            r11: context.flags,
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
    let pushed = |place| Some((memory::read(rsp).ok()?, rsp + RED_ZONE + 8, place));
    let is_side_path =
        (label::gate_optional_mask()..label::gate_optional_mask_end()).contains(&rip);
    match rip {
        _ if rip == label::gate() || rip == label::from_page_zero_popped() => {
            Some((rcx, rsp, Place::BeforeCall))
        }
        _ if rip == label::gate_lowered() => Some((rcx, rsp + RED_ZONE, Place::BeforeCall)),
        // The kernel steps back to the instruction to restart a call.
        _ if (label::gate_pushed()..label::gate_returned()).contains(&rip) || is_side_path => {
            pushed(Place::BeforeCall)
        }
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
