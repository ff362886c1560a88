//! Drains the region and the event source, flushes the outputs and counts what is lost.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;
use std::time::{Duration, Instant};

use syscomb_events::{Next, Reader, Region};
use syscomb_policy::Policy;

use crate::audit::Audit;
use crate::backoff::Backoff;
use crate::diagnostics::Diagnostics;
use crate::execs::Execs;
use crate::liveness::Liveness;
use crate::losses::{self, LossLines};
use crate::notices::Notices;
use crate::points::{self, PointObjects};
use crate::readers::{Learner, Readers};
use crate::region_file::RegionFile;
use crate::sink::Sink;
use crate::stats::StatsFile;
use crate::trace::Trace;
use crate::violations::{FlushReason, Violations};
use crate::writers::Writers;
use crate::{CollectorError, EventSource, Outputs, Summary, truncation};

/// Events read between one write and the next.
const BATCH: usize = 4096;
/// Enough to empty a full ring, without chasing producers that carry on.
const LAST_BATCHES: usize = 32;

/// Repeats are counted in place, so far fewer of these come than of a trace's events.
const RING_FOR_VIOLATIONS: usize = 1 << 20;

const SHORTEST_SLEEP: Duration = Duration::from_micros(250);
const LONGEST_SLEEP: Duration = Duration::from_millis(10);
/// No process waits for an audit's lines, and each waking costs more than many of them.
const AUDIT_SLEEP: Duration = Duration::from_millis(5);
const TICK: Duration = Duration::from_secs(1);
const REMIND_OF_POINTS_AFTER: Duration = Duration::from_secs(10);

pub struct Collector {
    pub(crate) region: RegionFile,
    pub(crate) diagnostics: Diagnostics,
    /// Of a standard error whose reader may be waiting for its end.
    writers: Option<Writers>,
    liveness: Option<Liveness>,
    reader: Reader,
    pub(crate) policy: Option<Policy>,
    readers: Readers,
    source: Option<Box<dyn EventSource>>,
    had_source: bool,
    lost_by_source: u64,
    execs: Execs,
    sleep: Duration,
    next_tick: Instant,
    points_reminder: Option<Instant>,
    reported_losses: u64,
    loss_reports: Backoff,
    log_losses: LossLines,
    trace_losses: LossLines,
    traces_json: bool,
}

impl Collector {
    /// Opens every output and creates the region.
    pub fn open(outputs: Outputs) -> Result<Collector, CollectorError> {
        // First, or one of the other files could pass for a closed standard error.
        let mut diagnostics = Diagnostics::open();
        let is_busy = outputs.trace.is_some() || outputs.audit.is_some() || outputs.is_learning;
        let region = RegionFile::create(match is_busy {
            true => Region::LARGEST_RING,
            false => RING_FOR_VIOLATIONS,
        })
        .map_err(CollectorError::Region)?;
        let append_to =
            |role, path: Option<&Path>| path.map(|path| Sink::open(role, path, false)).transpose();
        let log = append_to("log", outputs.log.as_deref())?;
        let stats = append_to("statistics file", outputs.stats.as_deref())?;
        let policy = outputs.policy.as_ref().map(|(policy, _)| policy.clone());
        // Last, because it truncates a file.
        let trace = (outputs.trace.as_ref())
            .map(|trace| Trace::open(trace, policy.as_ref()))
            .transpose()?;
        let audit = (outputs.audit.as_ref())
            .map(|audit| Audit::open(audit, &outputs, &mut diagnostics))
            .transpose()?;
        if audit.is_some() {
            region.region().mark_audited();
        }
        let traces_to_stderr = trace.as_ref().is_some_and(|trace| trace.file.is_none());
        if traces_to_stderr && diagnostics.standard_error.is_none() {
            diagnostics.say("no trace is written, as standard error is a network or a client's socket; use -o FILE");
        }
        let now = Instant::now();
        Ok(Collector {
            region,
            writers: (diagnostics
                .standard_error
                .as_ref()
                .filter(|_| !traces_to_stderr))
            .and_then(|sink| Writers::of(sink.file())),
            diagnostics,
            liveness: None,
            reader: Reader::default(),
            source: None,
            had_source: false,
            lost_by_source: 0,
            execs: Execs::new(policy.is_some() || trace.is_some() || audit.is_some()),
            readers: Readers {
                violations: Violations::new(&outputs, log),
                trace,
                audit,
                stats: stats.map(StatsFile::new),
                notices: Notices::default(),
                losses: Vec::new(),
                resolved: PointObjects::new(policy.as_ref()),
                fired: PointObjects::new(policy.as_ref()),
                learner: None,
            },
            policy,
            sleep: SHORTEST_SLEEP,
            next_tick: now + TICK,
            points_reminder: Some(now + REMIND_OF_POINTS_AFTER),
            reported_losses: 0,
            loss_reports: Backoff::new(now),
            log_losses: LossLines::default(),
            trace_losses: LossLines::default(),
            traces_json: outputs.trace.as_ref().is_some_and(|trace| trace.json),
        })
    }

