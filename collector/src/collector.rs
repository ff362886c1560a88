//! Drains the region and the witness, flushes the outputs and accounts for what is lost.

use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;
use std::time::{Duration, Instant};

use syscomb_events::{Next, Reader, Region};
use syscomb_policy::Policy;

use crate::audit::Audit;
use crate::backoff::Backoff;
use crate::execs::{self, Execs};
use crate::losses::{self, LossLines};
use crate::notices::Notices;
use crate::points::{self, Sightings};
use crate::presence::Presence;
use crate::readers::Readers;
use crate::region_file::RegionFile;
use crate::sink::Sink;
use crate::stats::StatsFile;
use crate::trace::Trace;
use crate::violations::{Occasion, Violations};
use crate::voice::Voice;
use crate::writers::Writers;
use crate::{CollectorError, Outputs, Summary, Witness, truncation};

/// Events read between one write and the next.
const BATCH: usize = 4096;
/// Enough to empty a full ring, without chasing producers that carry on.
const LAST_BATCHES: usize = 32;

const SHORTEST_SLEEP: Duration = Duration::from_micros(250);
const LONGEST_SLEEP: Duration = Duration::from_millis(10);
/// No process waits for an audit's lines, and each waking costs more than many of them.
const AUDIT_SLEEP: Duration = Duration::from_millis(5);
const REVIEW_EVERY: Duration = Duration::from_secs(1);
const REMIND_OF_POINTS_AFTER: Duration = Duration::from_secs(10);

pub struct Collector {
    pub(crate) region: RegionFile,
    pub(crate) voice: Voice,
    /// Of a standard error whose reader may be waiting for its end.
    writers: Option<Writers>,
    presence: Option<Presence>,
    reader: Reader,
    policy: Option<Policy>,
    readers: Readers,
    witness: Option<Box<dyn Witness>>,
    had_witness: bool,
    lost_by_witness: u64,
    execs: Execs,
    sleep: Duration,
    next_review: Instant,
    points_reminder: Option<Instant>,
    losses_told: u64,
    loss_reports: Backoff,
    log_losses: LossLines,
    trace_losses: LossLines,
    traces_json: bool,
    truncations: u64,
}

impl Collector {
    /// Opens every output and creates the region.
    pub fn open(outputs: Outputs) -> Result<Collector, CollectorError> {
        // First, or one of the other files could pass for a closed standard error.
        let mut voice = Voice::open();
        let region = RegionFile::create()?;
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
            .map(|audit| Audit::open(audit, &outputs, &mut voice))
            .transpose()?;
        if audit.is_some() {
            region.region().mark_precious();
        }
        let traces_aloud = trace.as_ref().is_some_and(|trace| trace.file.is_none());
        if traces_aloud && voice.standard_error.is_none() {
            voice.say("no trace is written, as standard error is a network or a client's socket; use -o FILE");
        }
        let now = Instant::now();
        Ok(Collector {
            region,
            writers: (voice.standard_error.as_ref().filter(|_| !traces_aloud))
                .and_then(|sink| Writers::of(sink.file())),
            voice,
            presence: None,
            reader: Reader::default(),
            witness: None,
            had_witness: false,
            lost_by_witness: 0,
            execs: Execs::new(policy.is_some() || trace.is_some() || audit.is_some()),
            readers: Readers {
                violations: Violations::new(&outputs, log),
                trace,
                audit,
                stats: stats.map(StatsFile::new),
                notices: Notices::default(),
                resolved: Sightings::new(policy.as_ref()),
                fired: Sightings::new(policy.as_ref()),
            },
            policy,
            sleep: SHORTEST_SLEEP,
            next_review: now + REVIEW_EVERY,
            points_reminder: Some(now + REMIND_OF_POINTS_AFTER),
            losses_told: 0,
            loss_reports: Backoff::new(now),
            log_losses: LossLines::default(),
            trace_losses: LossLines::default(),
            traces_json: outputs.trace.as_ref().is_some_and(|trace| trace.json),
            truncations: 0,
        })
    }

    pub fn call_witness(&mut self, mut witness: Box<dyn Witness>) {
        witness.swear_in();
        self.witness = Some(witness);
        self.had_witness = true;
    }

    pub(crate) fn has_witness(&self) -> bool {
        self.witness.is_some()
    }

    /// Tells of a child's end, with the status that `wait` gave.
    pub fn reaped(&mut self, pid: u32, status: i32) {
        if let Some(audit) = &mut self.readers.audit {
            audit.reaped(pid, status);
        }
    }

