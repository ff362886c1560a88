//! The memory that assembly, Rust and the kernel share.

use core::mem::offset_of;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

pub const RED_ZONE: u64 = 128;

/// Each thread owns one aligned block:
///
/// ```text
/// | signal stack | runtime stack ... xsave area | Context | Core, and the rest of the thread |
/// 0              SIGNAL_STACK_SIZE                        CORE_OFFSET               BLOCK_SIZE
/// ```
pub const BLOCK_SIZE: usize = 256 << 10;
/// Room for three nested frames, each with AMX state.
pub const SIGNAL_STACK_SIZE: usize = 64 << 10;
/// The thread ends in the page that has the top of its runtime stack.
pub const CORE_OFFSET: usize = BLOCK_SIZE - 0x2440;

/// The GS base points this far into the [`Core`]. Its low 16 bits are then odd
/// and always the same, which tells it from any pointer that a program sets.
pub const GS_SKEW: usize = 3;
pub const GS_TAG: usize = (CORE_OFFSET + GS_SKEW) & 0xffff;

/// Where the gate keeps the address after the site, and the number, below the
/// program's `rsp`. Both are still there just after it has returned.
pub const GATE_RESUME_DEPTH: u64 = RED_ZONE + 8;
pub const GATE_NUMBER_DEPTH: u64 = RED_ZONE + 16;

/// x87, SSE, AVX and AVX-512. No code of ours uses AMX, and PKRU must keep
/// what a syscall does to it.
pub const XSAVE_FEATURES: u32 = 0xe7;
pub const XSAVE_SIZE: usize = 2688;

/// A state's routes are two tables, indexed by the low 16 bits of the number,
/// which saves the gate a comparison and so the flags. The first has
/// [`Route::Kernel`] or zero, the second all other routes. Most of each is never written.
pub const ROUTES_SIZE: usize = 2 << 16;
pub const ROUTES_BIAS: usize = 1 << 20;

/// What [`Core::routes`] holds for the routes at `address`. The gate decodes whatever
/// GS leads to; zeros, numbers and pointers of the program's all give an address that faults.
pub const fn encode_routes(address: usize) -> u64 {
    ((address + ROUTES_BIAS) as u64).swap_bytes()
}

/// What the gate does with a syscall number.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Route {
    Rust = 0,
    Kernel,
    /// To the kernel if that register is null, and otherwise to Rust.
    UnlessR10,
    UnlessR8,
    UnlessR9,
    /// To the kernel, unless `WATCHED_DESCRIPTORS` has the first argument.
    UnlessWatched,
    /// To the kernel, if `ALLOWED_OPTIONS` has this level and option of `setsockopt`.
    UnlessNewOption,
    /// To the kernel, if there is no address, and no flag as high as `MSG_FASTOPEN`.
    PlainSendto,
    /// To the kernel, if there is no such flag.
    PlainSendmsg,
    /// To the kernel, if this `rt_sigprocmask` involves no reserved signal.
    PlainMask,
    /// To the hook, and to the kernel if that lets the call pass as it is.
    Hook,
}

/// The part of a thread that assembly reads.
#[repr(C)]
pub struct Core {
    pub routes: AtomicU64,
    /// The top of the runtime stack, or 0 to stay on the caller's.
    pub stack: u64,
    pub state: AtomicU32,
    /// Set while a signal waits for the thread to leave Rust.
    pub signal_pending: AtomicBool,
    /// Set while a signal waits for the hook to return.
    pub signal_pending_in_hook: AtomicBool,
    /// Rust has had a part in this call of the hook, and must see it end.
    pub hook_needs_rust: AtomicBool,
    /// The top of the hook's stack, or 0 while the thread's calls are not to be hooked.
    pub hook_stack: AtomicU64,
}

