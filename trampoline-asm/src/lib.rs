//! All of syscomb's assembly. Each routine states its contract where it is
//! written; this file gives them their constants and their Rust signatures.
//!
//! Whoever links this crate defines what the assembly calls:
//!
//! - `syscomb_on_call(core, context)`, for a call that the gate routes to Rust;
//! - `syscomb_on_clone(core, context, kernel_rsp)`, first thing in a new task;
//! - `syscomb_on_lost_thread()`, for a point that nothing could check;
//! - `syscomb_on_hook(core, context, exchange)`, on the hook's stack, to call the hook;
//! - `syscomb_after_hook(core, context)`, unless the call then goes straight to the
//!   kernel, with `context` yet to be filled in.

#![no_std]

mod layout;

use core::ffi::c_void;
use core::mem::offset_of;
use core::sync::atomic::{AtomicBool, AtomicU64};

pub use layout::*;

/// The complements of the addresses after `call rax` sites, by their low 13 bits.
pub static SITE_CACHE: [AtomicU64; 1 << 13] = [const { AtomicU64::new(0) }; 1 << 13];

/// By its low byte, whether a descriptor may be one of ours.
pub static WATCHED_DESCRIPTORS: [AtomicBool; 256] = [const { AtomicBool::new(false) }; 256];

/// By level and option, those of `setsockopt` that every state is known to allow.
pub static ALLOWED_OPTIONS: [[AtomicBool; 256]; 256] =
    [const { [const { AtomicBool::new(false) }; 256] }; 256];

/// Whether the way into Rust may ask which registers are in use, and save only those.
pub static MAY_SAVE_LIGHTLY: AtomicBool = AtomicBool::new(false);

pub static HAS_AVX512: AtomicBool = AtomicBool::new(false);

pub static HOOK_SHORTCUT: Shortcut = Shortcut {
    function: AtomicU64::new(0),
    spans: [const { [AtomicU64::new(0), AtomicU64::new(0)] }; 2],
};

macro_rules! assemble {
    ($($name:ident = $value:expr,)*) => {
        core::arch::global_asm!(
            $(concat!(".set ", stringify!($name), ", {", stringify!($name), "}"),)*
            include_str!("macros.s"),
            include_str!("gate.s"),
            include_str!("kernel.s"),
            include_str!("runtime.s"),
            include_str!("mask.s"),
            include_str!("hook.s"),
            include_str!("point.s"),
            include_str!("page_zero.s"),
            include_str!("memory.s"),
            include_str!("launcher.s"),
            $($name = const $value,)*
            site_cache = sym SITE_CACHE,
            watched_descriptors = sym WATCHED_DESCRIPTORS,
            allowed_options = sym ALLOWED_OPTIONS,
            shortcut = sym HOOK_SHORTCUT,
            has_avx512 = sym HAS_AVX512,
            may_save_lightly = sym MAY_SAVE_LIGHTLY,
        );
    };
}

const fn from_gs(offset: usize) -> isize {
    offset as isize - GS_SKEW as isize
}

