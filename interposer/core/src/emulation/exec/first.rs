//! The exec of the first program, where the command is not there to make it.

use core::fmt::{self, Display};

use syscomb_config::handover::{Handover, LAUNCHER_FILE, LIBRARY_FILE};
use syscomb_symbols::exec::{self as exec_check, NoWay, Way};

use super::check::Exec;
use super::launcher::Launcher;
use super::preload::Library;
use crate::state::Thread;
use crate::sys::{Errno, Failure, Syscall};

pub enum NotStarted {
    Refused(Errno),
    NoWay(NoWay),
}

/// Unlike a later one, it never runs without the core.
pub fn first(thread: &Thread, call: Syscall, handover: Handover) -> NotStarted {
    let mut exec = Exec::of(thread, &call);
    let [library, launcher] = [LIBRARY_FILE, LAUNCHER_FILE].map(|it| handover.descriptors[it]);
    let attempt = exec_check::check(&mut exec).way.and_then(|way| {
        if let Some(library @ Library::Link(_)) =
            Library::find(thread, library).filter(|_| way == Way::Preload)
        {
            return Ok(library.exec(thread, &exec, handover));
        }
        let launcher = launcher
            .zip(library)
            .and_then(|(file, library)| Launcher::find(thread, file, library));
        let launcher = launcher.ok_or(NoWay::ExecFails(libc::EBADF))?;
        exec.is_launch = true;
        let launch = exec_check::prepare_launch(&mut exec)?;
        Ok(launcher.exec(thread, &exec, &launch, handover))
    });
    match attempt {
        Ok(Err(Failure::Errno(errno))) => NotStarted::Refused(errno),
        Ok(_) => NotStarted::Refused(Errno(libc::EINTR)),
        Err(NoWay::ExecFails(errno)) => NotStarted::Refused(Errno(errno)),
        Err(obstacle) => NotStarted::NoWay(obstacle),
    }
}

impl Display for NotStarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            NotStarted::Refused(Errno(libc::ENOENT)) => {
                f.write_str("it or its interpreter is not found in the container")
            }
            NotStarted::Refused(errno) => errno.fmt(f),
            NotStarted::NoWay(NoWay::Damaged(damage)) => write!(f, "it {damage}"),
            NotStarted::NoWay(NoWay::Closed(reason)) => write!(f, "it {reason}"),
            NotStarted::NoWay(_) => f.write_str("it is neither an ELF file nor a script"),
        }
    }
}
