//! The program can truncate the region's file, and perhaps a file that is mapped for its symbols.
//! That must not end the collector, which may hold a guard, an audit record or a policy.

use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use syscomb_events::Region;

const PAGE: usize = 4096;
const SIZE: usize = size_of::<Region>();

static REGION: AtomicUsize = AtomicUsize::new(0);
static REGION_FILE: AtomicI32 = AtomicI32::new(-1);
static WAS_TRUNCATED: AtomicBool = AtomicBool::new(false);

/// From here on, what was cut off a mapped file reads as zeros.
pub(crate) fn survive(region: &Region, file: RawFd) {
    REGION.store(std::ptr::from_ref(region) as usize, Relaxed);
    REGION_FILE.store(file, Relaxed);
    let action = SigAction::new(
        SigHandler::SigAction(on_bus_error),
        SaFlags::SA_RESTART,
        SigSet::empty(),
    );
    // SAFETY: the handler makes only async-signal-safe calls.
    let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
}

/// Whether the region was truncated since the last call.
pub(crate) fn has_happened() -> bool {
    WAS_TRUNCATED.swap(false, Relaxed)
}

extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a whole `siginfo_t`, in which any address is valid to read.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr() as usize) };
    // A process sent it.
    if code <= 0 {
        return;
    }
    if address.wrapping_sub(REGION.load(Relaxed)) < SIZE {
        WAS_TRUNCATED.store(true, Relaxed);
        // SAFETY: the call takes no pointer. With its length back, the file serves the program too.
        if unsafe { libc::fallocate(REGION_FILE.load(Relaxed), 0, 0, SIZE as i64) } == 0 {
            return;
        }
    }
    let page = (address & !(PAGE - 1)) as *mut c_void;
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the page had no contents left, and whatever is read from a file is taken for bad input.
    if unsafe { libc::mmap(page, PAGE, protection, flags, -1, 0) } != page {
        crate::process::exit(125);
    }
}
