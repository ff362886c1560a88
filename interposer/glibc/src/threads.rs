//! What glibc knows of threads.

use std::sync::OnceLock;

use syscomb_core::memory;

use crate::library::Library;

/// How far past its thread pointer a thread's start routine is named.
static START_ROUTINE_OFFSET: OnceLock<u64> = OnceLock::new();

/// glibc lets only one library go first, and dispatch cannot be armed in another thread.
pub fn check_none_runs() -> Result<(), &'static str> {
    // SAFETY: where glibc has this variable, it is a byte.
    match unsafe { Library::ANY.symbol::<&u8>(c"__libc_single_threaded") } {
        Some(0) => {
            Err("another library's constructor ran first and started a thread, which would escape")
        }
        _ => Ok(()),
    }
}

/// Since 2.34, glibc tells debuggers the size, count and offset of this field of `struct pthread`.
pub fn find_start_routine_field() {
    // SAFETY: where glibc has this constant, it is three words.
    let field = unsafe { Library::ANY.symbol::<&[u32; 3]>(c"_thread_db_pthread_start_routine") };
    field.map(|&[_, _, offset]| START_ROUTINE_OFFSET.set(offset.into()));
}

/// The thread pointer leads to `struct pthread`, whose third word is that pointer again.
pub fn start_routine(tls: u64) -> Option<u64> {
    let offset = *START_ROUTINE_OFFSET.get()?;
    let [_, _, itself] = memory::read::<[u64; 3]>(tls).ok()?;
    (itself == tls).then(|| memory::read(tls.wrapping_add(offset)).ok())?
}
