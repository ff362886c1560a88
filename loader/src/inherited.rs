//! What the caller handed us, kept so that the program gets exactly the same.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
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
        let placeholder = placeholder()?;
        if placeholder.as_raw_fd() > libc::STDERR_FILENO {
            return Ok(());
        }
        let _kept_open = placeholder.into_raw_fd();
    }
}

fn placeholder() -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_PATH)
        .open("/")
}

/// Once the command has them, lets go of the caller's descriptors but for standard error: a socket
/// or a pipe must close when the command closes it. Ours are those that an exec closes.
pub fn release_descriptors() {
    for (descriptor, closes_on_exec) in syscomb_collector::open_descriptors() {
        if !closes_on_exec && descriptor != libc::STDERR_FILENO {
            release(descriptor);
        }
    }
}

/// The number stays taken, so that a path such as `/dev/stdout` never comes to mean a file of ours.
pub fn release(descriptor: RawFd) {
    if let Ok(placeholder) = placeholder() {
        // SAFETY: no value of ours owns the caller's descriptors.
        unsafe { libc::dup3(placeholder.as_raw_fd(), descriptor, libc::O_CLOEXEC) };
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
