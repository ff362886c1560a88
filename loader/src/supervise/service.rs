//! The variables in which a service manager names the process that it started.
//!
//! A server takes its sockets and feeds the watchdog only if they name it, and we stand in between.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;
use std::process;

use super::notify::NOTIFY_SOCKET;

const BY_PID: [&str; 3] = ["LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"];
const BY_PIDFD: &str = "LISTEN_PIDFDID";

pub struct Variables {
    supervisor: Identity,
    notify_socket: Option<OsString>,
}

struct Identity {
    pid: u64,
    pidfd_inode: Option<u64>,
}

impl Variables {
    pub fn new(notify_socket: Option<&OsStr>) -> Variables {
        Variables {
            supervisor: Identity::of_this_process(),
            notify_socket: notify_socket.map(OsString::from),
        }
    }

    /// The whole environment, in which what named the supervisor names the caller.
    pub fn for_this_process(&self) -> Vec<(OsString, OsString)> {
        let own = Identity::of_this_process();
        let replacement = |name: &OsStr, value: &OsStr| {
            if name == NOTIFY_SOCKET {
                return self.notify_socket.clone();
            }
            let (old, new) = (self.supervisor.number_in(name)?, own.number_in(name)?);
            (value.to_str()?.trim().parse() == Ok(old)).then(|| new.to_string().into())
        };
        let adjust = |(name, value): (OsString, OsString)| {
            let value = replacement(&name, &value).unwrap_or(value);
            (name, value)
        };
        env::vars_os().map(adjust).collect()
    }
}

impl Identity {
    fn of_this_process() -> Identity {
        let pid = process::id();
        let pidfd = env::var_os(BY_PIDFD).and_then(|_| {
            // SAFETY: the call takes no pointer, and nothing else owns the new descriptor.
            unsafe {
                let descriptor = libc::syscall(libc::SYS_pidfd_open, pid, 0);
                (descriptor >= 0).then(|| File::from_raw_fd(descriptor as i32))
            }
        });
        Identity {
            pid: pid.into(),
            pidfd_inode: pidfd.and_then(|pidfd| Some(pidfd.metadata().ok()?.ino())),
        }
    }

    fn number_in(&self, variable: &OsStr) -> Option<u64> {
        match variable.to_str()? {
            BY_PIDFD => self.pidfd_inode,
            name => BY_PID.contains(&name).then_some(self.pid),
        }
    }
}
