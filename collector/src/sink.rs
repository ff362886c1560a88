//! A buffered output of whole lines that neither fails nor blocks: what it
//! cannot write, it counts.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::CollectorError;
use crate::output_file::{self, Location};
use crate::partial_line::ends_in_partial_line;
use crate::stream::{self, Writing};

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
    writing: Writing,
    /// Standard error is shared with the program, and may lead to a pager.
    pub(crate) shared: bool,
    /// Of a regular file that was opened by its name.
    location: Option<Location>,
    /// Whether the file holds one run and nothing else, as a trace and a record do.
    is_exclusive: bool,
    /// The first line of each file, or nothing.
    header: Vec<u8>,
    /// Of a regular file, after our last write to it.
    length: Option<u64>,
    /// How long a reader that takes nothing may hold things up.
    pub(crate) stall_limit: Duration,
    pending: Vec<u8>,
    blocked_since: Option<Instant>,
    pub(crate) lost_lines: u64,
    /// Why the first line was lost.
    pub(crate) error: Option<String>,
    /// Whether the user has been told of `error`.
    pub(crate) is_error_reported: bool,
}

impl Sink {
    pub(crate) fn open(
        role: &'static str,
        path: &Path,
        truncate: bool,
    ) -> Result<Sink, CollectorError> {
        let opened = output_file::open(path, truncate);
        let (file, location) = opened.map_err(|cause| CollectorError::Output {
            role,
            path: path.into(),
            cause,
        })?;
        let mut sink = Sink::new(file, format!("the {role} {path:?}"), false);
        sink.location = location;
        if truncate {
            sink.make_exclusive();
        }
        Ok(sink)
    }

