//! Entering the program's handlers with the frame that the kernel would have built.

use core::convert::Infallible;
use core::mem::offset_of;

use syscomb_trampoline::{Context, RED_ZONE, UserContext, syscomb_resume};

use super::action::{NODEFER, ONSTACK, RESTORER};
use super::{altstack, in_hook, keys, lost_trap, sleep};
use crate::state::Thread;
use crate::state::signals::{Delivery, Info, NO_ALTSTACK};
use crate::sys::memory::{self, Plain};
use crate::sys::{Errno, bit};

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

/// Runs the program's handler as if the signal had interrupted `interrupted`. Returns only if
/// there is no room for its frame.
pub fn enter_handler(
    thread: &Thread,
    interrupted: &UserContext,
    delivery: Delivery,
) -> Result<Infallible, Errno> {
    let Delivery { info, action } = delivery;
    let signals = &thread.signals;
    lost_trap::erase_gates_word(&interrupted.registers, info.signal);
    let address = push(thread, interrupted, delivery)?;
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
        sleep::settle(thread);
    }
    // The vector state stays as the kernel set it for us, which is as it sets it for any handler.
    in_hook::note_resumption(thread, &entry);
    keys::close_for_handler(thread);
    resume(thread, entry, None, settle)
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
        thread.signals.altstack.set(NO_ALTSTACK);
    }
    Ok(address)
}

pub type Continuation = extern "C" fn(&'static Thread, &mut Context);

/// Leaves the handler by a jump, as a filter of the program's may forbid
/// `rt_sigreturn`. The vector state is taken from `vectors`, if given.
pub fn resume(
    thread: &Thread,
    context: Context,
    vectors: Option<&UserContext>,
    then: Continuation,
) -> ! {
    let image = vectors.map_or(0, |frame| frame.xsave_image);
    let features = vectors.map_or(0, |frame| XsaveHeader::of(frame).features);
    // SAFETY: the thread was not in Rust, so its runtime stack is free; the
    // image is the kernel's own.
    unsafe {
        thread.context().write(context);
        syscomb_resume(
            &thread.core,
            thread.context(),
            then as *const _,
            image,
            features,
        )
    }
}
