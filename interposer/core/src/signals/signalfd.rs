//! A `signalfd` reads only what the kernel holds. So while a thread waits for a descriptor, a
//! blocked [`wakeup`] stands in for each signal that the library holds. That makes the signalfd
//! readable, and where a wakeup is read, the program gets the signal in its place.

use core::mem::offset_of;

use super::{pending, wakeup};
use crate::state::Thread;
use crate::state::signals::{Info, RESERVED_SIGNALS};
use crate::sys::memory::{self, Plain};
use crate::sys::{Syscall, bit};

/// `signalfd_siginfo`, with the fields that a reserved signal can have.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Record {
    signal: i32,
    errno: i32,
    code: i32,
    pid: u32,
    uid: u32,
    descriptor: u32,
    timer: u32,
    band: u32,
    overrun: u32,
    unused: [u32; 2],
    integer: u32,
    pointer: u64,
    times: [u64; 2],
    address: u64,
    address_bit: u32,
    number: u32,
    site: u64,
    arch: u32,
    padding: [u32; 7],
}

const RECORD_SIZE: u64 = size_of::<Record>() as u64;

const _: () = {
    use libc::signalfd_siginfo as Kernels;
    assert!(size_of::<Record>() == size_of::<Kernels>());
    assert!(offset_of!(Record, timer) == offset_of!(Kernels, ssi_tid));
    assert!(offset_of!(Record, pointer) == offset_of!(Kernels, ssi_ptr));
    assert!(offset_of!(Record, address) == offset_of!(Kernels, ssi_addr));
    assert!(offset_of!(Record, site) == offset_of!(Kernels, ssi_call_addr));
};

// SAFETY: integers, with explicit padding.
unsafe impl Plain for Record {}

impl Record {
    fn of(info: &Info) -> Record {
        let mut record = Record {
            signal: info.signal,
            errno: info.errno,
            code: info.code,
            ..Record::default()
        };
        let [first, second] = info.sender();
        let value = (info.value() as u32, info.value());
        match info.code {
            libc::SI_USER | libc::SI_KERNEL => (record.pid, record.uid) = (first, second),
            libc::SI_SIGIO => (record.band, record.descriptor) = (first, info.number),
            libc::SI_TIMER => {
                (record.timer, record.overrun) = (first, second);
                (record.integer, record.pointer) = value;
            }
            ..0 => {
                (record.pid, record.uid) = (first, second);
                (record.integer, record.pointer) = value;
            }
            _ if info.signal == libc::SIGSYS => {
                (record.site, record.number, record.arch) = (info.address, info.number, info.arch)
            }
            _ => (record.address, record.address_bit) = (info.address, info.number & 0xffff),
        }
        record
    }

    fn is_wakeup(&self, thread: &Thread) -> bool {
        RESERVED_SIGNALS.contains(&self.signal)
            && wakeup::accept(thread, self.signal, self.code, self.pid, self.pointer)
    }
}

/// Before a wait in which the kernel blocks the reserved signals in `blocked`. Returns those
/// for which the call may read a wakeup.
pub fn show_held(thread: &Thread, blocked: u64) -> u64 {
    let held = pending::held_set(thread) & blocked;
    let readable = held | blocked & wakeup::watched();
    if readable != 0 {
        // Whether a signal is pending just now is chance, so any run shows the need.
        wakeup::learn(thread);
    }
    for signal in RESERVED_SIGNALS {
        if held & bit(signal) != 0 {
            wakeup::show(thread, thread, signal);
        }
    }
    readable
}

/// The result of `call`, once the wakeups that it has read are replaced; `None` if none is left.
pub fn finish_read(thread: &Thread, call: &Syscall, result: u64) -> Option<u64> {
    match buffer_of(call) {
        Some([buffer, room])
            if result.is_multiple_of(RECORD_SIZE) && (1..=room).contains(&result) =>
        {
            Some(replace_wakeups(thread, buffer, result)).filter(|&length| length != 0)
        }
        _ => Some(result),
    }
}

/// The address and size of the first buffer of a call that reads.
fn buffer_of(call: &Syscall) -> Option<[u64; 2]> {
    match call.number.into() {
        libc::SYS_read => Some([call.args[1], call.args[2]]),
        libc::SYS_readv | libc::SYS_preadv2 => memory::read(call.args[1]).ok(),
        _ => None,
    }
}

/// Returns the new length. A wakeup whose signal another thread has taken is left out.
fn replace_wakeups(thread: &Thread, buffer: u64, mut length: u64) -> u64 {
    let mut offset = 0;
    while offset < length {
        let (place, next) = (buffer + offset, offset + RECORD_SIZE);
        let Ok(record @ Record { signal: 1..=64, .. }) = memory::read::<Record>(place) else {
            break;
        };
        if !record.is_wakeup(thread) {
            offset = next;
        } else if let Some(info) = pending::take(thread, bit(record.signal)) {
            let _ = memory::write(place, &Record::of(&info));
            offset = next;
        } else {
            let _ = memory::copy(place, buffer + next, (length - next) as usize);
            length -= RECORD_SIZE;
        }
    }
    length
}
