//! A `signalfd` reads only what the kernel holds. So while a thread waits for a descriptor, a
//! blocked [`nudge`] stands in for each signal that the library holds. That makes the signalfd
//! readable, and where a nudge is read, the program gets the signal in its place.

use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use syscomb_trampoline::Context;

use super::{Info, RESERVED, RESERVED_SIGNALS, bit, nudge, pending};
use crate::policy::routes;
use crate::sys::memory::{self, Plain};
use crate::sys::{Answer, Call};
use crate::thread::Thread;

/// The reserved signals that a `signalfd` has been made for.
static WATCHED: AtomicU64 = AtomicU64::new(0);
/// Those of them that a notice has called unreadable.
static REPORTED: AtomicU64 = AtomicU64::new(0);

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

    fn is_nudge(&self, thread: &Thread) -> bool {
        RESERVED_SIGNALS.contains(&self.signal)
            && nudge::accept(thread, self.signal, self.code, self.pid, self.pointer)
    }
}

pub(super) fn watched() -> u64 {
    WATCHED.load(SeqCst)
}

/// `signalfd` and `signalfd4`.
pub fn signalfd(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let set = memory::read::<u64>(call.args[1]).unwrap_or(0) & RESERVED;
    if set & !WATCHED.fetch_or(set, SeqCst) != 0 {
        routes::close_for_siblings(thread);
    }
    thread.perform(call)
}

/// Makes a held `signal` show in the signalfds that `reader` waits for.
pub(super) fn show(thread: &Thread, reader: &Thread, signal: i32) {
    let is_news = || watched() & !REPORTED.fetch_or(bit(signal), Relaxed) & bit(signal) != 0;
    if !nudge::send(thread, reader, signal) && is_news() {
        notice!(
            thread,
            "signal {signal} is pending, but a signalfd cannot read it; allow rt_tgsigqueueinfo \
             in this state"
        );
    }
}

/// Before a wait in which the kernel blocks the reserved signals in `blocked`. Returns those
/// for which the call may read a nudge.
pub(super) fn show_held(thread: &Thread, blocked: u64) -> u64 {
    let held = pending::held_set(thread) & blocked;
    let readable = held | blocked & watched();
    if readable != 0 {
        // Whether a signal is pending just now is chance, so any run shows the need.
        nudge::learn(thread);
    }
    for signal in RESERVED_SIGNALS {
        if held & bit(signal) != 0 {
            show(thread, thread, signal);
        }
    }
    readable
}

/// The result of `call`, once the nudges that it has read are replaced; `None` if none is left.
pub(super) fn finish_read(thread: &Thread, call: &Call, result: u64) -> Option<u64> {
    match buffer_of(call) {
        Some([buffer, room])
            if result.is_multiple_of(RECORD_SIZE) && (1..=room).contains(&result) =>
        {
            Some(replace_nudges(thread, buffer, result)).filter(|&length| length != 0)
        }
        _ => Some(result),
    }
}

/// The address and size of the first buffer of a call that reads.
fn buffer_of(call: &Call) -> Option<[u64; 2]> {
    match call.number.into() {
        libc::SYS_read => Some([call.args[1], call.args[2]]),
        libc::SYS_readv | libc::SYS_preadv2 => memory::read(call.args[1]).ok(),
        _ => None,
    }
}

/// Returns the new length. A nudge whose signal another thread has taken is left out.
fn replace_nudges(thread: &Thread, buffer: u64, mut length: u64) -> u64 {
    let mut offset = 0;
    while offset < length {
        let (place, next) = (buffer + offset, offset + RECORD_SIZE);
        let Ok(record @ Record { signal: 1..=64, .. }) = memory::read::<Record>(place) else {
            break;
        };
        if !record.is_nudge(thread) {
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