    pub fn add_source(&mut self, mut source: Box<dyn EventSource>) {
        source.start();
        self.source = Some(source);
        self.had_source = true;
    }

    pub fn set_learner(&mut self, learner: Learner) {
        self.readers.learner = Some(learner);
    }

    pub(crate) fn has_source(&self) -> bool {
        self.source.is_some()
    }

    /// Tells of a child's end, with the status that `wait` gave.
    pub fn reaped(&mut self, pid: u32, status: i32) {
        if let Some(audit) = &mut self.readers.audit {
            audit.reaped(pid, status);
        }
    }

    /// The file that the program is to inherit. The collector is in use while that stays open.
    /// Panics if it has been taken.
    pub fn take_region_file(&mut self) -> File {
        self.region.for_programs.take().expect("it is taken once")
    }

    /// Whether no program has the region, and no event source has anything to watch.
    pub fn is_unused(&self) -> bool {
        self.source.as_ref().is_none_or(|source| source.is_idle()) && self.region.is_unused()
    }

    pub fn region(&self) -> &Region {
        self.region.region()
    }

    /// Writes what has been posted, and says how long to sleep before the next call.
    /// The process must ignore SIGPIPE and SIGXFSZ, or a failed write ends it.
    pub fn drain(&mut self) -> Duration {
        self.claim_liveness();
        let events = self.read_batch().max(self.read_source().min(BATCH));
        if self
            .source
            .as_ref()
            .is_some_and(|source| source.is_detached())
        {
            self.close_source();
        }
        let now = Instant::now();
        if now >= self.next_tick {
            self.tick(now);
        }
        // At once, for the collector may not outlive the program.
        if self.reported_losses == 0 {
            self.report_losses();
        }
        let mut busy = false;
        for sink in self.sinks() {
            sink.flush();
            busy |= sink.is_busy();
        }
        if !busy {
            self.reader.acknowledge(self.region.region());
        }
        self.sleep = match events {
            BATCH => Duration::ZERO,
            _ if self.readers.audit.as_ref().is_some_and(Audit::is_awaited) => SHORTEST_SLEEP,
            _ if !busy && self.readers.audit.is_some() => AUDIT_SLEEP,
            0 if !busy => (self.sleep * 2).clamp(SHORTEST_SLEEP, LONGEST_SLEEP),
            _ => SHORTEST_SLEEP,
        };
        self.sleep
    }

    /// Lets go of standard error once the program has, so that its reader gets the end of file
    /// as it would without us. `first` is the program's first process, while it lives.
    /// Returns whether we are without one.
    pub fn release_standard_error(&mut self, first: Option<u32>) -> bool {
        let is_due = (self.writers.as_mut()).is_some_and(|writers| writers.are_gone(first));
        // If the last writer was the last process, its reports are still due.
        if is_due && !self.is_unused() {
            self.drain();
            self.report_repeats(FlushReason::End);
            // A daemon's caller is used to silence. A container's is not, and has no syslog.
            let goes_silent = self.policy.is_some()
                && self.readers.violations.log.is_none()
                && !self.diagnostics.has_syslog();
            if self.diagnostics.flush() {
                if goes_silent && first.is_some() {
                    self.diagnostics.say(
                        "the program has closed standard error and there is no syslog, so later \
                         messages are lost; for violations, use --log FILE",
                    );
                    self.diagnostics.flush();
                }
                (self.diagnostics.standard_error, self.writers) = (None, None);
            }
        }
        self.diagnostics.standard_error.is_none()
    }

