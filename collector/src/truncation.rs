//! The program may be able to truncate a file that is mapped for its symbols. That must not end the
//! collector, which may hold a guard, an audit record or a policy.

use std::ffi::{c_int, c_void};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

const PAGE: usize = 4096;

/// From here on, what was cut off a mapped file reads as zeros.
pub(crate) fn survive() {
    let action = SigAction::new(
        SigHandler::SigAction(on_bus_error),
        SaFlags::SA_RESTART,
        SigSet::empty(),
    );
    // SAFETY: the handler makes only async-signal-safe calls.
    let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
}

extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a whole `siginfo_t`, in which any address is valid to read.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr() as usize) };
    // A process sent it.
    if code <= 0 {
        return;
    }
    let page = (address & !(PAGE - 1)) as *mut c_void;
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the page had no contents left, and whatever is read from a file is taken for bad input.
    if unsafe { libc::mmap(page, PAGE, protection, flags, -1, 0) } != page {
        crate::process::exit(125);
    }
}