assemble! {
    RED_ZONE = RED_ZONE,
    GS_SKEW = GS_SKEW,
    GS_TAG = GS_TAG,
    ROUTES_SIZE = ROUTES_SIZE,
    ROUTES_BIAS = ROUTES_BIAS,
    XSAVE_FEATURES = XSAVE_FEATURES,
    XSAVE_SIZE = XSAVE_SIZE,
    ROUTE_UNLESS_R10 = Route::UnlessR10 as u8,
    ROUTE_UNLESS_R8 = Route::UnlessR8 as u8,
    ROUTE_UNLESS_R9 = Route::UnlessR9 as u8,
    ROUTE_UNLESS_WATCHED = Route::UnlessWatched as u8,
    ROUTE_UNLESS_NEW_OPTION = Route::UnlessNewOption as u8,
    ROUTE_PLAIN_SENDTO = Route::PlainSendto as u8,
    ROUTE_PLAIN_SENDMSG = Route::PlainSendmsg as u8,
    ROUTE_PLAIN_MASK = Route::PlainMask as u8,
    ROUTE_HOOK = Route::Hook as u8,
    CORE_ROUTES = from_gs(offset_of!(Core, routes)),
    CORE_STACK = from_gs(offset_of!(Core, stack)),
    CORE_STATE = from_gs(offset_of!(Core, state)),
    CORE_SIGNAL_PENDING = from_gs(offset_of!(Core, signal_pending)),
    CORE_SIGNAL_PENDING_IN_HOOK = from_gs(offset_of!(Core, signal_pending_in_hook)),
    CORE_HOOK_STACK = from_gs(offset_of!(Core, hook_stack)),
    CORE_HOOK_NEEDS_RUST = from_gs(offset_of!(Core, hook_needs_rust)),
    THREAD_OWN_FILTERS = THREAD_OWN_FILTERS,
    THREAD_MASK = THREAD_MASK,
    THREAD_RETURNED_TO = THREAD_RETURNED_TO,
    RESERVED_SET = RESERVED_SET,
    UNBLOCKABLE_SET = UNBLOCKABLE_SET,
    EFAULT = libc::EFAULT,
    SHORTCUT_FUNCTION = offset_of!(Shortcut, function),
    SHORTCUT_SPANS = offset_of!(Shortcut, spans),
    EXCHANGE_SIZE = size_of::<Exchange>(),
    EXCHANGE_RESULT = offset_of!(Exchange, result),
    EXCHANGE_HAS_ANSWERED = offset_of!(Exchange, has_answered),
    CONTEXT_SIZE = size_of::<Context>(),
    CONTEXT_RAX = offset_of!(Context, rax),
    CONTEXT_RCX = offset_of!(Context, rcx),
    CONTEXT_R11 = offset_of!(Context, r11),
    CONTEXT_RDI = offset_of!(Context, rdi),
    CONTEXT_RSI = offset_of!(Context, rsi),
    CONTEXT_RDX = offset_of!(Context, rdx),
    CONTEXT_R10 = offset_of!(Context, r10),
    CONTEXT_R8 = offset_of!(Context, r8),
    CONTEXT_R9 = offset_of!(Context, r9),
    CONTEXT_R12 = offset_of!(Context, r12),
    CONTEXT_RBP = offset_of!(Context, rbp),
    CONTEXT_RBX = offset_of!(Context, rbx),
    CONTEXT_RSP = offset_of!(Context, rsp),
    CONTEXT_RIP = offset_of!(Context, rip),
    CONTEXT_FLAGS = offset_of!(Context, flags),
    UCONTEXT_SIZE = size_of::<UserContext>(),
    UCONTEXT_REGISTERS = offset_of!(UserContext, registers),
}

/// Tells the eBPF guard, whose uprobe sits here, that this thread enters `state`.
///
/// In: `edi`. Clobbers nothing. The kernel emulates a `nop` in place, so the
/// probe needs no page of the process's to step in.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub extern "C" fn syscomb_announce(state: u32) {
    core::arch::naked_asm!(".cfi_startproc", "nop", "ret", ".cfi_endproc")
}

/// Makes a call for the program, and returns its result. `None` if a signal came first.
///
/// # Safety
/// Whatever the call does to memory must be sound.
#[inline(always)]
pub unsafe fn interruptible(number: u64, args: &[u64; 6], pending: &AtomicBool) -> Option<i64> {
    let (result, is_cancelled): (i64, u64);
    // SAFETY: the caller's promise, and the routine's contract.
    unsafe {
        core::arch::asm!(
            "lea r15, [rip + 2f]", "jmp syscomb_interruptible", "2:",
            in("rdi") number, in("rsi") args, inout("rdx") pending.as_ptr() as u64 => is_cancelled,
            lateout("rax") result, out("r15") _, clobber_abi("C"),
        );
    }
    (is_cancelled == 0).then_some(result)
}

unsafe extern "C" {
    pub fn syscomb_syscall(number: u64, args: &[u64; 6]) -> i64;
    pub fn syscomb_sigreturn(context: &UserContext, signal_pending: &AtomicBool);
    pub fn syscomb_pretend_sigreturn(
        context: &mut UserContext,
        signal_pending: &AtomicBool,
    ) -> bool;
    pub fn syscomb_clone(number: u64, args: &[u64; 6], child: *const Core) -> i64;
    pub fn syscomb_release_and_exit(status: u64, number: u64, claim: &AtomicBool) -> !;
    pub fn syscomb_int80(number: u64, args: &[u64; 6]) -> i64;
    pub safe fn syscomb_trap();
    pub fn syscomb_enter_program(stack: *mut u64, entry_point: u64) -> !;
    pub fn syscomb_in_child(number: u64, args: &[u64; 6], flags: u64) -> i64;
    pub fn syscomb_try_copy(to: *mut u8, from: *const u8, length: usize) -> usize;
    pub fn syscomb_resume(
        core: *const Core,
        context: *mut Context,
        function: *const c_void,
        xsave_image: u64,
        features: u64,
    ) -> !;
}

macro_rules! labels {
    ($($name:ident,)*) => {
        /// The addresses of labels in the assembly, less their prefix.
        pub mod label {
            $(
                #[inline]
                pub fn $name() -> u64 {
                    let address;
                    // SAFETY: computes an address and touches nothing.
                    unsafe {
                        core::arch::asm!(
                            concat!("lea {}, [rip + syscomb_", stringify!($name), "]"),
                            out(reg) address,
                            options(pure, nomem, nostack, preserves_flags),
                        );
                    }
                    address
                }
            )*
        }
    };
}