    /// Writes the rest, and says what is missing.
    pub fn finish(mut self) -> Summary {
        self.claim_liveness();
        self.reader.stop_waiting();
        self.drain_source();
        for _ in 0..LAST_BATCHES {
            self.sinks().for_each(Sink::flush_fully);
            if self.read_batch() == 0 {
                break;
            }
        }
        self.report_repeats(FlushReason::End);
        if let Some(trace) = &mut self.readers.trace {
            trace.finish(&mut self.diagnostics);
        }
        if let Some(stats) = &mut self.readers.stats {
            stats.finish();
        }
        self.readers.notices.finish(&mut self.diagnostics);
        let unentered = self.execs.finish(self.region.region());
        self.add_losses(unentered);
        self.report_points(true);
        self.sinks().for_each(Sink::flush_fully);
        self.report_losses();
        let missed = self.missed_events();
        if let Some(audit) = &mut self.readers.audit {
            audit.finish(missed);
        }
        self.sinks().for_each(Sink::flush_fully);
        self.region.announce_end();
        self.close_source();

        let lost_lines = self.sinks().map(|sink| sink.lost_lines).sum();
        let traces_to_stderr =
            (self.readers.trace.as_ref()).is_some_and(|trace| trace.file.is_none());
        let lacks_output = (traces_to_stderr && self.diagnostics.standard_error.is_none())
            || (self.sinks())
                .any(|sink| sink.error.is_some() && (traces_to_stderr || !sink.shared));
        let write_errors = Vec::from_iter(self.sinks().filter_map(|sink| losses::of_lines(sink)));
        write_errors
            .iter()
            .for_each(|words| self.diagnostics.say(words));
        self.write_loss_lines();
        self.sinks().for_each(Sink::flush_fully);
        self.diagnostics.close();
        Summary {
            lost_events: self.reported_losses,
            lost_lines,
            lacks_output,
            unentered_execs: self.execs.unentered,
            resolved: self.readers.resolved.0,
            fired: self.readers.fired.0,
        }
    }

    pub(crate) fn descriptors(&mut self) -> Vec<RawFd> {
        let region = self.region.descriptor();
        self.sinks()
            .map(|sink| sink.file().as_raw_fd())
            .chain([region])
            .collect()
    }

    /// Not at `open`, which may run in the program's own process.
    fn claim_liveness(&mut self) {
        if self.liveness.is_none() {
            truncation::survive();
        }
        (self.liveness.get_or_insert_with(Liveness::new)).claim(self.region.region());
    }

    fn sinks(&mut self) -> impl Iterator<Item = &mut Sink> {
        (self.readers.violations.log.as_mut().into_iter())
            .chain(
                self.readers
                    .trace
                    .as_mut()
                    .and_then(|trace| trace.file.as_mut()),
            )
            .chain(self.readers.audit.as_mut().map(Audit::sink))
            .chain(self.readers.stats.as_mut().map(|stats| &mut stats.sink))
            .chain(&mut self.diagnostics.standard_error)
    }

    fn read_batch(&mut self) -> usize {
        let missed = self.missed_events();
        if let Some(audit) = &mut self.readers.audit {
            audit.update(missed);
        }
        let (region, diagnostics) = (self.region.region(), &mut self.diagnostics);
        for count in 0..BATCH {
            if self.readers.is_backlogged(diagnostics) {
                return count;
            }
            match self.reader.next(region) {
                Next::Event(event) => self.readers.take(event, None, region, diagnostics),
                Next::Skipped => self.readers.audit.iter_mut().for_each(Audit::lose_track),
                Next::Empty => {
                    self.readers.audit.iter_mut().for_each(Audit::catch_up);
                    return count;
                }
            }
        }
        BATCH
    }