/// Where the thread goes on, for `mask.s`.
pub const THREAD_OWN_FILTERS: usize = size_of::<Core>();
pub const THREAD_MASK: usize = THREAD_OWN_FILTERS + 8;
pub const THREAD_RETURNED_TO: usize = THREAD_MASK + 8;

pub const RESERVED_SET: u64 =
    1 << (libc::SIGSYS - 1) | 1 << (libc::SIGSEGV - 1) | 1 << (libc::SIGBUS - 1);
pub const UNBLOCKABLE_SET: u64 = 1 << (libc::SIGKILL - 1) | 1 << (libc::SIGSTOP - 1);

/// What the hook is given and gives back. It lies just below the program's [`Context`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Exchange {
    pub args: [u64; 6],
    pub has_answered: u64,
    /// Last, as the way to the kernel overwrites this word, and a signal may still turn it to Rust.
    pub result: i64,
}

/// What assembly needs to call a plain hook without Rust.
#[repr(C)]
pub struct Shortcut {
    /// Zero unless the hook is proven to use only the general registers.
    pub function: AtomicU64,
    /// Each a start and a length. A call from one may be the hook's own, which only Rust can tell.
    pub spans: [[AtomicU64; 2]; 2],
}

/// The general registers, in the order of the kernel's `sigcontext`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Context {
    pub r8: u64,
    pub r9: u64,
    pub r10: u64,
    pub r11: u64,
    pub r12: u64,
    pub r13: u64,
    pub r14: u64,
    pub r15: u64,
    pub rdi: u64,
    pub rsi: u64,
    pub rbp: u64,
    pub rbx: u64,
    pub rdx: u64,
    pub rax: u64,
    pub rcx: u64,
    pub rsp: u64,
    pub rip: u64,
    pub flags: u64,
}

/// The kernel's `stack_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct SignalStack {
    pub base: u64,
    pub flags: i32,
    pub padding: u32,
    pub size: u64,
}

/// The kernel's `ucontext`, which is shorter than libc's.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct UserContext {
    pub flags: u64,
    pub link: u64,
    pub stack: SignalStack,
    pub registers: Context,
    /// cs, gs, fs and ss.
    pub segments: [u16; 4],
    pub error_code: u64,
    pub trap_number: u64,
    pub old_mask: u64,
    pub fault_address: u64,
    pub xsave_image: u64,
    pub reserved: [u64; 8],
    pub mask: u64,
}

const fn libc_register(index: libc::c_int) -> usize {
    index as usize * 8
}

const _: () = {
    assert!(offset_of!(Context, r12) == libc_register(libc::REG_R12));
    assert!(offset_of!(Context, rdi) == libc_register(libc::REG_RDI));
    assert!(offset_of!(Context, rbx) == libc_register(libc::REG_RBX));
    assert!(offset_of!(Context, rax) == libc_register(libc::REG_RAX));
    assert!(offset_of!(Context, rsp) == libc_register(libc::REG_RSP));
    assert!(offset_of!(Context, flags) == libc_register(libc::REG_EFL));
    // `context_frame` encodes this one in a single group of seven bits.
    assert!(offset_of!(Context, rsp) < 128);
    assert!(size_of::<SignalStack>() == size_of::<libc::stack_t>());
    assert!(offset_of!(UserContext, stack) == offset_of!(libc::ucontext_t, uc_stack));
    assert!(offset_of!(UserContext, registers) == offset_of!(libc::ucontext_t, uc_mcontext));
    assert!(offset_of!(UserContext, mask) == offset_of!(libc::ucontext_t, uc_sigmask));
    assert!(
        offset_of!(UserContext, xsave_image) - offset_of!(UserContext, registers)
            == offset_of!(libc::mcontext_t, fpregs)
    );
    // Eight pushes, which leave the stack aligned for a call.
    assert!(size_of::<Exchange>() == 64 && size_of::<Context>().is_multiple_of(16));
    // A new task's xsave area must lie where its parent's does in a block.
    assert!(CORE_OFFSET.is_multiple_of(64));
};
