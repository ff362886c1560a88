//! Whether the reader of a pipe would have seen its end by now, but for us.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{process, stream};

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// A search of `/proc` is followed by a pause this many times as long.
const PAUSE_FACTOR: u32 = 10;
/// Many programs close standard error just before they exit, and their reports are still due.
const GRACE: Duration = Duration::from_millis(250);

pub(crate) struct Writers {
    /// What `/proc` shows for a descriptor of the pipe, such as `pipe:[1234]`.
    target: PathBuf,
    /// The descriptor found last time, which usually saves a search.
    known: Option<PathBuf>,
    next_look: Instant,
    gone_since: Option<Instant>,
}

impl Writers {
    /// `None` unless a reader may be waiting for `file` to close. Some runtimes give their
    /// children a socket pair where a shell gives a pipe; a server such as the journal never waits.
    pub(crate) fn of(file: &File) -> Option<Writers> {
        let kind = file.metadata().ok()?.file_type();
        let target = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
        (kind.is_fifo() || stream::is_socket_pair(file.as_fd())).then(|| Writers {
            target,
            known: None,
            next_look: Instant::now() + BETWEEN_LOOKS,
            gone_since: None,
        })
    }

    /// Cheap enough to ask at any rate. `first` is the program's first process, while it lives.
    pub(crate) fn are_gone(&mut self, first: Option<u32>) -> bool {
        let now = Instant::now();
        if now < self.next_look {
            return false;
        }
        let first = first.map(|pid| PathBuf::from(format!("/proc/{pid}")));
        let is_open = self.known.as_ref().is_some_and(|link| self.writes(link))
            || first.as_deref().is_some_and(has_not_closed_its_output)
            || self.search(first.as_deref());
        self.next_look = Instant::now() + BETWEEN_LOOKS.max(now.elapsed() * PAUSE_FACTOR);
        self.gone_since = (!is_open).then(|| self.gone_since.unwrap_or(now));
        self.gone_since.is_some_and(|since| now - since >= GRACE)
    }

    /// Our own processes do not count, or two of them would keep each other waiting.
    fn search(&mut self, first: Option<&Path>) -> bool {
        // A process whose main thread has ended shows its descriptors only for the other threads.
        let threads = first.into_iter().flat_map(|it| entries(&it.join("task")));
        let own = Path::new("/proc").join(fs::read_link("/proc/self").unwrap_or_default());
        let others = entries(Path::new("/proc")).filter(|it| *it != own && is_program(it));
        self.known = (threads.chain(others))
            .flat_map(|process| entries(&process.join("fd")))
            .find(|link| self.writes(link));
        self.known.is_some()
    }

    fn writes(&self, link: &Path) -> bool {
        fs::read_link(link).is_ok_and(|target| target == self.target)
            && link
                .symlink_metadata()
                .is_ok_and(|link| link.mode() & libc::S_IWUSR != 0)
    }
}

/// It may hide its descriptors. Or it has only moved its errors to a log, as nginx does, and
/// whoever still reads its standard output is also the one to be told of denials.
fn has_not_closed_its_output(process: &Path) -> bool {
    let kind = |link| fs::metadata(process.join(link)).map(|found| found.file_type());
    match kind("fd/2") {
        Ok(errors) => {
            errors.is_file() && kind("fd/1").is_ok_and(|it| it.is_fifo() || it.is_socket())
        }
        Err(error) => error.kind() == ErrorKind::PermissionDenied,
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn is_program(process: &Path) -> bool {
    let is_pid = |name: &str| name.parse::<u32>().is_ok();
    let ours = [c"syscomb", process::COLLECTOR, process::LATE_WRITER].map(|name| name.to_bytes());
    (process.file_name().and_then(|name| name.to_str())).is_some_and(is_pid)
        && fs::read(process.join("comm")).is_ok_and(|name| !ours.contains(&name.trim_ascii_end()))
}