    /// Returns how many events there were.
    fn read_source(&mut self) -> usize {
        let Some(source) = &mut self.source else {
            return 0;
        };
        let (region, layer, mut count) = (self.region.region(), source.layer(), 0);
        source.read(region.learned(), &mut |event| {
            self.readers
                .take(event, Some(layer), region, &mut self.diagnostics);
            count += 1;
        });
        self.lost_by_source = source.lost_events();
        count
    }

    fn drain_source(&mut self) {
        for _ in 0..LAST_BATCHES {
            if self.read_source() == 0 {
                break;
            }
            self.readers
                .audit
                .iter_mut()
                .for_each(|audit| audit.sink().flush_fully());
        }
        if let Some(source) = &mut self.source {
            let (region, layer) = (self.region.region(), Some(source.layer()));
            source.flush(&mut |event| {
                self.readers
                    .take(event, layer, region, &mut self.diagnostics)
            });
            self.lost_by_source = source.lost_events();
        }
    }

    fn close_source(&mut self) {
        self.drain_source();
        // Letting go can take the kernel a while, and the reports are due first.
        self.sinks().for_each(Sink::flush);
        let words = self.source.take().map(|source| source.close());
        words
            .into_iter()
            .flatten()
            .for_each(|words| self.diagnostics.say(words));
        self.report_losses();
    }

    fn tick(&mut self, now: Instant) {
        self.next_tick = now + TICK;
        self.report_repeats(FlushReason::Tick(now));
        let unentered = self.execs.review(self.region.region());
        self.add_losses(unentered);
        if let Some(stats) = &mut self.readers.stats {
            stats.tick(now);
        }
        if self.points_reminder.take_if(|due| now >= *due).is_some() {
            self.report_points(false);
        }
        if self.lost_events() > self.reported_losses && self.loss_reports.permits(now) {
            self.report_losses();
        }
        let errors: Vec<_> = (self.sinks().filter(|sink| !sink.is_error_reported))
            .filter_map(|sink| {
                let cause = sink.error.as_ref()?;
                sink.is_error_reported = true;
                Some(format!("losing lines of {}: {cause}", sink.name))
            })
            .collect();
        errors.iter().for_each(|words| self.diagnostics.say(words));
        self.write_loss_lines();
    }

    fn add_losses(&mut self, losses: Vec<String>) {
        losses.iter().for_each(|words| self.diagnostics.say(words));
        self.readers.losses.extend(losses);
    }

    fn report_repeats(&mut self, reason: FlushReason) {
        let region = self.region.region();
        (self.readers.violations).report_repeats(reason, region, &mut self.diagnostics);
    }

    fn report_points(&mut self, ended: bool) {
        // If no program ever ran with the library, the points are not the cause.
        if let Some(policy) = &self.policy
            && (self.had_source || self.region.region().was_entered())
        {
            points::report_unresolved(policy, &self.readers.resolved, ended, &mut self.diagnostics);
        }
    }

    /// Those that never arrived.
    fn missed_events(&self) -> u64 {
        (self.reader.lost(self.region())).saturating_add(self.lost_by_source)
    }

    fn lost_events(&self) -> u64 {
        (self.missed_events()).saturating_add(self.readers.violations.unlisted)
    }

    fn report_losses(&mut self) {
        let lost = self.lost_events();
        if lost > self.reported_losses {
            self.reported_losses = lost;
            // A guard also counts the runs of its programs that the kernel skipped.
            let remark = match self.had_source {
                true => "",
                false => "; enforcement is not affected",
            };
            self.diagnostics.say(losses::of_events(lost) + remark);
            self.write_loss_lines();
        }
    }

    /// An audit record counts its own losses.
    fn write_loss_lines(&mut self) {
        if let Some(log) = &mut self.readers.violations.log {
            self.log_losses
                .update(log, true, self.reported_losses, &self.readers.losses);
        }
        if let Some(trace) = (self.readers.trace.as_mut()).and_then(|trace| trace.file.as_mut()) {
            (self.trace_losses).update(
                trace,
                self.traces_json,
                self.reported_losses,
                &self.readers.losses,
            );
        }
    }
}
