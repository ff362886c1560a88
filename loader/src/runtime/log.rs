//! The logs of containers, which cannot fill the disk: the files are one for each policy, each is
//! rotated at a fixed size, and a container gets only so much of one.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::unistd::{AccessFlags, eaccess};
use serde_json::Value;
use syscomb_records::log::Line;

const ROTATED_AT: u64 = 16 << 20;
/// For each monitor, in each [`PERIOD`].
pub const QUOTA: usize = 2 << 20;
const PERIOD: Duration = Duration::from_secs(24 * 3600);
const LONGEST_LOCK: Duration = Duration::from_millis(10);
const LONGEST_COMMAND: usize = 4096;

pub fn folder() -> io::Result<PathBuf> {
    let folder = env::var_os("SYSCOMB_LOG_DIR").filter(|it| !it.is_empty());
    path::absolute(folder.unwrap_or("/var/log/syscomb".into()))
}

pub struct Log {
    path: PathBuf,
    container: String,
    written: usize,
    since: Instant,
    /// Lines that are missing since the last `loss` line, and why the latest is.
    lost: Option<(u64, String)>,
}

impl Log {
    /// The file is made by its first line.
    pub fn open(name: &str, container: &OsStr) -> anyhow::Result<Log> {
        let folder = folder()?;
        let prepare = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o750)
                .create(&folder)?;
            io::Result::Ok(eaccess(&folder, AccessFlags::W_OK)?)
        };
        prepare().with_context(|| format!("cannot write logs in {folder:?}"))?;
        Ok(Log {
            path: folder.join(format!("{name}.jsonl")),
            container: container.to_string_lossy().into_owned(),
            written: 0,
            since: Instant::now(),
            lost: None,
        })
    }

    pub fn notice(&mut self, text: &str) {
        self.add(&line_of("notice", text));
    }

    pub fn loss(&mut self, text: &str) {
        // If the disk takes nothing, there is nobody to tell.
        let _ = self.write(&line_of("loss", text));
    }

    /// `line` is a JSON object.
    pub fn add(&mut self, line: &[u8]) {
        if self.since.elapsed() > PERIOD {
            (self.written, self.since) = (0, Instant::now());
        }
        let had_room = self.written <= QUOTA;
        self.written = self
            .written
            .saturating_add(line.len() + self.container.len());
        if self.written > QUOTA {
            if had_room {
                self.loss(&format!("the container has used up its {} MiB of reports for the day; enforcement is not affected", QUOTA >> 20));
            }
        } else if let Err(error) = self.write(line) {
            self.lost = Some((self.lost.take().map_or(0, |it| it.0) + 1, error.to_string()));
        } else if let Some((count, cause)) = self.lost.take() {
            self.loss(&format!(
                "{count} of its lines could not be written: {cause}"
            ));
        }
    }

    fn write(&self, line: &[u8]) -> io::Result<()> {
        let members = line
            .trim_ascii_end()
            .strip_suffix(b"}")
            .ok_or(io::ErrorKind::InvalidData)?;
        let end = format!(",\"container\":{}}}\n", Value::from(&*self.container));
        append(&self.path, &[members, end.as_bytes()].concat())
    }
}

fn line_of(event: &'static str, text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    Line {
        text: Some(text.into()),
        ..Line::now(event)
    }
    .write(&mut out);
    out
}

/// In a file of their own, since health checks would rotate the violations away.
pub fn record_exec(
    policy: &str,
    container: &OsStr,
    action: &str,
    mut arguments: Value,
) -> anyhow::Result<()> {
    let mut room = LONGEST_COMMAND;
    arguments.as_array_mut().into_iter().for_each(|words| {
        words.retain(|word| {
            room = room.saturating_sub(word.to_string().len());
            room > 0
        })
    });
    let (log, mut out) = (Log::open(&format!("{policy}.exec"), container)?, Vec::new());
    let text = (room == 0).then(|| "later arguments are left out".into());
    Line {
        action: Some(action.into()),
        args: Some(arguments),
        text,
        ..Line::now("exec")
    }
    .write(&mut out);
    log.write(&out)
        .with_context(|| format!("cannot log the exec in {:?}", log.path))
}

/// Opens the file anew each time, and so follows anyone's rotation.
fn append(path: &Path, text: &[u8]) -> io::Result<()> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let mut file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(flags)
        .open(path)?;
    // Whoever can read the file can hold its lock.
    let start = Instant::now();
    while file.try_lock().is_err() && start.elapsed() < LONGEST_LOCK {
        std::thread::sleep(Duration::from_micros(100));
    }
    let length = file.metadata()?.len();
    // Half a line would spoil the next one too.
    file.write_all(text)
        .inspect_err(|_| _ = file.set_len(length))?;
    // By its name, since another writer may have rotated it while this one waited.
    if fs::metadata(path).is_ok_and(|it| it.len() >= ROTATED_AT) {
        fs::rename(path, path.with_added_extension("1"))?;
    }
    Ok(())
}
