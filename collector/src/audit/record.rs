//! The file of an audit: its first and last lines, and the account of what is missing between.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use syscomb_events::{Deed, Gap, Outcome};

use super::clock::{Clock, Time};
use super::lines::{self, Doer, EVENTS, number, word, words};
use crate::sink::Sink;
use crate::text::Text;
use crate::vocabulary::labels;
use crate::voice::Voice;
use crate::{AuditOutput, Audited, Capture, CollectorError, Outputs};

const ROLE: &str = "audit record";
/// With a reader of a pipe that takes nothing.
const PATIENCE: Duration = Duration::from_secs(10);
/// The one state of a run without a policy.
const ONLY_STATE: &str = "start";

const INTERPOSER_WORTH: &str = "Captured inside the program, from its memory, with paths as it \
    named them. A racing thread or hijacked code can falsify or evade this record. Of what the \
    dynamic loader does before a program starts, it has the files loaded and not the search for them.";
const KERNEL_WORTH: &str = "Captured in the kernel. Neither a racing thread nor hijacked code can \
    falsify an outcome, an address or a resolved path, short of control of the kernel, of syscomb \
    or of this file. Other paths, of calls that reached no security hook, come from the program's \
    memory, as do the lines of calls that the interposer refused.";

pub(super) struct Record {
    pub(super) sink: Sink,
    pub(super) clock: Clock,
    pub(super) started: Time,
    labels: Vec<String>,
    deeds: [u64; EVENTS.len()],
    gaps: u64,
    /// The losses that have a line.
    lost_events: u64,
    lost_lines: u64,
}

impl Record {
    /// Fails unless the first line has been written.
    pub(super) fn open(
        output: &AuditOutput,
        outputs: &Outputs,
        voice: &mut Voice,
    ) -> Result<Record, CollectorError> {
        let path = &output.file;
        let earlier = set_aside(path).map_err(|cause| CollectorError::SetAside {
            path: path.clone(),
            cause,
        })?;
        if let Some(earlier) = earlier {
            voice.say(format!("{path:?} exists, and is kept as {earlier:?}"));
            voice.standard_error.iter_mut().for_each(Sink::flush);
        }
        let clock = Clock::new();
        let mut record = Record {
            sink: Sink::open(ROLE, path, false)?,
            started: clock.now(),
            clock,
            labels: match &outputs.policy {
                Some((policy, _)) => labels(Some(policy)),
                None => vec![ONLY_STATE.into()],
            },
            deeds: [0; _],
            gaps: 0,
            lost_events: 0,
            lost_lines: 0,
        };
        record.sink.patience = PATIENCE;
        record.introduce(output, outputs);
        record.sink.flush_fully();
        match record.sink.trouble.take() {
            Some(cause) => Err(CollectorError::Unwritable {
                name: record.sink.name,
                cause,
            }),
            None => Ok(record),
        }
    }

    fn introduce(&mut self, output: &AuditOutput, outputs: &Outputs) {
        let (capture, worth) = match output.capture {
            Capture::Interposer => ("interposer", INTERPOSER_WORTH),
            Capture::Kernel => ("kernel", KERNEL_WORTH),
        };
        self.sink.set_header(|out| {
            lines::begin("start", self.started, out);
            word("format", "syscomb-audit", out);
            number("version", 1, out);
            word("capture", capture, out);
            word("worth", worth, out);
            words("states", self.labels.iter().map(String::as_bytes), out);
            if let Some((_, file)) = &outputs.policy {
                word("policy", file.as_os_str().as_bytes(), out);
                word("action", outputs.action.to_string(), out);
            }
            if let Some(filtering) = &output.filtering {
                word("filtering", filtering, out);
            }
            match &output.audited {
                Audited::Command { arguments, .. } => {
                    words("command", arguments.iter().map(|word| word.as_bytes()), out);
                }
                Audited::Attached(tasks) => word("attached", tasks, out),
            }
            out.push(b'}');
        });
    }

    pub(super) fn deed(&mut self, doer: Doer, deed: &Deed<'_>, outcome: Outcome) {
        let kind = lines::kind(deed);
        self.deeds[kind] += 1;
        self.line_of(doer, EVENTS[kind], |out| {
            lines::outcome(deed, outcome, out);
            lines::details(deed, out);
        });
    }

    /// From here on, some of the process's deeds cannot be seen.
    pub(super) fn gap(&mut self, doer: Doer, cause: Gap) {
        self.gaps += 1;
        self.line_of(doer, "gap", |out| word("cause", cause.name(), out));
    }

    fn line_of(&mut self, doer: Doer, event: &str, rest: impl FnOnce(&mut Vec<u8>)) {
        self.sink.line(|out| {
            lines::begin(event, doer.time, out);
            number("pid", doer.task.pid, out);
            number("tid", doer.task.tid, out);
            match self.labels.get(doer.state as usize) {
                Some(label) => word("state", label, out),
                None => word("state", doer.state.to_string(), out),
            }
            rest(out);
            out.push(b'}');
        });
    }

    /// Reads the clock and owns up to new losses. Returns whether events are among them.
    pub(super) fn update(&mut self, lost_events: u64) -> bool {
        self.clock.update();
        let has_lost_events = lost_events > self.lost_events;
        if has_lost_events && self.confess("capture", lost_events - self.lost_events) {
            self.lost_events = lost_events;
        }
        let lost_lines = self.sink.lost_lines;
        if lost_lines > self.lost_lines && self.confess("write", lost_lines - self.lost_lines) {
            self.lost_lines = lost_lines;
        }
        has_lost_events
    }

    /// Returns whether the line got through. If not it is owed again, and so is no loss itself.
    fn confess(&mut self, cause: &str, count: u64) -> bool {
        self.sink.try_line(|out| {
            lines::begin("lost", self.clock.now(), out);
            word("cause", cause, out);
            number("count", count, out);
            out.push(b'}');
        })
    }

    /// Without its losses, the record gets no last line either.
    pub(super) fn finish(&mut self, lost_events: u64) {
        self.sink.flush_fully();
        self.update(lost_events);
        if (self.lost_events, self.lost_lines) != (lost_events, self.sink.lost_lines) {
            self.sink.lost_lines += 1;
            return;
        }
        self.sink.line(|out| {
            lines::begin("end", self.clock.now(), out);
            number("deeds", self.deeds.iter().sum::<u64>(), out);
            number(
                "lost",
                self.lost_events.saturating_add(self.lost_lines),
                out,
            );
            number("gaps", self.gaps, out);
            out.key("counts");
            for (index, (event, count)) in EVENTS.iter().zip(self.deeds).enumerate() {
                out.put(if index == 0 { "{" } else { "," });
                out.json(event.as_bytes());
                out.push(b':');
                out.decimal(count);
            }
            out.put("}}");
        });
    }
}

/// Moves an earlier record to the first free name of `FILE.1`, `FILE.2` and so on.
fn set_aside(path: &Path) -> io::Result<Option<PathBuf>> {
    if !fs::symlink_metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Ok(None);
    }
    // A file that its owner has protected is not for us to move either.
    fs::File::options().append(true).open(path)?;
    let names = (1u64..).map(|number| path.with_added_extension(number.to_string()));
    for name in names {
        match fs::symlink_metadata(&name) {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return fs::rename(path, &name).map(|()| Some(name));
            }
            Err(error) => return Err(error),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}
