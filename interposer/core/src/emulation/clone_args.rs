//! The four calls that create a task, read as one request.

use crate::state::Thread;
use crate::sys::{Errno, PAGE, Syscall, memory, number};

pub const CLEAR_SIGHAND: u64 = 1 << 32;

/// The kernel's `clone_args`, in words, with room for it to grow.
const WORDS: usize = 16;
const SMALLEST_SIZE: u64 = 64;
const FLAGS: usize = 0;
const CHILD_TID: usize = 2;
const PARENT_TID: usize = 3;
const STACK: usize = 5;
const TLS: usize = 7;

pub struct Request {
    call: Syscall,
    /// For `clone3` a copy, so that the kernel sees what the library saw.
    words: [u64; WORDS],
}

impl Request {
    pub fn read(call: Syscall) -> Result<Request, Errno> {
        let mut words = [0; WORDS];
        if call.number == number!(SYS_clone3) {
            let [address, size, ..] = call.args;
            if size > PAGE {
                return Err(Errno(libc::E2BIG));
            } else if size < SMALLEST_SIZE {
                return Err(Errno(libc::EINVAL));
            }
            let known = size.min(size_of_val(&words) as u64);
            for offset in known..size {
                if memory::read::<u8>(address.wrapping_add(offset))? != 0 {
                    return Err(Errno(libc::E2BIG));
                }
            }
            memory::copy(words.as_mut_ptr() as u64, address, known as usize)?;
            return Ok(Request {
                call: call.with(1, known),
                words,
            });
        }
        if call.number == number!(SYS_clone) {
            [
                words[FLAGS],
                words[STACK],
                words[PARENT_TID],
                words[CHILD_TID],
                words[TLS],
            ] = [
                call.args[0] as u32 as u64,
                call.args[1],
                call.args[2],
                call.args[3],
                call.args[4],
            ];
        } else if call.number == number!(SYS_vfork) {
            words[FLAGS] = (libc::CLONE_VM | libc::CLONE_VFORK) as u64;
        }
        Ok(Request { call, words })
    }

    pub fn flags(&self) -> u64 {
        self.words[FLAGS]
    }

    pub fn has(&self, flag: i32) -> bool {
        self.flags() & flag as u32 as u64 != 0
    }

    pub fn has_stack(&self) -> bool {
        self.words[STACK] != 0
    }

    /// Where the child can read its id, which its state may give it no syscall
    /// to ask for. If the program has named no such place, that is `spare`.
    pub fn tid_address(&mut self, thread: &Thread, spare: u64) -> Option<u64> {
        if self.has(libc::CLONE_CHILD_SETTID) {
            return Some(self.words[CHILD_TID]);
        }
        if self.has(libc::CLONE_PARENT_SETTID) && self.has(libc::CLONE_THREAD) {
            return Some(self.words[PARENT_TID]);
        }
        if self.has(libc::CLONE_CHILD_CLEARTID) {
            return None;
        }
        let flags = self.flags() | libc::CLONE_CHILD_SETTID as u64;
        let asking = self.call.with(0, flags).with(3, spare);
        if self.call.number == number!(SYS_clone3) {
            [self.words[FLAGS], self.words[CHILD_TID]] = [flags, spare];
        } else if self.call.number == number!(SYS_clone) && thread.may_make(&asking) {
            self.call = asking;
        } else {
            return None;
        }
        Some(spare)
    }

    /// Valid while `self` does not move.
    pub fn call(&self) -> Syscall {
        match self.call.number == number!(SYS_clone3) {
            true => self.call.with(0, self.words.as_ptr() as u64),
            false => self.call,
        }
    }
}
