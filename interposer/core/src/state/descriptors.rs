//! Where the run's descriptors are, which [`syscomb_config::handover`] describes.

use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::handover::{Descriptor, Descriptors, FILE_COUNT};
use syscomb_trampoline::WATCHED_DESCRIPTORS;

use super::Thread;
use super::file::File;
use super::run::run;
use crate::sys::Errno;

pub const NONE: i32 = -1;

static NUMBERS: [AtomicI32; FILE_COUNT] = [const { AtomicI32::new(NONE) }; FILE_COUNT];

pub fn numbers(thread: &Thread) -> [i32; FILE_COUNT] {
    let of_process = || NUMBERS.each_ref().map(|number| number.load(SeqCst));
    thread.own_descriptors.get().unwrap_or_else(of_process)
}

/// Which of them a syscall's argument names.
pub fn index_of(thread: &Thread, argument: u64) -> Option<usize> {
    let is_named = |&number: &i32| number != NONE && number == argument as i32;
    numbers(thread).iter().position(is_named)
}

pub fn set_number(thread: &Thread, index: usize, number: i32) {
    if number != NONE {
        WATCHED_DESCRIPTORS[usize::from(number as u8)].store(true, SeqCst);
    }
    if thread.is_vfork_child.get() {
        let mut own = numbers(thread);
        own[index] = number;
        thread.own_descriptors.set(Some(own));
    } else {
        NUMBERS[index].store(number, SeqCst);
    }
}

/// In the child of a fork, whose table is now the process's.
pub fn keep_after_fork(thread: &Thread) {
    for (index, number) in thread
        .own_descriptors
        .take()
        .into_iter()
        .flatten()
        .enumerate()
    {
        NUMBERS[index].store(number, SeqCst);
    }
}

/// Those that still lead to their files, as far as the state can ask.
pub fn intact(thread: &Thread) -> Descriptors {
    let numbers = numbers(thread);
    core::array::from_fn(|index| {
        let number = Some(numbers[index]).filter(|&number| number != NONE)?;
        let descriptor = run().descriptors[index]?;
        let found = File::borrowed(thread, number as u64).identity();
        let is_intact = found == Ok(descriptor.file) || found == Err(Errno(libc::EPERM));
        is_intact.then_some(Descriptor {
            number,
            ..descriptor
        })
    })
}