    /// `None` if standard error is closed, or leads to a client.
    pub(crate) fn standard_error() -> Option<Sink> {
        let file = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?);
        (!stream::is_connection(file.as_fd()))
            .then(|| Sink::new(file, "standard error".into(), true))
    }

    pub(crate) fn new(file: File, name: String, shared: bool) -> Sink {
        let (file, writing) = Writing::choose(file);
        Sink {
            file,
            name,
            writing,
            shared,
            location: None,
            is_exclusive: false,
            header: Vec::new(),
            length: None,
            stall_limit: STALL,
            pending: Vec::new(),
            blocked_since: None,
            lost_lines: 0,
            error: None,
            is_error_reported: false,
        }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// A line for now, and for whenever a rotation has left the file empty.
    pub(crate) fn set_header(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.header);
        self.header.push(b'\n');
        self.pending.extend(&self.header);
        self.make_exclusive();
    }

    /// `write` appends the line without its newline.
    pub(crate) fn line(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.text(|out| {
            write(out);
            out.push(b'\n');
        });
    }

    pub(crate) fn text(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.pending.len() >= CAPACITY {
            return self.lose(1, || "nothing is reading it".into());
        }
        write(&mut self.pending);
    }

    /// Returns whether the line got through. If not the caller must try again, and so it is no loss.
    pub(crate) fn try_line(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        self.flush();
        let lost_before = self.lost_lines;
        self.line(write);
        self.flush();
        let got_through = self.lost_lines == lost_before;
        self.lost_lines -= u64::from(!got_through);
        got_through
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Whether lines are waiting for a reader that is still taking them.
    pub(crate) fn is_busy(&self) -> bool {
        !self.is_empty() && !self.blocked_for(self.stall_limit)
    }

    pub(crate) fn is_backlogged(&self) -> bool {
        self.pending.len() >= BACKLOG && self.is_busy()
    }

    /// Writes as much as can be written now.
    pub(crate) fn flush(&mut self) {
        if self.is_empty() {
            return;
        }
        if self.writing == Writing::Regular
            && !self.shared
            && let Err(error) = self.follow_name().and_then(|()| self.prepare_end())
        {
            return self.fail(0, &error);
        }
        let mut sent = 0;
        while sent < self.pending.len() {
            match self.writing.write(&self.file, &self.pending[sent..]) {
                Ok(0) => return self.fail(sent, &ErrorKind::WriteZero.into()),
                Ok(length) => (sent, self.blocked_since) = (sent + length, None),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() != ErrorKind::WouldBlock => {
                    return self.fail(sent, &error);
                }
                Err(_) if self.blocked_since.is_some() => break,
                Err(_) => {
                    self.blocked_since = Some(Instant::now());
                    stream::await_room(&self.file, 1u8);
                }
            }
        }
        self.length = self.length.map(|length| length + sent as u64);
        self.pending.drain(..sent);
    }

    /// Writes everything that its reader takes. Standard error keeps the rest, and others lose it.
    pub(crate) fn flush_fully(&mut self) {
        self.flush();
        while !self.is_empty() {
            if self.shared && !self.is_busy() {
                return;
            }
            if self.blocked_for(LAST_WAIT.max(self.stall_limit)) {
                return self.fail(0, &io::Error::other("nothing is reading it"));
            }
            stream::await_room(&self.file, 100u8);
            self.flush();
        }
    }

    fn make_exclusive(&mut self) {
        self.is_exclusive = true;
        if self.location.is_some() && self.file.metadata().is_ok_and(|file| file.len() == 0) {
            output_file::make_private(&self.file);
        }
    }

    /// Goes on under the old name after a rename or a removal. While that is not possible, a
    /// renamed file still takes the lines.
    fn follow_name(&mut self) -> io::Result<()> {
        let Some(location) = &self.location else {
            return Ok(());
        };
        let old = self.file.metadata()?;
        if location.holds(&old) {
            return Ok(());
        }
        let reopened = location.reopen(&old).and_then(|file| {
            match self.is_exclusive && file.metadata()?.len() > 0 {
                true => Err(io::Error::other("another file has its name")),
                false => Ok(file),
            }
        });
        match reopened {
            Ok(file) => {
                if self.is_exclusive {
                    output_file::make_private(&file);
                }
                (self.file, self.length) = (file, None);
                Ok(())
            }
            Err(_) if old.nlink() > 0 => Ok(()),
            Err(cause) => Err(io::Error::other(format!(
                "it was removed, and cannot be made again: {cause}"
            ))),
        }
    }

    /// Writes what must come first in a file that is new to us, or that another has changed.
    fn prepare_end(&mut self) -> io::Result<()> {
        let length = self.file.seek(SeekFrom::End(0))?;
        let first: &[u8] = match length {
            0 if !self.pending.starts_with(&self.header) => &self.header,
            _ if self.length != Some(length) && ends_in_partial_line(&self.file, length) => b"\n",
            _ => b"",
        };
        self.file.write_all(first)?;
        self.length = Some(length + first.len() as u64);
        Ok(())
    }

    fn blocked_for(&self, time: Duration) -> bool {
        self.blocked_since
            .is_some_and(|since| since.elapsed() >= time)
    }

    fn fail(&mut self, sent: usize, error: &io::Error) {
        let (written, unwritten) = self.pending.split_at(sent);
        let partial = written
            .iter()
            .rev()
            .take_while(|&&byte| byte != b'\n')
            .count() as u64;
        let lines = unwritten.iter().filter(|&&byte| byte == b'\n').count() as u64;
        if partial > 0 && self.writing == Writing::Regular && !self.shared {
            // Half a line would spoil the next one too. Nothing more can be done if this fails.
            let _ = self.cut_off(partial);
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
        self.error.get_or_insert_with(cause);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Read;
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::symlink;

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
        assert!(sink.error.unwrap().contains("Broken pipe"));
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

    fn put(sink: &mut Sink, line: &str) {
        sink.line(|out| out.extend(line.as_bytes()));
        sink.flush();
    }

    #[test]
    fn each_part_of_a_rotated_file_has_the_header_and_whole_lines() {
        let directory = tempfile::tempdir().unwrap();
        let [path, renamed] = ["record", "renamed"].map(|name| directory.path().join(name));
        let mut sink = Sink::open("record", &path, false).unwrap();
        sink.set_header(|out| out.extend(b"header"));
        put(&mut sink, "first");
        let truncate = |length| {
            let file = File::options().write(true).open(&path).unwrap();
            file.set_len(length).unwrap();
        };
        let rotations: [(&dyn Fn(), &str); 4] = [
            (&|| fs::rename(&path, &renamed).unwrap(), "header\nnext\n"),
            (&|| fs::remove_file(&path).unwrap(), "header\nnext\n"),
            (&|| truncate(0), "header\nnext\n"),
            (&|| truncate(9), "header\nne\nnext\n"),
        ];
        for (rotate, expected) in rotations {
            rotate();
            put(&mut sink, "next");
            assert_eq!(fs::read_to_string(&path).unwrap(), expected);
            assert_eq!(path.metadata().unwrap().mode() & 0o077, 0);
        }
        assert_eq!(fs::read_to_string(&renamed).unwrap(), "header\nfirst\n");
    }

    #[test]
    fn reopening_follows_no_link() {
        let directory = tempfile::tempdir().unwrap();
        let at = |name: &str| directory.path().join(name);
        for folder in ["logs", "other"] {
            fs::create_dir(at(folder)).unwrap();
        }
        fs::write(at("other/log"), "").unwrap();
        let mut sink = Sink::open("log", &at("logs/log"), false).unwrap();
        fs::rename(at("logs/log"), at("renamed")).unwrap();

        symlink(at("other/log"), at("logs/log")).unwrap();
        put(&mut sink, "symbolic");
        fs::remove_file(at("logs/log")).unwrap();
        fs::hard_link(at("other/log"), at("logs/log")).unwrap();
        put(&mut sink, "hard");
        fs::remove_dir_all(at("logs")).unwrap();
        symlink(at("other"), at("logs")).unwrap();
        put(&mut sink, "folder");
        let kept = fs::read_to_string(at("renamed")).unwrap();
        assert_eq!(kept, "symbolic\nhard\nfolder\n");

        fs::remove_file(at("renamed")).unwrap();
        put(&mut sink, "nowhere");
        assert_eq!(sink.lost_lines, 1);
        assert_eq!(fs::read_to_string(at("other/log")).unwrap(), "");
    }
}
