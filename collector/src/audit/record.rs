//! The file of an audit: its first and last lines, and the counts of what is missing between.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use syscomb_events::{AuditEvent, Gap, Outcome};
use syscomb_records::audit::{EventKind, FORMAT, VERSION};
use syscomb_records::text;

use super::clock::{Clock, Time};
use super::lines::{self, Actor, Line};
use crate::diagnostics::Diagnostics;
use crate::sink::Sink;
use crate::vocabulary::labels;
use crate::{AuditOutput, Audited, Capture, CollectorError, Outputs};

const ROLE: &str = "audit record";
/// With a reader of a pipe that takes nothing.
const STALL_LIMIT: Duration = Duration::from_secs(10);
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
    counts: BTreeMap<EventKind, u64>,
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
        diagnostics: &mut Diagnostics,
    ) -> Result<Record, CollectorError> {
        let path = &output.file;
        let earlier = set_aside(path).map_err(|cause| CollectorError::SetAside {
            path: path.clone(),
            cause,
        })?;
        if let Some(earlier) = earlier {
            diagnostics.say(format!("{path:?} exists, and is kept as {earlier:?}"));
            diagnostics.standard_error.iter_mut().for_each(Sink::flush);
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
            counts: EventKind::AUDITED.map(|kind| (kind, 0)).into(),
            gaps: 0,
            lost_events: 0,
            lost_lines: 0,
        };
        record.sink.stall_limit = STALL_LIMIT;
        record.write_header(output, outputs);
        record.sink.flush_fully();
        match record.sink.error.take() {
            Some(cause) => Err(CollectorError::Unwritable {
                name: record.sink.name,
                cause,
            }),
            None => Ok(record),
        }
    }

    fn write_header(&mut self, output: &AuditOutput, outputs: &Outputs) {
        let (capture, worth) = match output.capture {
            Capture::Interposer => ("interposer", INTERPOSER_WORTH),
            Capture::Kernel => ("kernel", KERNEL_WORTH),
        };
        let mut line = Line {
            format: Some(FORMAT),
            version: Some(VERSION),
            capture: Some(capture.into()),
            worth: Some(worth.into()),
            states: Some(self.labels.iter().map(text).collect()),
            filtering: output.filtering.as_ref().map(text),
            ..Line::at(EventKind::Start, self.started)
        };
        if let Some((_, file)) = &outputs.policy {
            line.policy = Some(text(file.as_os_str().as_bytes()));
            line.action = Some(outputs.action.to_string());
        }
        match &output.audited {
            Audited::Command { arguments, .. } => {
                line.command = Some(arguments.iter().map(|word| text(word.as_bytes())).collect());
            }
            Audited::Attached(tasks) => line.attached = Some(text(tasks)),
        }
        self.sink.set_header(|out| line.write(out));
    }

    pub(super) fn event(&mut self, actor: Actor, event: &AuditEvent<'_>, outcome: Outcome) {
        let mut line = line_of(actor, &self.labels);
        lines::describe(event, outcome, &mut line);
        *self.counts.entry(line.event).or_default() += 1;
        self.sink.line(|out| line.write(out));
    }

    /// From here on, some of the process's events cannot be seen.
    pub(super) fn gap(&mut self, actor: Actor, cause: Gap) {
        self.gaps += 1;
        let mut line = line_of(actor, &self.labels);
        (line.event, line.cause) = (EventKind::Gap, Some(cause.name()));
        self.sink.line(|out| line.write(out));
    }

    /// Reads the clock and reports new losses. Returns whether events are among them.
    pub(super) fn update(&mut self, lost_events: u64) -> bool {
        self.clock.update();
        let has_lost_events = lost_events > self.lost_events;
        if has_lost_events && self.write_loss("capture", lost_events - self.lost_events) {
            self.lost_events = lost_events;
        }
        let lost_lines = self.sink.lost_lines;
        if lost_lines > self.lost_lines && self.write_loss("write", lost_lines - self.lost_lines) {
            self.lost_lines = lost_lines;
        }
        has_lost_events
    }

    /// Returns whether the line got through. If not it is tried again, and so is no loss itself.
    fn write_loss(&mut self, cause: &'static str, count: u64) -> bool {
        let mut line = Line::at(EventKind::Lost, self.clock.now());
        (line.cause, line.count) = (Some(cause), Some(count));
        self.sink.try_line(|out| line.write(out))
    }

    /// Without its losses, the record gets no last line either.
    pub(super) fn finish(&mut self, lost_events: u64) {
        self.sink.flush_fully();
        self.update(lost_events);
        if (self.lost_events, self.lost_lines) != (lost_events, self.sink.lost_lines) {
            self.sink.lost_lines += 1;
            return;
        }
        let line = Line {
            events: Some(self.counts.values().sum()),
            lost: Some(self.lost_events.saturating_add(self.lost_lines)),
            gaps: Some(self.gaps),
            counts: Some(self.counts.clone()),
            ..Line::at(EventKind::End, self.clock.now())
        };
        self.sink.line(|out| line.write(out));
    }
}

fn line_of(actor: Actor, labels: &[String]) -> Line<'_> {
    let label = labels.get(actor.state as usize);
    Line {
        state: Some(label.map_or_else(|| actor.state.to_string().into(), text)),
        pid: Some(actor.task.pid),
        tid: Some(actor.task.tid),
        ..Line::at(EventKind::Unknown, actor.time)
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
