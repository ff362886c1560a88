//! The guard's reports and counters, as the events that a collector knows.

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use syscomb_collector::EventSource;
use syscomb_events::{Abi, Answer, Event, Learned, Task, ViolationKind};
use syscomb_session::Purpose;

use crate::audit::FullNote;
use crate::layout::*;
use crate::maps::read_head;
use crate::{Guard, cgroup, pins, training};

/// All of the ring, unless it is an audit's.
const BATCH_BYTES: usize = 1 << 20;
const SEARCH_FOR_MISSING_EVERY: Duration = Duration::from_millis(250);
const SEARCH_FOR_MORE_EVERY: Duration = Duration::from_secs(5);
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// How long a program may take to reach its entry point before that is reported.
const START_TIMEOUT: Duration = Duration::from_secs(10);

const ESCAPED: &str =
    "the kernel had no memory to follow a new task, which runs without the ebpf layer";
const SKIPPED: &str = "the kernel has skipped runs of the ebpf layer's tracepoints, so a call or a \
                       new task may have passed unseen";
const NOT_STARTED: &str =
    "the ebpf layer does not apply the policy yet, as no program has reached its entry point";
const EXECUTED: &str = "another program was executed, in which the ebpf layer finds a point without \
                        a path only moments later; give each point a path";

