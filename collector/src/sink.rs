//! A buffered output of whole lines that neither fails nor blocks: what it
//! cannot write, it counts.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};

use crate::CollectorError;

/// With this much unwritten, a trace makes the program wait for a slow reader.
const BACKLOG: usize = 1 << 20;
/// With this much, new lines are dropped.
const CAPACITY: usize = 16 << 20;
/// A reader that takes nothing for this long no longer holds anything up.
const STALL: Duration = Duration::from_millis(500);
/// At the end, such a reader of a named pipe is given up on.
const LAST_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Sink {
    file: File,
    pub(crate) name: String,
    regular: bool,
    /// Standard error is shared with the program, and may lead to a pager.
    pub(crate) shared: bool,
    /// How long a reader that takes nothing may hold things up.
    pub(crate) patience: Duration,
    pending: Vec<u8>,
    blocked_since: Option<Instant>,
    pub(crate) lost_lines: u64,
    /// Why the first line was lost.
    pub(crate) trouble: Option<String>,
    /// Whether the user has been told of `trouble`.
    pub(crate) trouble_told: bool,
}

impl Sink {
    pub(crate) fn open(
        role: &'static str,
        path: &Path,
        truncate: bool,
    ) -> Result<Sink, CollectorError> {
        let flags = libc::O_NOCTTY | if truncate { libc::O_TRUNC } else { 0 };
        match File::options()
            .append(true)
            .create(true)
            .custom_flags(flags)
            .open(path)
        {
            Ok(file) => Ok(Sink::new(file, format!("the {role} {path:?}"), false)),
            Err(cause) => Err(CollectorError::Output {
                role,
                path: path.into(),
                cause,
            }),
        }
    }

    /// `None` if standard error is closed.
    pub(crate) fn standard_error() -> Option<Sink> {
        let file = io::stderr().as_fd().try_clone_to_owned().ok()?.into();
        Some(Sink::new(file, "standard error".into(), true))
    }

