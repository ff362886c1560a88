//! A collector in a process of its own, which the program cannot notice.
//!
//! This also runs in the library's constructor, before libc's initialisers, so
//! it uses neither threads, the environment nor libc's `fork`.

use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, chdir, setsid};

use crate::execs::Process;
use crate::writers::{PROCESS_NAME, Writers};
use crate::{Collector, CollectorError, presence};

/// The collector ends when the program does, so that it can report on the
/// program's own answer to these; a failed write is just an error.
const IGNORED: [Signal; 6] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGPIPE,
    Signal::SIGXFSZ,
];

const FIRST_LOOK_FOR_WRITERS: Duration = Duration::from_millis(10);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(1);

impl Collector {
    /// Starts a collector for the calling process, which must have one thread,
    /// and leaves that process with no descriptor or mapping of it. If it `awaits_library`,
    /// an exec is begun in the caller's name, which the library ends once it holds the region.
    pub fn detach(mut self, awaits_library: bool) -> Result<(), CollectorError> {
        let pid = std::process::id();
        let first = Process::open(pid).map_err(failed("pidfd_open"))?;
        if awaits_library {
            self.region().begin_exec(pid);
        }
        // An orphan would come back to such a caller as an ordinary child, whereas
        // a child without an exit signal stays hidden from its plain `wait`.
        let adopts_orphans = pid == 1 || prctl::get_child_subreaper() == Ok(true);

        let mask = SigSet::all()
            .thread_swap_mask(SigmaskHow::SIG_SETMASK)
            .map_err(failed("sigprocmask"))?;
        let child = quiet_fork();
        if child == Ok(None) {
            self.leave_the_program(&first);
            match if adopts_orphans {
                Ok(None)
            } else {
                quiet_fork()
            } {
                Ok(None) => self.serve(first),
                Ok(Some(_)) => exit(0),
                Err(errno) => exit(errno as i32),
            }
        }
        let started = child
            .map_err(failed("clone"))
            .and_then(|child| match child {
                Some(child) if !adopts_orphans => reap(child),
                _ => Ok(()),
            });
        if started.is_ok() {
            self.region.disown();
        }
        mask.thread_set_mask().map_err(failed("sigprocmask"))?;
        started
    }

    /// No step fails in a fresh child, and the collector would work without it.
    fn leave_the_program(&mut self, first: &Process) {
        let _ = setsid();
        let _ = chdir("/");
        let _ = prctl::set_name(PROCESS_NAME);
        for ignored in IGNORED {
            // SAFETY: no handler is involved.
            let _ = unsafe { signal(ignored, SigHandler::SigIgn) };
        }
        let _ = SigSet::empty().thread_set_mask();
        let mut kept = self.descriptors();
        kept.push(first.0.as_raw_fd());
        if self.has_witness() {
            kept.extend(opened_here());
        }
        close_all_but(kept);
        presence::redirect_last_words(
            self.voice
                .standard_error
                .as_ref()
                .map(|sink| sink.file().as_raw_fd()),
        );
    }

    fn serve(mut self, first: Process) -> ! {
        // A witness is idle until the first process has come under it, too.
        while !first.ends_within(self.drain()) && (self.has_witness() || !self.is_deserted()) {}
        drop(first);

        // Whoever reads standard error through a pipe waits for its last writer,
        // and would not have waited for a daemon.
        let mut writers =
            (self.voice.standard_error.as_ref()).and_then(|sink| Writers::of(sink.file()));
        let (mut last_look, mut interval) = (Instant::now(), FIRST_LOOK_FOR_WRITERS);
        while !self.is_deserted() {
            if let Some(others) = &mut writers
                && last_look.elapsed() >= interval
            {
                (last_look, interval) = (Instant::now(), LONGEST_BETWEEN_LOOKS.min(interval * 2));
                // If the last writer was the last process, its reports are still owed.
                if !others.any() && !self.is_deserted() && self.release_standard_error() {
                    writers = None;
                }
            }
            std::thread::sleep(self.drain());
        }
        self.finish();
        exit(0)
    }

    fn release_standard_error(&mut self) -> bool {
        self.drain();
        let released = self
            .voice
            .standard_error
            .take_if(|sink| sink.is_empty())
            .is_some();
        if released {
            presence::redirect_last_words(None);
        }
        released
    }
}

fn failed(call: &'static str) -> impl Fn(Errno) -> CollectorError {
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

/// What the caller's own caller handed it has survived an exec, and so lacks this flag.
fn opened_here() -> Vec<RawFd> {
    let entries = std::fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let mut open: Vec<RawFd> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    // SAFETY: the call takes no pointer, and only reads a flag.
    open.retain(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } == libc::FD_CLOEXEC);
    open
}

fn close_all_but(mut kept: Vec<RawFd>) {
    kept.sort_unstable();
    let mut start = 0;
    for end in kept.into_iter().map(|fd| fd as u32).chain([u32::MAX]) {
        if start < end {
            // SAFETY: whatever owns these descriptors belongs to the program,
            // which never runs again in this process.
            unsafe { libc::syscall(libc::SYS_close_range, start, end - 1, 0) };
        }
        start = end.saturating_add(1);
    }
}

fn exit(status: i32) -> ! {
    // SAFETY: ends the process, without running the program's exit handlers.
    unsafe { libc::_exit(status) }
}
