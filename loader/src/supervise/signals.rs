//! Taking the signals that are meant for the command.

use std::fs::File;
use std::mem::MaybeUninit;
use std::time::Duration;

use anyhow::Context;
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGWINCH};
use nix::sys::signal::{SigSet, Signal, raise};
use nix::sys::time::TimeSpec;
use nix::unistd::{getpgrp, getpid, getsid, tcgetpgrp};

use crate::footer;

/// Signals about our own faults and our own use of the terminal.
const OUR_OWN: [Signal; 10] = [
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGILL,
    Signal::SIGPIPE,
    Signal::SIGSEGV,
    Signal::SIGSYS,
    Signal::SIGTRAP,
    Signal::SIGTTIN,
    Signal::SIGTTOU,
    Signal::SIGXFSZ,
];

pub struct Signals(SigSet);

#[derive(Clone, Copy)]
pub struct Received {
    pub number: libc::c_int,
    /// Whether the terminal sent it, to everyone in our process group.
    pub reached_group: bool,
}

impl Signals {
    /// A blocked signal is queued even if it is ignored, so all of them arrive.
    pub fn block() -> anyhow::Result<Signals> {
        let mut set = SigSet::all();
        OUR_OWN.into_iter().for_each(|own| set.remove(own));
        set.thread_block().context("cannot block signals")?;
        Ok(Signals(set))
    }

    pub fn wait(&self, timeout: Duration) -> Option<Received> {
        let timeout = TimeSpec::from(timeout);
        let mut info = MaybeUninit::uninit();
        // SAFETY: the pointers are valid, and a positive result means that `info` is filled in.
        let info = unsafe {
            let number = libc::sigtimedwait(self.0.as_ref(), info.as_mut_ptr(), timeout.as_ref());
            (number > 0).then(|| info.assume_init())?
        };
        let sent_to_groups = match info.si_signo {
            SIGINT | SIGQUIT | SIGTSTP | SIGWINCH => true,
            // A hang-up reaches the session's leader alone, and the group when that exits.
            SIGHUP => getsid(None) != Ok(getpid()),
            _ => false,
        };
        Some(Received {
            number: info.si_signo,
            reached_group: sent_to_groups && info.si_code == libc::SI_KERNEL,
        })
    }
}

pub fn in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// Takes SIGTSTP's own course, so this returns at once if no shell could continue us.
pub fn stop_until_continued() {
    footer::withdraw();
    let set = SigSet::from(Signal::SIGTSTP);
    // These fail only for a signal that does not exist.
    let _ = raise(Signal::SIGTSTP)
        .and(set.thread_unblock())
        .and(set.thread_block());
}