    pub(crate) fn new(file: File, name: String, shared: bool) -> Sink {
        Sink {
            regular: file.metadata().is_ok_and(|metadata| metadata.is_file()),
            file,
            name,
            shared,
            patience: STALL,
            pending: Vec::new(),
            blocked_since: None,
            lost_lines: 0,
            trouble: None,
            trouble_told: false,
        }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// `write` appends the line without its newline.
    pub(crate) fn line(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.pending.len() >= CAPACITY {
            return self.lose(1, || "nothing is reading it".into());
        }
        write(&mut self.pending);
        self.pending.push(b'\n');
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Whether lines are waiting for a reader that is still taking them.
    pub(crate) fn is_busy(&self) -> bool {
        !self.is_empty() && !self.blocked_for(self.patience)
    }

    pub(crate) fn is_backlogged(&self) -> bool {
        self.pending.len() >= BACKLOG && self.is_busy()
    }

    /// Writes as much as can be written now.
    pub(crate) fn flush(&mut self) {
        let mut sent = 0;
        while sent < self.pending.len() {
            let rest = &self.pending[sent..];
            let written = if self.regular {
                self.file.write(rest)
            } else if writable(self.file.as_fd(), u8::from(self.blocked_since.is_none())) {
                self.file.write(atomic_part(rest))
            } else {
                Err(ErrorKind::WouldBlock.into())
            };
            match written {
                Ok(0) => return self.fail(sent, &ErrorKind::WriteZero.into()),
                Ok(length) => (sent, self.blocked_since) = (sent + length, None),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.blocked_since.get_or_insert_with(Instant::now);
                    break;
                }
                Err(error) => return self.fail(sent, &error),
            }
        }
        self.pending.drain(..sent);
    }

    /// Writes everything. Standard error is waited for as any program would.
    pub(crate) fn flush_fully(&mut self) {
        self.flush();
        while !self.is_empty() {
            if !self.shared && self.blocked_for(LAST_WAIT.max(self.patience)) {
                return self.fail(0, &io::Error::other("nothing is reading it"));
            }
            writable(self.file.as_fd(), 100);
            self.flush();
        }
    }

    fn blocked_for(&self, time: Duration) -> bool {
        self.blocked_since
            .is_some_and(|since| since.elapsed() >= time)
    }

    fn fail(&mut self, sent: usize, error: &io::Error) {
        let (written, unwritten) = self.pending.split_at(sent);
        let torn = written
            .iter()
            .rev()
            .take_while(|&&byte| byte != b'\n')
            .count() as u64;
        let lines = unwritten.iter().filter(|&&byte| byte == b'\n').count() as u64;
        if torn > 0 && self.regular && !self.shared {
            // Half a line would spoil the next one too. Nothing more can be done if this fails.
            let _ = self.cut_off(torn);
        }
        self.pending.clear();
        self.lose(lines, || error.to_string());
    }

    fn cut_off(&mut self, length: u64) -> io::Result<()> {
        let end = self.file.stream_position()?;
        if self.file.metadata()?.len() == end {
            self.file.set_len(end.saturating_sub(length))?;
        }
        Ok(())
    }

    fn lose(&mut self, lines: u64, cause: impl FnOnce() -> String) {
        self.lost_lines += lines;
        self.trouble.get_or_insert_with(cause);
    }
}

/// Also true after an error, which the write then names.
fn writable(fd: BorrowedFd<'_>, milliseconds: u8) -> bool {
    poll(&mut [PollFd::new(fd, PollFlags::POLLOUT)], milliseconds).is_ok_and(|ready| ready > 0)
}

/// As many whole lines as a pipe that has room takes without blocking or interleaving.
fn atomic_part(lines: &[u8]) -> &[u8] {
    let part = &lines[..lines.len().min(libc::PIPE_BUF)];
    (part.iter().rposition(|&byte| byte == b'\n')).map_or(part, |end| &part[..=end])
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::fd::OwnedFd;

    use super::*;

    const LINE: usize = 1000;

    fn piped() -> (io::PipeReader, Sink) {
        let (reader, writer) = io::pipe().unwrap();
        (
            reader,
            Sink::new(OwnedFd::from(writer).into(), "a pipe".into(), false),
        )
    }

    fn fill(sink: &mut Sink, lines: usize) {
        for _ in 0..lines {
            sink.line(|out| out.extend([b'a'; LINE - 1]));
        }
    }

    #[test]
    fn a_closed_pipe_loses_lines_and_says_why() {
        let (reader, mut sink) = piped();
        drop(reader);
        fill(&mut sink, 3);
        sink.flush_fully();
        assert_eq!(sink.lost_lines, 3);
        assert!(sink.trouble.unwrap().contains("Broken pipe"));
    }

    #[test]
    fn an_unread_pipe_gets_whole_lines_and_the_rest_are_counted() {
        let (mut reader, mut sink) = piped();
        fill(&mut sink, 20_000);
        assert!(sink.pending.len() < CAPACITY + LINE);
        sink.flush();
        assert!(sink.is_backlogged());
        sink.blocked_since = Some(Instant::now() - LAST_WAIT);
        assert!(!sink.is_backlogged());
        sink.flush_fully();
        let lost = sink.lost_lines as usize;
        drop(sink);
        assert_eq!(
            reader.read_to_end(&mut Vec::new()).unwrap(),
            (20_000 - lost) * LINE
        );
    }

    #[test]
    fn a_slow_reader_gets_everything() {
        let (mut reader, mut sink) = piped();
        fill(&mut sink, 2000);
        sink.flush();
        let reading = std::thread::spawn(move || reader.read_to_end(&mut Vec::new()).unwrap());
        sink.flush_fully();
        drop(sink);
        assert_eq!(reading.join().unwrap(), 2000 * LINE);
    }

    #[test]
    fn half_a_line_is_taken_back() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut sink = Sink::open("log", file.path(), false).unwrap();
        fill(&mut sink, 3);
        sink.file.write_all(&sink.pending[..LINE + 10]).unwrap();
        sink.fail(LINE + 10, &ErrorKind::StorageFull.into());
        assert_eq!(sink.lost_lines, 2);
        assert_eq!(file.path().metadata().unwrap().len(), LINE as u64);
    }
}