    pub fn region_path(&self) -> &Path {
        self.region.path()
    }

    pub fn region(&self) -> &Region {
        self.region.region()
    }

    /// Whether no program maps the region, none is on its way through an exec,
    /// and no witness has anything to watch.
    pub fn is_deserted(&self) -> bool {
        self.witness
            .as_ref()
            .is_none_or(|witness| witness.is_idle())
            && self
                .region
                .is_deserted(|| self.region().begun_execs().any(execs::is_running))
    }

    /// Writes what has been posted, and says how long to sleep before the next call.
    /// The process must ignore SIGPIPE and SIGXFSZ, or a failed write ends it.
    pub fn drain(&mut self) -> Duration {
        self.announce_presence();
        let events = self.read_batch().max(self.hear_witness().min(BATCH));
        if self
            .witness
            .as_ref()
            .is_some_and(|witness| witness.is_dismissed())
        {
            self.retire_witness();
        }
        let now = Instant::now();
        if now >= self.next_review {
            self.review(now);
        }
        self.notice_truncation();
        // At once, for the collector may not outlive the program.
        if self.losses_told == 0 {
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
        // If the last writer was the last process, its reports are still owed.
        if is_due && !self.is_deserted() {
            self.drain();
            let region = self.region.region();
            (self.readers.violations).report_repeats(Occasion::End, region, &mut self.voice);
            // A daemon's caller is used to silence. A container's is not, and has no syslog.
            let goes_silent = self.policy.is_some()
                && self.readers.violations.log.is_none()
                && !self.voice.has_syslog();
            if self.voice.flush() {
                if goes_silent && first.is_some() {
                    self.voice.say(
                        "the program has closed standard error and there is no syslog, so later \
                         messages are lost; for violations, use --log FILE",
                    );
                    self.voice.flush();
                }
                (self.voice.standard_error, self.writers) = (None, None);
            }
        }
        self.voice.standard_error.is_none()
    }

    /// Writes the rest, says what is missing, and removes the region.
    pub fn finish(mut self) -> Summary {
        self.announce_presence();
        self.region.remove();
        self.reader.stop_waiting();
        self.hear_witness_out();
        for _ in 0..LAST_BATCHES {
            self.sinks().for_each(Sink::flush_fully);
            if self.read_batch() == 0 {
                break;
            }
        }
        let region = self.region.region();
        self.readers
            .violations
            .report_repeats(Occasion::End, region, &mut self.voice);
        if let Some(trace) = &mut self.readers.trace {
            trace.finish(&mut self.voice);
        }
        if let Some(stats) = &mut self.readers.stats {
            stats.finish();
        }
        self.readers.notices.finish(&mut self.voice);
        self.execs.finish(region, &mut self.voice);
        self.report_points(true);
        self.notice_truncation();
        self.sinks().for_each(Sink::flush_fully);
        self.report_losses();
        let missed = self.missed_events();
        if let Some(audit) = &mut self.readers.audit {
            audit.finish(missed);
        }
        self.sinks().for_each(Sink::flush_fully);
        self.region.announce_end();
        self.retire_witness();

        let lost_lines = self.sinks().map(|sink| sink.lost_lines).sum();
        let traces_aloud = (self.readers.trace.as_ref()).is_some_and(|trace| trace.file.is_none());
        let lacks_output = (traces_aloud && self.voice.standard_error.is_none())
            || (self.sinks()).any(|sink| sink.trouble.is_some() && (traces_aloud || !sink.shared));
        let write_errors = Vec::from_iter(self.sinks().filter_map(|sink| losses::of_lines(sink)));
        write_errors.iter().for_each(|words| self.voice.say(words));
        self.write_loss_lines();
        self.sinks().for_each(Sink::flush_fully);
        self.voice.close();
        Summary {
            lost_events: self.losses_told,
            lost_lines,
            lacks_output,
            unentered_execs: self.execs.unentered,
            resolved: self.readers.resolved.0,
            fired: self.readers.fired.0,
        }
    }

    pub(crate) fn descriptors(&mut self) -> Vec<RawFd> {
        let region = self.region.descriptors().collect::<Vec<_>>();
        self.sinks()
            .map(|sink| sink.file().as_raw_fd())
            .chain(region)
            .collect()
    }

    /// Not at `open`, which may run in the program's own process.
    fn announce_presence(&mut self) {
        if self.presence.is_none() {
            self.region.survive_truncation();
            self.region.tidy_up();
        }
        (self.presence.get_or_insert_with(Presence::new)).claim(self.region.region());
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
            .chain(&mut self.voice.standard_error)
    }

    fn read_batch(&mut self) -> usize {
        let missed = self.missed_events();
        if let Some(audit) = &mut self.readers.audit {
            audit.update(missed);
        }
        let (region, voice) = (self.region.region(), &mut self.voice);
        for count in 0..BATCH {
            if self.readers.is_backlogged(voice) {
                return count;
            }
            match self.reader.next(region) {
                Next::Event(event) => self.readers.take(event, None, region, voice),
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
    fn hear_witness(&mut self) -> usize {
        let Some(witness) = &mut self.witness else {
            return 0;
        };
        let (region, layer, mut count) = (self.region.region(), witness.layer(), 0);
        witness.testify(region.learned(), &mut |event| {
            self.readers
                .take(event, Some(layer), region, &mut self.voice);
            count += 1;
        });
        self.lost_by_witness = witness.lost_events();
        count
    }

    fn hear_witness_out(&mut self) {
        for _ in 0..LAST_BATCHES {
            if self.hear_witness() == 0 {
                break;
            }
            self.readers
                .audit
                .iter_mut()
                .for_each(|audit| audit.sink().flush_fully());
        }
        if let Some(witness) = &mut self.witness {
            let (region, layer) = (self.region.region(), Some(witness.layer()));
            witness.sum_up(&mut |event| self.readers.take(event, layer, region, &mut self.voice));
            self.lost_by_witness = witness.lost_events();
        }
    }

    fn retire_witness(&mut self) {
        self.hear_witness_out();
        // Letting go can take the kernel a while, and the reports are due first.
        self.sinks().for_each(Sink::flush);
        let words = self.witness.take().map(|witness| witness.retire());
        words
            .into_iter()
            .flatten()
            .for_each(|words| self.voice.say(words));
        self.report_losses();
    }

    /// Nobody knows how much the region held, so it counts as one event.
    fn notice_truncation(&mut self) {
        if truncation::has_happened() {
            self.truncations += 1;
            if self.truncations == 1 {
                (self.voice).say("the memory for events was truncated, and what it held is lost");
            }
        }
    }

    fn review(&mut self, now: Instant) {
        self.next_review = now + REVIEW_EVERY;
        let region = self.region.region();
        self.readers
            .violations
            .report_repeats(Occasion::Review(now), region, &mut self.voice);
        self.execs.review(region, &mut self.voice);
        if let Some(stats) = &mut self.readers.stats {
            stats.review(now);
        }
        if self.points_reminder.take_if(|due| now >= *due).is_some() {
            self.report_points(false);
        }
        if self.lost_events() > self.losses_told && self.loss_reports.permits(now) {
            self.report_losses();
        }
        let troubles: Vec<_> = (self.sinks().filter(|sink| !sink.trouble_told))
            .filter_map(|sink| {
                let cause = sink.trouble.as_ref()?;
                sink.trouble_told = true;
                Some(format!("losing lines of {}: {cause}", sink.name))
            })
            .collect();
        troubles.iter().for_each(|words| self.voice.say(words));
        self.write_loss_lines();
    }

    fn report_points(&mut self, ended: bool) {
        // If no program ever ran with the library, the points are not to blame.
        if let Some(policy) = &self.policy
            && (self.had_witness || self.region.region().was_entered())
        {
            points::report_unresolved(policy, &self.readers.resolved, ended, &mut self.voice);
        }
    }

    /// Those that never arrived.
    fn missed_events(&self) -> u64 {
        (self.reader.lost(self.region()))
            .saturating_add(self.lost_by_witness)
            .saturating_add(self.truncations)
    }

    fn lost_events(&self) -> u64 {
        (self.missed_events()).saturating_add(self.readers.violations.unlisted)
    }

    fn report_losses(&mut self) {
        let lost = self.lost_events();
        if lost > self.losses_told {
            self.losses_told = lost;
            // A guard also counts the runs of its programs that the kernel skipped.
            let comfort = match self.had_witness {
                true => "",
                false => "; enforcement is not affected",
            };
            self.voice.say(losses::of_events(lost) + comfort);
            self.write_loss_lines();
        }
    }

    /// An audit record keeps its own account.
    fn write_loss_lines(&mut self) {
        if let Some(log) = &mut self.readers.violations.log {
            self.log_losses.update(log, true, self.losses_told);
        }
        if let Some(trace) = (self.readers.trace.as_mut()).and_then(|trace| trace.file.as_mut()) {
            (self.trace_losses).update(trace, self.traces_json, self.losses_told);
        }
    }
}
