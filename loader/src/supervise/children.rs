//! Our children: the command, and the orphans that it leaves to us.
//!
//! Only children are signalled. Their pids stay theirs until we reap them, and a
//! server's master decides for itself what its workers get.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use anyhow::Context;
use libc::{c_int, pid_t};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, getpgid, getpgrp, getpid};
use procfs::process::{Process, all_processes};

use super::service;
use crate::console;
use crate::failure::{Failure, Status};
use crate::launch::Launch;

pub struct Children {
    /// Until it is reaped.
    command: Option<pid_t>,
    /// Children that we had before the command, such as a shell's `>(...)`.
    preexisting: BTreeSet<pid_t>,
    told_to_stop: BTreeSet<pid_t>,
}

pub enum Change {
    CommandEnded(Status),
    CommandStopped(c_int),
    Other,
}

impl Children {
    pub fn start(launch: Launch, notify_socket: Option<&OsStr>) -> Result<Children, Failure> {
        console::close();
        prctl::set_child_subreaper(true).context("cannot become a child subreaper")?;
        let preexisting = if has_children() {
            list_children()
        } else {
            BTreeSet::new()
        };
        let path = launch.path();
        // `Command` only forks, and carries the error of our own exec back.
        let mut command = Command::new(&path);
        let variables = service::Variables::new(notify_socket);
        // SAFETY: this process has one thread, so its child may do anything.
        unsafe { command.pre_exec(move || launch.exec(variables.for_this_process()).map(drop)) };
        let child = command
            .spawn()
            .map_err(|cause| Failure::cannot_run(&path, cause))?;
        Ok(Children {
            command: Some(child.id().cast_signed()),
            preexisting,
            told_to_stop: BTreeSet::new(),
        })
    }

    /// The command's pid, until it is reaped.
    pub fn command(&self) -> Option<u32> {
        self.command.map(pid_t::cast_unsigned)
    }

    /// Reaps a child or sees one stop, without waiting. `reaped` gets its pid and raw status.
    pub fn next_change(&mut self, reaped: impl FnOnce(u32, c_int)) -> Option<Change> {
        let mut raw = 0;
        // SAFETY: the pointer is valid. nix would reject a death by a real-time signal.
        let pid =
            unsafe { libc::waitpid(-1, &mut raw, libc::WNOHANG | libc::WUNTRACED | libc::__WALL) };
        if pid <= 0 {
            return None;
        }
        let status = ExitStatus::from_raw(raw);
        let is_command = self.command == Some(pid);
        if let Some(signal) = status.stopped_signal() {
            return Some(if is_command {
                Change::CommandStopped(signal)
            } else {
                Change::Other
            });
        }
        reaped(pid.cast_unsigned(), raw);
        self.preexisting.remove(&pid);
        self.told_to_stop.remove(&pid);
        if !is_command {
            return Some(Change::Other);
        }
        self.command = None;
        let code = status.code().unwrap_or(128 + libc::WTERMSIG(raw));
        Some(Change::CommandEnded(code))
    }

    pub fn is_gone(&self) -> bool {
        !has_children() || (!self.preexisting.is_empty() && self.members().is_empty())
    }

    /// If the signal has `reached_group`, it goes only to those outside ours.
    pub fn signal(&mut self, number: c_int, reached_group: bool) {
        let has_it = |pid| reached_group && getpgid(Some(Pid::from_raw(pid))) == Ok(getpgrp());
        for pid in self.members() {
            if !has_it(pid) {
                send(pid, number);
            }
            // The command may be dead already, and this an orphan that ignored Ctrl-C.
            let may_have_missed_it = has_it(pid) && self.command != Some(pid);
            if matches!(number, libc::SIGINT | libc::SIGTERM) && !may_have_missed_it {
                self.told_to_stop.insert(pid);
            }
        }
    }

    /// Continues those that are stopped. The others may have had a SIGCONT already.
    pub fn resume(&self) {
        for pid in self.members() {
            let stat = Process::new(pid).and_then(|process| process.stat());
            if stat.is_ok_and(|stat| stat.state == 'T') {
                send(pid, libc::SIGCONT);
            }
        }
    }

    /// Sends SIGTERM to those adopted since the others were told to stop.
    pub fn terminate_untold(&mut self) {
        for pid in self.members() {
            if self.told_to_stop.insert(pid) {
                send(pid, libc::SIGTERM);
            }
        }
    }

    fn members(&self) -> BTreeSet<pid_t> {
        let mut members = &list_children() - &self.preexisting;
        members.extend(self.command);
        members
    }
}

fn send(pid: pid_t, number: c_int) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, number) };
}

fn has_children() -> bool {
    let flags =
        WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT | WaitPidFlag::__WALL;
    waitid(Id::All, flags) != Err(Errno::ECHILD)
}

/// `/proc/PID/task/TID/children` would be quicker, but not every kernel has it.
fn list_children() -> BTreeSet<pid_t> {
    let us = getpid().as_raw();
    let processes = all_processes().into_iter().flatten().flatten();
    let stats = processes.filter_map(|process| process.stat().ok());
    stats.filter(|it| it.ppid == us).map(|it| it.pid).collect()
}
