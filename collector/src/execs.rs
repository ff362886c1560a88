//! Execs that began, and after which the library was never entered.

use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use syscomb_events::Region;

use crate::diagnostics::Diagnostics;
use crate::text::counted;

const REPORTED_SINGLY: u64 = 8;

pub(crate) struct Execs {
    /// Whether the user asked for anything that such a program escapes.
    worth_saying: bool,
    /// A pid from another namespace can look dead, so each gets a second look.
    suspects: Vec<u32>,
    pub(crate) unentered: u64,
}

impl Execs {
    pub(crate) fn new(worth_saying: bool) -> Execs {
        Execs {
            worth_saying,
            suspects: Vec::new(),
            unentered: 0,
        }
    }

    /// Frees the places of processes that have ended.
    pub(crate) fn review(&mut self, region: &Region, diagnostics: &mut Diagnostics) {
        let earlier = std::mem::take(&mut self.suspects);
        for pid in region.begun_execs().filter(|&pid| !is_running(pid)) {
            if earlier.contains(&pid) {
                self.report(pid, region, diagnostics);
            } else {
                self.suspects.push(pid);
            }
        }
    }

    pub(crate) fn finish(&mut self, region: &Region, diagnostics: &mut Diagnostics) {
        for pid in region.begun_execs() {
            self.report(pid, region, diagnostics);
        }
        if self.worth_saying && self.unentered > REPORTED_SINGLY {
            let total = counted(self.unentered, "exec");
            diagnostics.say(format!(
                "in all, the library was never entered after {total}"
            ));
        }
    }

    fn report(&mut self, pid: u32, region: &Region, diagnostics: &mut Diagnostics) {
        region.cancel_exec(pid);
        self.unentered += 1;
        if self.worth_saying && self.unentered <= REPORTED_SINGLY {
            diagnostics.say(format!(
                "the library was never entered after an exec in pid {pid}: the program \
                 ended while it was being loaded, or ran without the interposer"
            ));
        }
    }
}

pub(crate) struct Process(pub(crate) OwnedFd);

impl Process {
    pub(crate) fn open(pid: u32) -> nix::Result<Process> {
        // SAFETY: the call takes no pointer.
        let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Process(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }

    /// A zombie has ended: its parent may be waiting for the collector to close a pipe.
    pub(crate) fn ends_within(&self, time: Duration) -> bool {
        let mut fds = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        ppoll(&mut fds, Some(time.into()), None).is_ok_and(|ready| ready > 0)
    }
}

pub(crate) fn is_running(pid: u32) -> bool {
    Process::open(pid).is_ok_and(|process| !process.ends_within(Duration::ZERO))
}
