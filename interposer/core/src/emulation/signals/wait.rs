//! Calls that wait under a mask of their own, or for a signal.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_trampoline::Context;

use crate::signals::{mask, pending, perform, sleep, wakeup};
use crate::state::Thread;
use crate::state::signals::{Delivery, Info, RESERVED, SET_SIZE, UNBLOCKABLE};
use crate::sys::{Errno, Failure, Syscall, SyscallResult, bit, failure, memory};

/// For a call whose argument `INDEX` is a mask, and whose next is that mask's size.
pub fn with_mask<const INDEX: usize>(
    thread: &Thread,
    call: Syscall,
    _: &mut Context,
) -> SyscallResult {
    under_mask(thread, call.args[INDEX], call.args[INDEX + 1], |mask| {
        perform(thread, call.with(INDEX, mask))
    })
}

/// For a call whose last argument points to the address and size of a mask.
pub fn with_packed_mask(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let Ok([address, size]) = memory::read::<[u64; 2]>(call.args[5]) else {
        return perform(thread, call);
    };
    under_mask(thread, address, size, |mask| {
        let pack = [mask, size];
        perform(thread, call.with(5, pack.as_ptr() as u64))
    })
}

pub fn io_uring_enter(thread: &Thread, call: Syscall, context: &mut Context) -> SyscallResult {
    const EXTENDED_ARGUMENT: u64 = 1 << 3;
    const REGISTERED_ARGUMENT: u64 = 1 << 6;
    match (
        call.args[3] & (EXTENDED_ARGUMENT | REGISTERED_ARGUMENT),
        memory::read::<[u64; 3]>(call.args[4]),
    ) {
        (0, _) => with_mask::<4>(thread, call, context),
        (EXTENDED_ARGUMENT, Ok([address, sizes, timeout])) if call.args[5] == 24 => {
            under_mask(thread, address, sizes & u64::from(u32::MAX), |mask| {
                let argument = [mask, sizes, timeout];
                perform(thread, call.with(4, argument.as_ptr() as u64))
            })
        }
        _ => perform(thread, call),
    }
}

/// Calls `wait` with the address of the mask that the kernel is to use.
fn under_mask(
    thread: &Thread,
    address: u64,
    size: u64,
    wait: impl FnOnce(u64) -> SyscallResult,
) -> SyscallResult {
    let (SET_SIZE, Ok(Some(mask))) = (size, memory::read_optional::<u64>(address)) else {
        // No mask, or one that the kernel will refuse.
        return wait(address);
    };
    let signals = &thread.signals;
    if mask::waits_for_hook(thread) {
        let all = !RESERVED;
        return wait(&raw const all as u64);
    }
    signals.waiting_mask.set(Some(mask & !UNBLOCKABLE));
    let real = (mask | sleep::unnoticed(thread)) & !sleep::kept_open(thread);
    pending::mark_if_due(thread);
    let answer = match wait(&raw const real as u64) {
        // Only this call lets the held signal in, so making it again would never end.
        Err(Failure::Cancelled) if signals.deferred.get().is_none() && pending::is_due(thread) => {
            Err(failure(libc::EINTR))
        }
        answer => answer,
    };
    // The handler of the signal that ended the wait runs under the wait's mask.
    let needs_the_mask = |delivery: Delivery| signals.mask() & bit(delivery.info.signal) != 0;
    let was_interrupted = answer == Err(failure(libc::EINTR)) && thread.has_signal_pending();
    if !was_interrupted && !signals.deferred.get().is_some_and(needs_the_mask) {
        signals.waiting_mask.set(None);
    }
    answer
}

pub fn sigtimedwait(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let [set_address, info_address, _, size, ..] = call.args;
    let set = memory::read::<u64>(set_address).unwrap_or(0);
    thread.signals.last_awaited.store(set, SeqCst);
    let awaited = set & RESERVED;
    if awaited == 0 || size != SET_SIZE {
        return perform(thread, call);
    }
    thread.signals.awaited.store(awaited, SeqCst);
    let received = receive(thread, call, awaited);
    thread.signals.awaited.store(0, SeqCst);
    let info = received?;
    if info.is_reserved() {
        pending::learn_wakeups(thread);
    }
    memory::write_optional(info_address, &info)?;
    Ok(info.signal as u64)
}

fn receive(thread: &Thread, call: Syscall, awaited: u64) -> Result<Info, Failure> {
    loop {
        if let Some(info) = pending::take(thread, awaited) {
            return Ok(info);
        }
        // While the call sleeps, the kernel gives it these signals and not our handler.
        let mut info = Info::new(0, 0);
        match perform(thread, call.with(1, &raw mut info as u64)) {
            Ok(_) if !wakeup::accept_info(thread, &info) => return Ok(info),
            Ok(_) => {}
            // Woken for a signal that another thread, which seems not to block it, took first.
            Err(Failure::Errno(Errno(libc::EINTR)))
                if thread.signals.deferred.get().is_none() && !pending::is_due(thread) => {}
            Err(failure) => return Err(failure),
        }
    }
}
