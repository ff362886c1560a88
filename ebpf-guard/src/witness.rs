//! The guard's reports and counters, as the events that a collector knows.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use syscomb_collector::Witness;
use syscomb_events::{Abi, Answer, Event, Learned, Offence, Task};
use syscomb_session::Purpose;

use crate::audit::Noted;
use crate::layout::*;
use crate::maps::read_head;
use crate::{Guard, cgroup, pins};

/// All of the ring, unless it is an audit's.
const BATCH_BYTES: usize = 1 << 20;
const SEARCH_FOR_MISSING_EVERY: Duration = Duration::from_millis(250);
const SEARCH_FOR_MORE_EVERY: Duration = Duration::from_secs(5);
const REVIEW_EVERY: Duration = Duration::from_secs(1);
/// How long a program may take to reach its entry point before that is worth a word.
const PATIENCE: Duration = Duration::from_secs(10);

const ESCAPED: &str =
    "the kernel had no memory to follow a new task, which runs without the ebpf layer";
const SKIPPED: &str = "the kernel has skipped runs of the ebpf layer's tracepoints, so a call or a \
                       new task may have passed unseen";
const NOT_STARTED: &str =
    "the ebpf layer does not apply the policy yet, as no program has reached its entry point";
const EXECUTED: &str = "another program was executed, in which the ebpf layer finds a point without \
                        a path only moments later; give each point a path";

/// How much the collector has heard already.
pub(crate) struct Told {
    /// When the guard was loaded, or a program last executed.
    last_load: Instant,
    last_search: Instant,
    next_review: Instant,
    execs: u64,
    has_holder: bool,
    points: usize,
    notices: BTreeSet<&'static str>,
    tasks_in_start: u64,
    tasks_left_start: u64,
    /// As of the last review, since asking takes several syscalls.
    skipped_runs: u64,
}

impl Told {
    /// The first `execs` programs have been searched for points already.
    pub fn since(now: Instant, execs: u64) -> Told {
        Told {
            last_load: now,
            last_search: now,
            next_review: now,
            execs,
            has_holder: false,
            points: 0,
            notices: BTreeSet::new(),
            tasks_in_start: 0,
            tasks_left_start: 0,
            skipped_runs: 0,
        }
    }

    /// `text`, the first time that `holds`.
    fn once(&mut self, holds: bool, text: &'static str) -> Option<String> {
        (holds && self.notices.insert(text)).then(|| text.to_owned())
    }
}

