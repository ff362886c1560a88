//! The program's memory, where any pointer may be bad.

use core::mem::MaybeUninit;

use syscomb_trampoline::{SignalStack, UserContext, syscomb_try_copy};

use super::{Errno, PAGE};

const FAULT: Errno = Errno(libc::EFAULT);

/// # Safety
/// Any bytes are a valid value, and the type has no padding.
pub unsafe trait Plain: Copy {}

// SAFETY: integers, and `repr(C)` aggregates of them with explicit padding.
unsafe impl Plain for u8 {}
// SAFETY: as above.
unsafe impl Plain for u32 {}
// SAFETY: as above.
unsafe impl Plain for u64 {}
// SAFETY: as above.
unsafe impl Plain for SignalStack {}
// SAFETY: as above.
unsafe impl Plain for UserContext {}
// SAFETY: as above.
unsafe impl Plain for libc::Elf64_Ehdr {}
// SAFETY: as above.
unsafe impl Plain for libc::Elf64_Phdr {}
// SAFETY: as above.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

pub fn read<T: Plain>(address: u64) -> Result<T, Errno> {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: `value` has room, and is plain data once all of it is copied.
    unsafe {
        match syscomb_try_copy(value.as_mut_ptr().cast(), address as _, size_of::<T>()) {
            0 => Ok(value.assume_init()),
            _ => Err(FAULT),
        }
    }
}

/// Reads an argument for which null means none.
pub fn read_optional<T: Plain>(address: u64) -> Result<Option<T>, Errno> {
    (address != 0).then(|| read(address)).transpose()
}

/// Fills as much of `buffer` as is readable, and returns how much that is.
pub fn read_some(address: u64, buffer: &mut [u8]) -> usize {
    // SAFETY: `buffer` has room.
    unsafe { copy_some(buffer.as_mut_ptr(), address as _, buffer.len()) }
}

/// Copies up to the first bad page on either side, and returns how much that is.
///
/// # Safety
/// Whatever is writable at `to` may be overwritten.
pub unsafe extern "C" fn copy_some(to: *mut u8, from: *const u8, length: usize) -> usize {
    let left_in_page = |address: *const u8| (PAGE - address as u64 % PAGE) as usize;
    let mut done = 0;
    // A page at a time, as a fault may leave any part of one copy undone.
    while done < length {
        let (to, from) = (to.wrapping_add(done), from.wrapping_add(done));
        let step = (length - done)
            .min(left_in_page(from))
            .min(left_in_page(to));
        // SAFETY: the caller's promise.
        if unsafe { syscomb_try_copy(to, from, step) } != 0 {
            break;
        }
        done += step;
    }
    done
}

/// The length of a C string.
pub fn string_length(address: u64) -> Result<usize, Errno> {
    // An aligned word lies in one page, so this reads no page that the string spares.
    let mut word = address & !7;
    let mut skip = (address & 7) as usize;
    loop {
        if let Some(end) = read::<[u8; 8]>(word)?[skip..]
            .iter()
            .position(|&byte| byte == 0)
        {
            return Ok((word - (address & !7)) as usize + skip + end - (address & 7) as usize);
        }
        word += 8;
        skip = 0;
    }
}

/// A C string, or as much of it as fits, without its NUL.
pub fn read_string(address: u64, buffer: &mut [u8]) -> Result<&[u8], Errno> {
    let length = string_length(address)?.min(buffer.len());
    let copied = read_some(address, &mut buffer[..length]);
    Ok(&buffer[..copied])
}

/// Writes where the program asked, as the kernel would have.
pub fn write<T: Plain>(address: u64, value: &T) -> Result<(), Errno> {
    copy(address, value as *const T as u64, size_of::<T>())
}

/// Writes a result that the program may have declined with null.
pub fn write_optional<T: Plain>(address: u64, value: &T) -> Result<(), Errno> {
    if address == 0 {
        Ok(())
    } else {
        write(address, value)
    }
}

pub fn copy(to: u64, from: u64, length: usize) -> Result<(), Errno> {
    // SAFETY: the program chose `to`, and could have written there itself.
    match unsafe { syscomb_try_copy(to as _, from as _, length) } {
        0 => Ok(()),
        _ => Err(FAULT),
    }
}
