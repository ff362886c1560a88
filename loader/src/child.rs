//! Trying something that may not be undone, or may get a process killed.

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

/// The error is why the probe failed.
pub fn in_child(probe: fn() -> nix::Result<()>) -> Result<(), String> {
    // SAFETY: this process has one thread, so its child may do anything.
    let child = match unsafe { fork() }.map_err(|errno| format!("cannot fork: {}", errno.desc()))? {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            // A filter around us may kill the probe, which should leave no core file.
            let result = prctl::set_dumpable(false).and_then(|()| probe());
            // SAFETY: a forked child must run no destructors.
            unsafe { libc::_exit(result.err().map_or(0, |errno| errno as i32)) }
        }
    };
    match waitpid(child, None) {
        Ok(WaitStatus::Exited(_, 0)) => Ok(()),
        Ok(WaitStatus::Exited(_, errno)) => Err(Errno::from_raw(errno).desc().to_owned()),
        Ok(WaitStatus::Signaled(_, signal, _)) => Err(format!("the probe was killed by {signal}")),
        other => Err(format!("the probe was lost: {other:?}")),
    }
}
