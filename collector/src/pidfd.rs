//! A process, held by a descriptor.

use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};

pub struct Process(OwnedFd);

impl Process {
    pub fn open(pid: u32) -> nix::Result<Process> {
        // SAFETY: the call takes no pointer.
        let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Process(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }

    /// A zombie has ended: its parent may be waiting for the collector to close a pipe.
    pub fn ends_within(&self, time: Duration) -> bool {
        let mut fds = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        ppoll(&mut fds, Some(time.into()), None).is_ok_and(|ready| ready > 0)
    }
}

pub(crate) fn is_running(pid: u32) -> bool {
    Process::open(pid).is_ok_and(|process| !process.ends_within(Duration::ZERO))
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
