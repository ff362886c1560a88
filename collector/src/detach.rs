//! A collector in a process of its own.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::sys::signal::Signal;
use syscomb_policy::Access;
use syscomb_policy::folders::on_disk;
use syscomb_policy::paths::is_within;

use crate::pidfd::Process;
use crate::process::{self, Side, failed};
use crate::{Collector, CollectorError};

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

/// Starts a process of that `name` with only the `kept` descriptors, and returns true in it. It must
/// end with [`exit`](process::exit), and drop nothing else that owns a descriptor.
pub fn fork_daemon(name: &CStr, kept: Vec<RawFd>) -> Result<bool, CollectorError> {
    Ok(process::fork_apart(name, kept, &IGNORED)? == Side::Child)
}

impl Collector {
    /// Starts a collector for the calling process, which must have one thread,
    /// and leaves that process with only the file that this returns, for the program. If it
    /// `awaits_library`, an exec is begun in the caller's name, which the library ends.
    pub fn detach(mut self, awaits_library: bool) -> Result<File, CollectorError> {
        let for_programs = self.take_region_file();
        let pid = std::process::id();
        let first = Process::open(pid).map_err(failed("pidfd_open"))?;
        if awaits_library {
            self.region().begin_exec(pid);
        }
        let mut kept = self.descriptors();
        kept.push(first.as_fd().as_raw_fd());
        if self.has_source() {
            // What the caller's own caller handed it has survived an exec, and so lacks this flag.
            let open = process::open_descriptors().into_iter();
            kept.extend(open.filter_map(|(fd, closes_on_exec)| closes_on_exec.then_some(fd)));
        }
        kept.retain(|&fd| fd != for_programs.as_raw_fd());
        if fork_daemon(process::COLLECTOR, kept)? {
            self.serve(first, pid);
        }
        self.region.disown();
        Ok(for_programs)
    }

    /// A Landlock rule on a file in `/proc` stops matching once the kernel has evicted it, unless it is open.
    pub fn pin_rules_in_proc(&self) -> Vec<File> {
        let states = self.policy.iter().flat_map(|policy| policy.states());
        let lists =
            states.flat_map(|state| Access::OF_FILES.map(|access| state.resources.paths(access)));
        let paths = lists
            .flatten()
            .flatten()
            .filter(|path| is_within(path, "/proc") && !is_within(path, "/proc/self"));
        let open = |path| {
            File::options()
                .read(true)
                .custom_flags(libc::O_PATH)
                .open(on_disk(path))
        };
        Vec::from_iter(BTreeSet::from_iter(paths).into_iter().flat_map(open))
    }

    fn serve(mut self, first: Process, pid: u32) -> ! {
        let _pinned = self.pin_rules_in_proc();
        // An event source is idle until the first process has come under it, too.
        while !first.ends_within(self.drain()) && (self.has_source() || !self.is_unused()) {
            self.release_standard_error(Some(pid));
        }
        drop(first);
        while !self.is_unused() {
            self.release_standard_error(None);
            std::thread::sleep(self.drain());
        }
        self.finish();
        process::exit(0)
    }
}
