//! What glibc knows of threads.

use crate::library::Library;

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
