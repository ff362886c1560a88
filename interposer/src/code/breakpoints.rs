//! Other tools' breakpoints. The kernel puts a uprobe's into every process that
//! maps the file, also when it is meant for another run of syscomb.

use syscomb_symbols::{Files, file_offset};

use super::objects::Object;
use super::patches;
use crate::sys::memory;
use crate::thread::Thread;

pub const INT3: u8 = 0xcc;

/// Puts the file's byte back at `address`, in this process alone. The kernel
/// leaves a place that no longer holds its breakpoint as it finds it.
pub fn lift(thread: &Thread, object: &Object, address: u64) {
    let in_file = || {
        let elf = thread.map(&object.path)?;
        let offset = file_offset(&elf, address.wrapping_sub(object.bias))?;
        elf.get(offset as usize).copied()
    };
    if memory::read::<u8>(address) == Ok(INT3)
        && let Some(byte) = in_file()
    {
        // SAFETY: writable meanwhile, and one store. If that fails, so does the hook that follows.
        let store = || unsafe { patches::store(address, &[byte]) };
        let _ = patches::unprotected_text(thread, object, address..address + 1, store);
    }
}
