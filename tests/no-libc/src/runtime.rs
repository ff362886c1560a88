//! What Rust's own libraries expect of a program.

use core::arch::global_asm;
use core::panic::PanicInfo;

use syscomb_core::{Heap, abandon};

#[global_allocator]
static HEAP: Heap = Heap;

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    abandon(format_args!("internal error: {info}"))
}

// They are compiled to unwind, which this program never does.
global_asm!(
    ".globl rust_eh_personality, _Unwind_Resume",
    "rust_eh_personality:",
    "_Unwind_Resume: ud2",
);