impl EventSource for Guard {
    fn layer(&self) -> &'static str {
        "ebpf"
    }

    fn start(&mut self) {
        self.programs.pins.iter_mut().for_each(pins::Pins::keep);
    }

    fn read(&mut self, learned: &Learned, emit: &mut dyn FnMut(Event<'_>)) {
        if !std::mem::replace(&mut self.reported.has_holder, true) {
            self.label
                .holder()
                .store(std::process::id().into(), Relaxed);
        }
        self.read_ring(emit);
        self.report_points(emit);
        if Instant::now() >= self.reported.next_check {
            self.check_health()
                .iter()
                .for_each(|text| notice(text, emit));
        }
        if self.purpose == Purpose::Learn {
            self.report_learned(learned);
            if self.counters.hangups() > 0
                && !std::mem::replace(&mut self.reported.has_hangup, true)
            {
                let (task, note) = (Task::default(), syscomb_events::Note::Hangup);
                emit(Event::Training {
                    task,
                    state: 0,
                    history: 0,
                    note,
                });
            }
        }
    }

    fn flush(&mut self, emit: &mut dyn FnMut(Event<'_>)) {
        self.pairing.flush_beyond(0, emit);
        self.reported.skipped_runs = self.programs.skipped_runs();
    }

    fn lost_events(&self) -> u64 {
        // A skipped run or a task that is not followed may have had anything to report.
        self.counters.lost_reports() + self.reported.skipped_runs + self.counters.escaped_tasks()
    }

    fn is_detached(&self) -> bool {
        self.label.is_detached()
    }

    fn is_idle(&self) -> bool {
        match &self.cgroup {
            Some(cgroup) => cgroup::is_removed(cgroup),
            None => self.counters.live_tasks() == 0 && !self.subject.is_open_ended(),
        }
    }

    fn close(mut self: Box<Self>) -> Vec<String> {
        let mut messages = self.check_health();
        if self.label.is_detached() {
            messages.push(format!("guard {} was detached", self.id));
        } else if self.counters.execs() > 0 && self.counters.has_started() == 0 {
            messages.push(
                "the ebpf layer never applied the policy: no program reached its entry point"
                    .to_owned(),
            );
        }
        if self.programs.pins.is_none() || self.is_idle() {
            self.label.detach();
        }
        match &self.programs.pins {
            Some(pins) if self.label.is_detached() => {
                let failure = pins::remove(pins.path()).err();
                messages.extend(failure.map(|cause| format!("cannot remove {:?}: {cause}", pins.path())));
            }
            Some(_) => messages.push(format!(
                "guard {0} stays in force, with nobody to report for it; `syscomb detach {0}` ends it",
                self.id
            )),
            None => {}
        }
        messages
    }
}

impl Guard {
    fn read_ring(&mut self, emit: &mut dyn FnMut(Event<'_>)) {
        let mut read = 0;
        while read < BATCH_BYTES
            && let Some(bytes) = self.programs.reports.next()
        {
            read += bytes.len();
            if let Some((note @ Note { event: 1.., .. }, text)) = read_head(&bytes) {
                let text = text.to_vec();
                self.pairing.take(FullNote { note, text }, emit);
            } else if let Some((
                report @ Report {
                    violation: NOTE_CALL..,
                    ..
                },
                _,
            )) = read_head(&bytes)
            {
                training::event(&report, &mut self.sites)
                    .into_iter()
                    .for_each(&mut *emit);
            } else if let Some((report, _)) = read_head::<Report>(&bytes) {
                emit(Event::Violation {
                    usage: None,
                    task: Task {
                        pid: report.pid,
                        tid: report.tid,
                    },
                    state: report.state,
                    kind: violation_kind(&report),
                    answer: answer(&report),
                    frames: [Some(self.sites.frame(&report)), None, None, None],
                    tally: None,
                });
            }
        }
    }

    /// Where the guard has come to hold less than it did.
    fn check_health(&mut self) -> Vec<String> {
        self.reported.next_check = Instant::now() + CHECK_EVERY;
        self.reported.skipped_runs = self.programs.skipped_runs();
        let is_overdue =
            self.counters.has_started() == 0 && self.reported.last_load.elapsed() > START_TIMEOUT;
        let problems = [
            (self.counters.escaped_tasks() > 0, ESCAPED),
            (self.reported.skipped_runs > 0, SKIPPED),
            (is_overdue, NOT_STARTED),
        ];
        let problems = problems.map(|(holds, text)| self.reported.once(holds, text));
        let replaced = self.points.follow_replaced(&mut self.programs).into_iter();
        replaced.chain(problems.into_iter().flatten()).collect()
    }

    fn is_time_to_search(&mut self, emit: &mut dyn FnMut(Event<'_>)) -> bool {
        let has_executed = self.counters.execs() > self.reported.execs;
        if has_executed {
            (self.reported.execs, self.reported.last_load) =
                (self.counters.execs(), Instant::now());
        }
        self.reported
            .once(has_executed && !self.points.pathless.is_empty(), EXECUTED)
            .inspect(|text| notice(text, emit));
        let longest = match self.points.unresolved.is_empty() {
            true => SEARCH_FOR_MORE_EVERY,
            false => SEARCH_FOR_MISSING_EVERY,
        };
        // Most files are loaded soon after an exec.
        self.points.awaits_following()
            || self.reported.last_search.elapsed()
                >= longest.min(self.reported.last_load.elapsed() / 10)
    }

    fn report_points(&mut self, emit: &mut dyn FnMut(Event<'_>)) {
        if self.points.has_probes() && self.is_time_to_search(emit) {
            let messages = match self.followed_processes() {
                Ok(pids) => self.points.follow(&mut self.programs, &pids),
                Err(error) => vec![error.to_string()],
            };
            messages.iter().for_each(|text| notice(text, emit));
            self.reported.last_search = Instant::now();
        }
        for (state, file) in &self.points.placed[self.reported.points..] {
            let (state, object) = (*state as u32, file.as_os_str().as_bytes());
            self.sites.note_file(file);
            emit(Event::PointResolved { state, object });
            // Which probe fired is not recorded, so `learn` names a file only if there is one.
            emit(Event::PointFired { state, object });
        }
        self.reported.points = self.points.placed.len();
    }

    fn report_learned(&mut self, learned: &Learned) {
        self.counters.copy_bitmaps(self.states, learned);
        if self.start_state != 0 {
            learned.record_edge(0, self.start_state as u32);
        }
        if self.counters.unnamed_calls() > 0 && learned.unnamed_calls() == 0 {
            learned.record_unnamed_call();
        }
        let catch_up = |reported: &mut u64, now| std::mem::replace(reported, now)..now;
        catch_up(
            &mut self.reported.tasks_in_start,
            self.counters.tasks_in_start(),
        )
        .for_each(|_| learned.record_task_in_start());
        catch_up(
            &mut self.reported.tasks_left_start,
            self.counters.tasks_left_start(),
        )
        .for_each(|_| learned.record_task_left_start());
    }
}

fn notice(text: &str, emit: &mut dyn FnMut(Event<'_>)) {
    emit(Event::Notice {
        task: Task::default(),
        text: text.as_bytes(),
    });
}

fn violation_kind(report: &Report) -> ViolationKind {
    let Report { number, args, .. } = *report;
    let foreign = |abi| ViolationKind::Foreign { number, abi };
    match report.violation {
        VIOLATION_SYSCALL => ViolationKind::Syscall { number, args },
        VIOLATION_TRANSITION => ViolationKind::Transition { to: number },
        VIOLATION_I386 => foreign(Abi::I386),
        _ => foreign(Abi::X32),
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
