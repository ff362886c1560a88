//! Where words for the user go: standard error, or syslog once that is gone.

use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use crate::sink::Sink;
use crate::text::Text;

/// Facility "daemon", severity "warning".
const SYSLOG_PRIORITY: i32 = libc::LOG_DAEMON | libc::LOG_WARNING;

pub(crate) struct Voice {
    pub(crate) standard_error: Option<Sink>,
    syslog: PathBuf,
}

impl Voice {
    pub(crate) fn new(standard_error: Option<Sink>) -> Voice {
        Voice {
            standard_error,
            syslog: "/dev/log".into(),
        }
    }

    /// Says one line, in which no byte of `words` can steer a terminal.
    pub(crate) fn say(&mut self, words: impl AsRef<[u8]>) {
        let write = |out: &mut Vec<u8>| {
            out.put("syscomb: ");
            out.escaped(words.as_ref(), b"");
        };
        if let Some(sink) = &mut self.standard_error {
            return sink.line(write);
        }
        let mut message = format!("<{SYSLOG_PRIORITY}>").into_bytes();
        write(&mut message);
        // Without a syslog there is nobody left to tell.
        let _ = UnixDatagram::unbound().and_then(|socket| {
            socket.set_nonblocking(true)?;
            socket.send_to(&message, &self.syslog)
        });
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
        Voice {
            standard_error: None,
            syslog,
        }
        .say("two\nlines");
        let mut message = [0; 100];
        let length = socket.recv(&mut message).unwrap();
        assert_eq!(&message[..length], b"<28>syscomb: two\\nlines");
    }
}