labels! {
    exempt, exempt_end,
    gate, gate_lowered, gate_pushed, gate_end, gate_to_rust,
    gate_known, gate_known_lowered, gate_known_pushed,
    gate_instruction, gate_returned, gate_popped, gate_raised, gate_aside,
    leaving, delivery, save_end,
    to_hook, to_hook_framed, from_hook, from_hook_to_rust,
    interruptible_check, interruptible_returned, interruptible_cancelled,
    sigreturn_check, sigreturn_cancelled, restorer,
    point, point_resume,
    from_page_zero, from_page_zero_popped, from_page_zero_end,
    try_copy, try_copy_stopped,
}

/// Leads to the gate's `syscall`, past every check. The kernel layers do not
/// rely on its place being secret, and the tests that show so start here.
///
/// # Safety
/// Jump here with a syscall in the registers and the gate's frame on the stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn syscomb_gate_syscall() {
    core::arch::naked_asm!("jmp syscomb_gate_instruction")
}

/// Registers that Rust has no other way to reach.
pub mod register {
    use core::arch::asm;

    /// # Safety
    /// The CPU has FSGSBASE, and a `base` with our tag lies in a live [`super::Core`].
    pub unsafe fn set_gs_base(base: u64) {
        // SAFETY: the caller's promise.
        unsafe { asm!("wrgsbase {}", in(reg) base, options(nostack, preserves_flags)) };
    }

    /// # Safety
    /// The CPU has FSGSBASE.
    pub unsafe fn gs_base() -> u64 {
        let base;
        // SAFETY: the caller's promise.
        unsafe { asm!("rdgsbase {}", out(reg) base, options(nostack, preserves_flags)) };
        base
    }

    /// Runs `body` with FS at `base`.
    ///
    /// # Safety
    /// The CPU has FSGSBASE, and `base` is a thread pointer for whatever `body` calls.
    #[inline]
    pub unsafe fn with_fs_base<T>(base: u64, body: impl FnOnce() -> T) -> T {
        let own: u64;
        // SAFETY: the caller's promise.
        unsafe { asm!("rdfsbase {}", "wrfsbase {}", out(reg) own, in(reg) base, options(nostack)) };
        let result = body();
        // SAFETY: this is the base that the thread had.
        unsafe { asm!("wrfsbase {}", in(reg) own, options(nostack, preserves_flags)) };
        result
    }

    /// # Safety
    /// The kernel has enabled protection keys.
    pub unsafe fn key_rights() -> u32 {
        let rights;
        // SAFETY: the caller's promise.
        unsafe { asm!("rdpkru", in("ecx") 0, out("eax") rights, out("edx") _, options(nostack)) };
        rights
    }

    /// # Safety
    /// The kernel has enabled protection keys, and `rights` leave the caller's memory open.
    pub unsafe fn set_key_rights(rights: u32) {
        // SAFETY: the caller's promise.
        unsafe { asm!("wrpkru", in("ecx") 0, in("eax") rights, in("edx") 0, options(nostack)) };
    }

    /// The key rights that an xsave image holds. Leaves all keys open.
    ///
    /// # Safety
    /// The kernel has enabled protection keys, and has written the image.
    pub unsafe fn key_rights_in(image: u64) -> u32 {
        const PKRU_FEATURE: u32 = 1 << 9;
        let rights;
        // SAFETY: the caller's promise; no memory is touched under the rights that are loaded.
        unsafe {
            asm!(
                "xrstor64 [{image}]", "rdpkru", "mov {rights:e}, eax", "xor eax, eax", "wrpkru",
                image = in(reg) image, rights = out(reg) rights,
                inout("eax") PKRU_FEATURE => _, in("ecx") 0, inout("edx") 0 => _,
                options(nostack),
            );
        }
        rights
    }
}

/// Raises SIGTRAP.
pub fn breakpoint() {
    // SAFETY: only traps.
    unsafe { core::arch::asm!("int3", options(nomem, nostack)) };
}

/// Raises a general protection fault.
pub fn fault() -> ! {
    loop {
        // SAFETY: `hlt` is privileged, so all that it does here is fault.
        unsafe { core::arch::asm!("hlt", options(nomem, nostack)) };
    }
}

/// What a thunk runs before `syscomb_gate_known`, with the number in rax.
pub const LOAD_ROUTE: [u8; 21] = {
    let [a, b, c, d] = (from_gs(offset_of!(Core, routes)) as i32).to_le_bytes();
    let [e, f, g, h] = (-(ROUTES_BIAS as i32)).to_le_bytes();
    [
        0x65, 0x4c, 0x8b, 0x1c, 0x25, a, b, c, d, // mov r11, gs:[CORE_ROUTES]
        0x49, 0x0f, 0xcb, // bswap r11
        0x45, 0x0f, 0xb6, 0x9c, 0x03, e, f, g,
        h, // movzx r11d, byte [r11 + rax - ROUTES_BIAS]
    ]
};
