//! What the caller handed us, kept so that the program gets exactly the same.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::Context;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};

/// Failed writes must be errors that we can report, and children must stay to be waited for.
const OUR_DISPOSITIONS: [(Signal, SigHandler); 3] = [
    (Signal::SIGPIPE, SigHandler::SigIgn),
    (Signal::SIGXFSZ, SigHandler::SigIgn),
    (Signal::SIGCHLD, SigHandler::SigDfl),
];

pub struct Inherited {
    dispositions: Vec<(Signal, SigHandler)>,
    mask: SigSet,
}

impl Inherited {
    /// Notes the caller's settings and puts ours in their place.
    pub fn set_aside() -> anyhow::Result<Inherited> {
        occupy_standard_descriptors().context("cannot open the root directory")?;
        let mut dispositions = Vec::new();
        for (number, ours) in OUR_DISPOSITIONS {
            // SAFETY: no handler is installed.
            dispositions.push((number, unsafe { signal(number, ours) }?));
        }
        let mask = SigSet::thread_get_mask()?;
        Ok(Inherited { dispositions, mask })
    }

    /// The last step before exec.
    pub fn restore(&self) -> io::Result<()> {
        for &(number, theirs) in &self.dispositions {
            // SAFETY: exec leaves only the default and ignoring, so this is no handler.
            unsafe { signal(number, theirs) }?;
        }
        Ok(self.mask.thread_set_mask()?)
    }
}

/// Keeps our own files off 0, 1 and 2, where messages would end up in them.
/// The placeholders cannot be written, and exec closes them again.
fn occupy_standard_descriptors() -> io::Result<()> {
    loop {
        let placeholder = File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open("/")?;
        if placeholder.as_raw_fd() > libc::STDERR_FILENO {
            return Ok(());
        }
        let _kept_open = placeholder.into_raw_fd();
    }
}

pub fn is_ignored(number: Signal) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action changes nothing.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number as libc::c_int, std::ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}
