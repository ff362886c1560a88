//! All that the core needs from whoever knows the program's libc.

use alloc::boxed::Box;
use alloc::string::String;
use core::cell::Cell;
use core::ffi::{c_int, c_long};

use syscomb_config::syscalls::LIMIT;
use syscomb_trampoline::Exchange;

pub struct FrontEnd {
    /// Whether the file at this path holds libc's wrappers for exec and for mappings.
    pub is_libc: fn(&[u8]) -> bool,

    /// How many bytes [`LoadedHook::thread_memory`] can come to.
    pub measure_hook: fn() -> Result<usize, String>,
    /// Dispatch is armed, so what the hook does as it starts is checked, and its threads are seen.
    pub load_hook: fn(&[u8]) -> Result<LoadedHook, String>,
    /// Calls a hook that has thread memory. This runs on the hook's stack.
    pub call_hook: fn(HookThread<'_>, c_long, &mut Exchange) -> c_int,
    /// Runs the hook's destructors, likewise, and exits with this status.
    pub finish_hook: fn(HookThread<'_>, c_int) -> !,
}

impl FrontEnd {
    /// For a program whose libc is not known. It has no hook, and any of its files may be a libc.
    pub const NONE: FrontEnd = FrontEnd {
        is_libc: |_| true,
        measure_hook: || Err("a hook needs glibc".into()),
        load_hook: |_| unreachable!(),
        call_hook: |_, _, _| unreachable!(),
        finish_hook: |_, _| unreachable!(),
    };
}

pub type HookFunction = unsafe extern "C" fn(c_long, *mut [u64; 6], *mut c_long) -> c_int;

pub struct LoadedHook {
    pub function: HookFunction,
    /// `None` for every call.
    pub wanted: Option<Box<[bool; LIMIT]>>,
    /// What is added to the ELF virtual addresses of the hook's own file.
    pub bias: u64,
    /// The bytes that its libc needs in each thread. Zero if it uses only the general registers.
    pub thread_memory: usize,
}

/// The calling thread, as the hook's libc needs to know it.
#[derive(Clone, Copy)]
pub struct HookThread<'a> {
    /// [`LoadedHook::thread_memory`] lies below this, and is as the last thread here left it.
    pub memory_end: u64,
    pub tid: u32,
    /// For the front end to keep the id that it has told that libc. `None` in a new thread.
    pub known_as: &'a Cell<Option<u32>>,
}
