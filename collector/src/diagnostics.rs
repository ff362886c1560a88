//! Where words for the user go: standard error or, without one, syslog or the terminal.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use nix::poll::PollTimeout;

use crate::process::{self, Side};
use crate::sink::Sink;
use crate::stream;
use crate::text::Append;

/// Facility "daemon", severity "warning".
const SYSLOG_PRIORITY: i32 = libc::LOG_DAEMON | libc::LOG_WARNING;

/// Never waits long for a reader, and never writes to a client's socket.
pub struct Diagnostics {
    pub(crate) standard_error: Option<Sink>,
    syslog: PathBuf,
}

impl Diagnostics {
    pub fn open() -> Diagnostics {
        Diagnostics {
            standard_error: Sink::standard_error(),
            ..Diagnostics::without_standard_error()
        }
    }

    pub fn without_standard_error() -> Diagnostics {
        Diagnostics {
            standard_error: None,
            syslog: "/dev/log".into(),
        }
    }

    /// Says one line, in which no byte of `words` can steer a terminal.
    pub fn say(&mut self, words: impl AsRef<[u8]>) {
        let mut line = b"syscomb: ".to_vec();
        line.escaped(words.as_ref(), b"");
        line.push(b'\n');
        self.write(&line);
    }

    /// Adds `text` as it is to what [`Diagnostics::flush`] writes.
    pub fn write(&mut self, text: &[u8]) {
        if let Some(sink) = &mut self.standard_error {
            return sink.text(|out| out.extend(text));
        }
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            // Without either there is nobody left to tell.
            let _ = self.send_to_syslog(line).or_else(|_| {
                let mut terminal = File::options();
                terminal.write(true).custom_flags(libc::O_NONBLOCK);
                terminal.open("/dev/tty")?.write(line)
            });
        }
    }

    /// Writes for as long as the reader keeps up. Returns whether nothing is left.
    pub fn flush(&mut self) -> bool {
        self.standard_error.as_mut().is_none_or(|sink| {
            sink.flush_fully();
            sink.is_empty()
        })
    }

    /// Leaves what a stalled reader has not taken to a process that does nothing but wait for it.
    pub fn close(mut self) {
        if self.flush() {
            return;
        }
        let Some(mut sink) = self.standard_error else {
            return;
        };
        let kept = vec![sink.file().as_raw_fd()];
        if let Ok(Side::Child) = process::fork_apart(process::LATE_WRITER, kept, &[]) {
            while !sink.is_empty() {
                stream::await_room(sink.file(), PollTimeout::NONE);
                sink.flush();
            }
            process::exit(0);
        }
    }

    pub(crate) fn has_syslog(&self) -> bool {
        self.syslog.exists()
    }

    fn send_to_syslog(&self, line: &[u8]) -> std::io::Result<usize> {
        let priority = format!("<{SYSLOG_PRIORITY}>");
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        let message = [priority.as_bytes(), line.trim_ascii_end()].concat();
        socket.send_to(&message, &self.syslog)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_standard_error_words_go_to_syslog() {
        let directory = tempfile::tempdir().unwrap();
        let syslog = directory.path().join("log");
        let socket = UnixDatagram::bind(&syslog).unwrap();
        Diagnostics {
            standard_error: None,
            syslog,
        }
        .say("two\nlines");
        let mut message = [0; 100];
        let length = socket.recv(&mut message).unwrap();
        assert_eq!(&message[..length], b"<28>syscomb: two\\nlines");
    }
}