impl Witness for Guard {
    fn layer(&self) -> &'static str {
        "ebpf"
    }

    fn swear_in(&mut self) {
        self.programs.pins.iter_mut().for_each(pins::Pins::keep);
    }

    fn testify(&mut self, learned: &Learned, hear: &mut dyn FnMut(Event<'_>)) {
        if !std::mem::replace(&mut self.told.has_holder, true) {
            self.label
                .holder()
                .store(std::process::id().into(), Relaxed);
        }
        self.read_ring(hear);
        self.tell_of_points(hear);
        if Instant::now() >= self.told.next_review {
            self.review().iter().for_each(|text| notice(text, hear));
        }
        if self.purpose == Purpose::Learn {
            self.tell_what_is_learned(learned);
        }
    }

    fn sum_up(&mut self, hear: &mut dyn FnMut(Event<'_>)) {
        self.pairing.give_up_beyond(0, hear);
        self.told.skipped_runs = self.programs.skipped_runs();
    }

    fn lost_events(&self) -> u64 {
        // A skipped run or a task that is not followed may have had anything to report.
        self.tally.lost_reports() + self.told.skipped_runs + self.tally.escaped_tasks()
    }

    fn is_dismissed(&self) -> bool {
        self.label.is_dismissed()
    }

    fn is_idle(&self) -> bool {
        match &self.cgroup {
            Some(cgroup) => cgroup::is_removed(cgroup),
            None => self.tally.live_tasks() == 0 && !self.subject.is_open_ended(),
        }
    }

    fn retire(mut self: Box<Self>) -> Vec<String> {
        let mut words = self.review();
        if self.is_dismissed() {
            words.push(format!("guard {} was detached", self.id));
        } else if self.tally.execs() > 0 && self.tally.has_started() == 0 {
            words.push(
                "the ebpf layer never applied the policy: no program reached its entry point"
                    .to_owned(),
            );
        }
        if self.programs.pins.is_none() || self.is_idle() {
            self.label.dismiss();
        }
        match &self.programs.pins {
            Some(pins) if self.is_dismissed() => {
                let failure = pins::remove(pins.path()).err();
                words.extend(failure.map(|cause| format!("cannot remove {:?}: {cause}", pins.path())));
            }
            Some(_) => words.push(format!(
                "guard {0} stays in force, with nobody to report for it; `syscomb detach {0}` ends it",
                self.id
            )),
            None => {}
        }
        words
    }
}

impl Guard {
    fn read_ring(&mut self, hear: &mut dyn FnMut(Event<'_>)) {
        let mut read = 0;
        while read < BATCH_BYTES
            && let Some(bytes) = self.programs.reports.next()
        {
            read += bytes.len();
            if let Some((note @ Note { deed: 1.., .. }, text)) = read_head(&bytes) {
                let text = text.to_vec();
                self.pairing.take(Noted { note, text }, hear);
            } else if let Some((report, _)) = read_head::<Report>(&bytes) {
                hear(Event::Violation {
                    task: Task {
                        pid: report.pid,
                        tid: report.tid,
                    },
                    state: report.state,
                    offence: offence(&report),
                    answer: answer(&report),
                    frames: [Some(self.sites.frame(&report)), None, None, None],
                    tally: None,
                });
            }
        }
    }

    /// Where the guard has come to hold less than it did.
    fn review(&mut self) -> Vec<String> {
        self.told.next_review = Instant::now() + REVIEW_EVERY;
        self.told.skipped_runs = self.programs.skipped_runs();
        let is_overdue = self.tally.has_started() == 0 && self.told.last_load.elapsed() > PATIENCE;
        let troubles = [
            (self.tally.escaped_tasks() > 0, ESCAPED),
            (self.told.skipped_runs > 0, SKIPPED),
            (is_overdue, NOT_STARTED),
        ];
        let troubles = troubles.map(|(holds, text)| self.told.once(holds, text));
        let replaced = self.points.follow_replaced(&mut self.programs).into_iter();
        replaced.chain(troubles.into_iter().flatten()).collect()
    }

    fn is_time_to_search(&mut self, hear: &mut dyn FnMut(Event<'_>)) -> bool {
        let has_executed = self.tally.execs() > self.told.execs;
        if has_executed {
            (self.told.execs, self.told.last_load) = (self.tally.execs(), Instant::now());
        }
        self.told
            .once(has_executed && !self.points.pathless.is_empty(), EXECUTED)
            .inspect(|text| notice(text, hear));
        let longest = match self.points.unresolved.is_empty() {
            true => SEARCH_FOR_MORE_EVERY,
            false => SEARCH_FOR_MISSING_EVERY,
        };
        // Most files are loaded soon after an exec.
        self.points.awaits_following()
            || self.told.last_search.elapsed() >= longest.min(self.told.last_load.elapsed() / 10)
    }

    fn tell_of_points(&mut self, hear: &mut dyn FnMut(Event<'_>)) {
        if self.points.has_probes() && self.is_time_to_search(hear) {
            let words = match self.followed_processes() {
                Ok(pids) => self.points.follow(&mut self.programs, &pids),
                Err(error) => vec![error.to_string()],
            };
            words.iter().for_each(|text| notice(text, hear));
            self.told.last_search = Instant::now();
        }
        for (state, file) in &self.points.placed[self.told.points..] {
            let (state, object) = (*state as u32, file.as_os_str().as_bytes());
            self.sites.note_file(file);
            hear(Event::PointResolved { state, object });
            // Which probe fired is not recorded, so `learn` names a file only if there is one.
            hear(Event::PointFired { state, object });
        }
        self.told.points = self.points.placed.len();
    }

    fn tell_what_is_learned(&mut self, learned: &Learned) {
        self.tally.copy_bitmaps(self.states, learned);
        if self.start_state != 0 {
            learned.record_edge(0, self.start_state as u32);
        }
        if self.tally.unnamed_calls() > 0 && learned.unnamed_calls() == 0 {
            learned.record_unnamed_call();
        }
        let catch_up = |told: &mut u64, now| std::mem::replace(told, now)..now;
        catch_up(&mut self.told.tasks_in_start, self.tally.tasks_in_start())
            .for_each(|_| learned.record_task_in_start());
        catch_up(
            &mut self.told.tasks_left_start,
            self.tally.tasks_left_start(),
        )
        .for_each(|_| learned.record_task_left_start());
    }
}

fn notice(text: &str, hear: &mut dyn FnMut(Event<'_>)) {
    hear(Event::Notice {
        task: Task::default(),
        text: text.as_bytes(),
    });
}

fn offence(
    &Report {
        offence,
        number,
        args,
        ..
    }: &Report,
) -> Offence {
    match offence {
        OFFENCE_SYSCALL => Offence::Syscall { number, args },
        OFFENCE_TRANSITION => Offence::Transition { to: number },
        OFFENCE_I386 => Offence::Foreign {
            number,
            abi: Abi::I386,
        },
        _ => Offence::Foreign {
            number,
            abi: Abi::X32,
        },
    }
}

fn answer(report: &Report) -> Answer {
    match report.outcome {
        OUTCOME_ALLOWED => Answer::Allowed,
        OUTCOME_REFUSED => Answer::Errno(report.error as u16),
        OUTCOME_KILLED => Answer::Killed,
        _ => Answer::KilledLate,
    }
}
