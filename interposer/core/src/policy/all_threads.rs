//! Having each other thread do what the kernel lets a thread do only to itself. Each is interrupted
//! by a wakeup, and then goes on with its call.

use core::sync::atomic::Ordering::SeqCst;

use crate::signals::wakeup;
use crate::state::{Thread, pool};
use crate::sys::{Errno, Text};

/// In `Thread::owes`, while the thread is at it.
const BEGUN: u64 = u64::MAX;
/// How many pauses to wait for other threads. Each is 20 microseconds or more, so that is a minute.
const PATIENCE: usize = 3_000_000;

#[derive(Clone, Copy)]
pub enum Duty {
    /// Adding the seccomp filter of this state.
    Filter(u32),
    /// Restricting itself with the Landlock ruleset at this descriptor.
    Ruleset(u32),
}

pub fn others(thread: &Thread) -> impl Iterator<Item = &'static Thread> {
    pool::siblings(thread).filter(|other| other.is_interposed())
}

/// Returns once they have all done it. None is being created.
pub fn ask(thread: &Thread, duty: Duty) -> Result<(), Text<96>> {
    let word = match duty {
        Duty::Filter(state) => 1 << 32 | u64::from(state),
        Duty::Ruleset(descriptor) => 2 << 32 | u64::from(descriptor),
    };
    let info = wakeup::info(libc::SIGSYS);
    for other in others(thread) {
        other.owes.store(word, SeqCst);
        // SAFETY: the kernel only reads `info`.
        match unsafe { thread.runtime_call(wakeup::queue(thread, other, &info)) } {
            Ok(_) => {}
            // It has ended, or has no id yet and will not be created now.
            Err(Errno(libc::ESRCH | libc::EINVAL)) => other.owes.store(0, SeqCst),
            Err(errno) => {
                return Err(Text::new(format_args!(
                    "cannot reach another thread: {errno}"
                )));
            }
        }
    }
    for _ in 0..PATIENCE {
        if others(thread).all(|other| other.owes.load(SeqCst) == 0) {
            return Ok(());
        }
        thread.pause();
    }
    Err(Text::new(format_args!("another thread does not answer")))
}

/// Wherever a wakeup arrives, which may be in the signal handler.
pub fn answer(thread: &Thread, carry_out: impl FnOnce(Duty)) {
    let claim = |word| (word != 0 && word != BEGUN).then_some(BEGUN);
    if let Ok(word) = thread.owes.try_update(SeqCst, SeqCst, claim) {
        carry_out(if word >> 32 == 1 {
            Duty::Filter(word as u32)
        } else {
            Duty::Ruleset(word as u32)
        });
        thread.was_woken.set(true);
        thread.owes.store(0, SeqCst);
    }
}
