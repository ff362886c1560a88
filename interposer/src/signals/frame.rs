//! Entering the program's handlers with the frame that the kernel would have
//! built, and returning from them.

use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;

use syscomb_events::Outcome;
use syscomb_trampoline::{Context, RED_ZONE, UserContext, label, syscomb_sigreturn};

use super::action::{NODEFER, ONSTACK, RESTORER};
use super::{Delivery, Info, RESERVED, altstack, bit, fatal, keys, lost_trap, pending, trap};
use crate::policy::routes;
use crate::sys::memory::{self, Plain};
use crate::sys::{Answer, Call, Errno, Failure};
use crate::thread::Thread;
use crate::{hook, trace};

/// Direction, resume and trap, which a handler starts without.
const CLEARED_FLAGS: u64 = 1 << 10 | 1 << 16 | 1 << 8;

/// The kernel's `rt_sigframe`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Frame {
    restorer: u64,
    context: UserContext,
    info: Info,
}

// SAFETY: plain parts, all of whole words.
unsafe impl Plain for Frame {}

/// What the kernel notes in the unused end of an image's legacy area.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct XsaveHeader {
    magic: u32,
    size: u32,
    pub features: u64,
}

impl XsaveHeader {
    /// `frame` is the kernel's own.
    pub fn of(frame: &UserContext) -> XsaveHeader {
        // SAFETY: start-up has checked for xsave, so every frame has such an image.
        unsafe { ((frame.xsave_image + 464) as *const XsaveHeader).read() }
    }
}

/// Runs the program's handler as if the signal had interrupted `interrupted`.
pub(super) fn deliver(thread: &Thread, interrupted: &mut UserContext, delivery: Delivery) -> ! {
    let Delivery { info, action } = delivery;
    let signals = &thread.signals;
    lost_trap::erase_gates_word(&interrupted.registers, info.signal);
    let Ok(address) = push(thread, interrupted, delivery) else {
        fatal::on_bad_frame(thread, interrupted, info.signal);
    };
    let own_bit = if action.flags & NODEFER == 0 {
        bit(info.signal)
    } else {
        0
    };
    signals.set_mask(signals.waiting_mask.take().unwrap_or(signals.mask()) | action.mask | own_bit);
    let entry = Context {
        rip: action.handler,
        rsp: address,
        rdi: info.signal as u64,
        rsi: address + offset_of!(Frame, info) as u64,
        rdx: address + offset_of!(Frame, context) as u64,
        rax: 0,
        rcx: 0,
        flags: interrupted.registers.flags & !CLEARED_FLAGS,
        ..interrupted.registers
    };
    extern "C" fn settle(thread: &'static Thread, _: &mut Context) {
        super::settle(thread);
    }
    // The vector state stays as the kernel set it for us, which is as it sets it for any handler.
    hook::note_resumption(thread, &entry);
    keys::close_for_handler(thread);
    trap::resume(thread, entry, None, settle)
}

/// Returns the address of the new frame.
fn push(
    thread: &Thread,
    interrupted: &UserContext,
    Delivery { info, action }: Delivery,
) -> Result<u64, Errno> {
    let stack = thread.signals.altstack.get();
    let rsp = interrupted.registers.rsp;
    let mut top = rsp.wrapping_sub(RED_ZONE);
    let is_entering =
        action.flags & ONSTACK != 0 && stack.size != 0 && !altstack::is_in_use(&stack, top);
    if is_entering {
        top = stack.base.wrapping_add(stack.size);
    }
    let image_size = XsaveHeader::of(interrupted).size;
    let image = top.wrapping_sub(image_size.into()) & !63;
    let address = (image.wrapping_sub(size_of::<Frame>() as u64) & !15).wrapping_sub(8);
    let overflows =
        (is_entering || altstack::is_in_use(&stack, rsp)) && !altstack::contains(&stack, address);
    if overflows || action.flags & RESTORER == 0 {
        return Err(Errno(libc::EFAULT));
    }

    let mask = thread.signals.mask();
    let context = UserContext {
        stack,
        mask,
        old_mask: mask,
        xsave_image: image,
        ..*interrupted
    };
    memory::copy(image, interrupted.xsave_image, image_size as usize)?;
    memory::write(
        address,
        &Frame {
            restorer: action.restorer,
            context,
            info,
        },
    )?;
    if stack.flags & altstack::AUTODISARM != 0 {
        thread.signals.altstack.set(altstack::DISABLED);
    }
    Ok(address)
}

pub fn sigreturn(thread: &Thread, call: Call, context: &mut Context) -> Answer {
    let signals = &thread.signals;
    let Ok(saved) = memory::read::<UserContext>(context.rsp) else {
        fatal::die(thread, libc::SIGSEGV);
    };
    trace::call(thread, &call, Outcome::NoReturn);
    let before = (signals.mask(), signals.altstack.get(), *context);
    signals.set_mask(saved.mask);
    // The kernel, too, ignores a stack that it would not accept.
    let _ = altstack::change(thread, saved.stack, saved.registers.rsp);
    let mut real = UserContext {
        stack: thread.signal_stack(),
        mask: saved.mask & !RESERVED,
        ..saved
    };
    let never = false.into();
    let mut attention = &thread.core.attention;

    if pending::is_due(thread) {
        // A held signal is let in. The kernel restores the vector state, and
        // the delivery trap then finds the rest in `context`.
        super::mask::seal(thread);
        if signals.deferred.get().is_none() {
            signals.is_sealed.set(false);
            thread.core.attention.store(true, SeqCst);
            // SAFETY: `context` itself. Volatile, as only the signal handler reads it.
            unsafe { std::ptr::write_volatile(context, saved.registers) };
            real.registers = Context {
                rip: label::delivery(),
                rsp: thread.context() as u64,
                ..Context::default()
            };
            attention = &never;
        }
    }
    routes::follow_signals(thread);
    lost_trap::note_return(thread, &saved.registers);
    hook::note_resumption(thread, &saved.registers);
    // SAFETY: the program's frame, with our stack and without our signals.
    unsafe { syscomb_sigreturn(&real, attention) };

    signals.set_mask(before.0);
    signals.altstack.set(before.1);
    *context = before.2;
    Err(Failure::Cancelled)
}
