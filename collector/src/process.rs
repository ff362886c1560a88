//! Starts a process of ours that the program can neither notice nor reach into.
//!
//! This also runs in the library's constructor, before libc's initialisers, so
//! it uses neither threads, the environment nor libc's `fork`.

use std::ffi::CStr;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, RawFd};

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, chdir, setsid};

use crate::{CollectorError, private_code};

pub(crate) const COLLECTOR: &CStr = c"syscomb-collect";
/// Waits for a reader of standard error that has stalled.
pub(crate) const LATE_WRITER: &CStr = c"syscomb-stderr";

#[derive(PartialEq, Eq)]
pub(crate) enum Side {
    Caller,
    /// It must end with [`exit`], and drop nothing that owns a descriptor which was not kept.
    Child,
}

/// Forks the calling process, which must have one thread. The caller goes on once the child holds
/// only the `kept` descriptors. Other signals than the `ignored` get their default action there.
pub(crate) fn fork_apart(
    name: &CStr,
    kept: Vec<RawFd>,
    ignored: &[Signal],
) -> Result<Side, CollectorError> {
    // An orphan would come back to such a caller as an ordinary child, whereas
    // a child without an exit signal stays hidden from its plain `wait`.
    let adopts_orphans = std::process::id() == 1 || prctl::get_child_subreaper() == Ok(true);
    let (mut set_up, in_child) = io::pipe().map_err(|cause| CollectorError::Detach {
        call: "pipe",
        cause,
    })?;
    // SAFETY: the call takes no pointer. nix would not tell 1 from 2.
    let was_dumpable = unsafe { libc::prctl(libc::PR_GET_DUMPABLE) } == 1;
    // Before the fork, so that the child's memory and descriptors are never open to its user.
    prctl::set_dumpable(false).map_err(failed("prctl"))?;
    let mask = SigSet::all()
        .thread_swap_mask(SigmaskHow::SIG_SETMASK)
        .map_err(failed("sigprocmask"))?;

    let child = quiet_fork();
    if child == Ok(None) {
        drop(set_up);
        leave_the_caller(name, [kept, vec![in_child.as_raw_fd()]].concat(), ignored);
        drop(in_child);
        return match (!adopts_orphans).then(quiet_fork) {
            None | Some(Ok(None)) => Ok(Side::Child),
            Some(Ok(Some(_))) => exit(0),
            Some(Err(errno)) => exit(errno as i32),
        };
    }
    drop(in_child);
    // Only the end of the file can come.
    let _ = set_up.read(&mut [0]);
    let started = match child.map_err(failed("clone")) {
        Ok(Some(child)) if !adopts_orphans => reap(child),
        other => other.map(drop),
    };
    mask.thread_set_mask().map_err(failed("sigprocmask"))?;
    if was_dumpable {
        prctl::set_dumpable(true).map_err(failed("prctl"))?;
    }
    started.map(|()| Side::Caller)
}

/// No step fails in a fresh child, and the child would work without it.
fn leave_the_caller(name: &CStr, kept: Vec<RawFd>, ignored: &[Signal]) {
    let _ = setsid();
    let _ = chdir("/");
    let _ = prctl::set_name(name);
    for each in Signal::iterator() {
        let action = match ignored.contains(&each) {
            true => SigHandler::SigIgn,
            false => SigHandler::SigDfl,
        };
        // SAFETY: no handler is involved.
        let _ = unsafe { signal(each, action) };
    }
    let _ = SigSet::empty().thread_set_mask();
    private_code::copy_library();
    close_all_but(kept);
}

pub(crate) fn failed(call: &'static str) -> impl Fn(Errno) -> CollectorError {
    move |errno| CollectorError::Detach {
        call,
        cause: errno.into(),
    }
}

/// A fork whose child sends no SIGCHLD. `None` in the child.
fn quiet_fork() -> nix::Result<Option<Pid>> {
    // SAFETY: without flags the child gets a copy of everything, as from fork,
    // and the caller has no other thread that could be holding a lock.
    let pid = Errno::result(unsafe { libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) })?;
    Ok((pid != 0).then(|| Pid::from_raw(pid as i32)))
}

/// The child's exit status is the errno of its own fork.
fn reap(child: Pid) -> Result<(), CollectorError> {
    match waitpid(child, Some(WaitPidFlag::__WALL)).map_err(failed("wait4"))? {
        WaitStatus::Exited(_, 0) => Ok(()),
        WaitStatus::Exited(_, errno) => Err(failed("clone")(Errno::from_raw(errno))),
        _ => Err(failed("clone")(Errno::EINTR)),
    }
}

/// This process's descriptors, each with whether an exec closes it.
pub fn open_descriptors() -> Vec<(RawFd, bool)> {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten();
    let listed: Vec<RawFd> = (entries.flatten())
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    let with_flag = |fd| {
        // SAFETY: the call takes no pointer, and only reads a flag.
        let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
        (flags >= 0).then_some((fd, flags & libc::FD_CLOEXEC != 0))
    };
    listed.into_iter().filter_map(with_flag).collect()
}

fn close_all_but(mut kept: Vec<RawFd>) {
    kept.sort_unstable();
    let mut start = 0;
    for end in kept.into_iter().map(|fd| fd as u32).chain([u32::MAX]) {
        if start < end {
            // SAFETY: whatever owns these descriptors belongs to the caller,
            // which never runs again in this process.
            unsafe { libc::syscall(libc::SYS_close_range, start, end - 1, 0) };
        }
        start = end.saturating_add(1);
    }
}

/// Ends the process without exit handlers, which are the program's, or a sanitizer's that is meant for it.
pub fn exit(status: i32) -> ! {
    loop {
        // SAFETY: the call takes no pointer. A sanitizer intercepts even `_exit`.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}
