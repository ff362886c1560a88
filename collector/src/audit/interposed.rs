//! Audit events from the library's events, and gaps for what it did not report.

use std::collections::BTreeMap;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use syscomb_events::{AuditEvent, AuditNote, Event, Gap, Notes, Outcome, Task};

use super::bases::Bases;
use super::interpret::interpret;
use super::lines::Actor;
use super::places::Places;
use super::record::Record;
use super::stored::StoredCall;
use crate::Audited;
use crate::calls::{Calls, TracedCall};

/// Beyond these, the record says at once that it does not know how one of them ended.
const MAX_PROCESSES: usize = 1 << 20;
const MAX_BEGUN: usize = 4096;

pub(super) struct Interposed {
    calls: Calls,
    pub(super) places: Places,
    /// The call that each thread is in.
    begun: BTreeMap<Task, StoredCall>,
    /// The processes whose end has no line yet, each with the last state that was seen in it.
    running: BTreeMap<u32, u32>,
    /// Pids and statuses from the supervisor, which wait for the events that came before them.
    pub(super) reaped: Vec<(u32, i32)>,
    /// The first program, until it has started. No library saw its exec.
    unstarted: Option<Audited>,
}

impl Interposed {
    pub(super) fn new(audited: Audited) -> Interposed {
        Interposed {
            calls: Calls::default(),
            places: Places::inherited(),
            begun: BTreeMap::new(),
            running: BTreeMap::new(),
            reaped: Vec::new(),
            unstarted: Some(audited),
        }
    }

    pub(super) fn take(&mut self, event: &Event<'_>, record: &mut Record) {
        match *event {
            Event::AuditNote {
                task,
                state,
                cycles,
                event: AuditNote::Loaded(path),
            } => {
                let time = record.clock.of_cycles(cycles);
                let place = self
                    .places
                    .locate(task.pid, &Bases::new(), libc::AT_FDCWD, path);
                let audit_event = AuditEvent::Loaded(place.name());
                record.event(
                    Actor { task, state, time },
                    &audit_event,
                    Outcome::Returned(0),
                );
            }
            Event::AuditNote { task, .. } => {
                self.begun
                    .extend(StoredCall::begun(event, &self.places).map(|call| (task, call)));
                if self.begun.len() > MAX_BEGUN
                    && let Some((_, oldest)) = self.begun.pop_first()
                {
                    oldest.write(&mut self.places, record);
                }
            }
            Event::Forked {
                parent: task,
                child,
                state,
                notes,
            } => {
                // From whichever side reports first, so that the line comes before the child's own.
                if child != task.pid && self.places.descriptors.child_started(task.pid, child) {
                    let time = record.clock.of_cycles(notes.cycles);
                    let audit_event = AuditEvent::Spawned {
                        child: Some(leader(child)),
                        thread: false,
                    };
                    record.event(
                        Actor { task, state, time },
                        &audit_event,
                        Outcome::Returned(0),
                    );
                    self.expect_end(child, state, record);
                }
            }
            Event::ExecEnded { task, .. } if self.unstarted.is_some() => self.start(task, record),
            _ => {
                let mut calls = std::mem::take(&mut self.calls);
                calls.take(event, |call| self.write(call, record));
                self.calls = calls;
            }
        }
    }

    /// The ring is empty.
    pub(super) fn catch_up(&mut self, record: &mut Record) {
        self.places.catch_up();
        for (pid, status) in std::mem::take(&mut self.reaped) {
            self.end(pid, status, Notes::NONE, record);
        }
    }

    pub(super) fn finish(&mut self, record: &mut Record) {
        std::mem::take(&mut self.calls).finish(|call| self.write(call, record));
        self.catch_up(record);
        for call in std::mem::take(&mut self.begun).into_values() {
            call.write(&mut self.places, record);
        }
        for (pid, state) in std::mem::take(&mut self.running) {
            unseen_end(pid, state, record);
        }
    }

    fn start(&mut self, task: Task, record: &mut Record) {
        let Some(Audited::Command { program, arguments }) = self.unstarted.take() else {
            return;
        };
        let ours = std::env::current_dir().into_iter();
        let bases =
            Bases::from_iter(ours.map(|path| (libc::AT_FDCWD, path.into_os_string().into_vec())));
        let path = program.as_os_str().as_bytes();
        let place = self.places.locate(task.pid, &bases, libc::AT_FDCWD, path);
        let words = arguments.iter().flat_map(|word| [word.as_bytes(), b"\0"]);
        let arguments = Vec::from_iter(words).concat();
        let audit_event = AuditEvent::Executed {
            file: place.name(),
            arguments: Some(&arguments),
            arguments_truncated: false,
        };
        let actor = Actor {
            task,
            state: 0,
            time: record.started,
        };
        record.event(actor, &audit_event, Outcome::Returned(0));
        self.expect_end(task.pid, 0, record);
    }

    fn write(&mut self, call: &TracedCall<'_>, record: &mut Record) {
        let (pid, actor) = (call.task.pid, Actor::of(call, &record.clock));
        let begun = self.begun.remove(&call.task);
        let bases = begun
            .map(|begun| begun.bases)
            .filter(|_| !self.places.is_lost);
        let (bases, mut new_process) = (bases.unwrap_or_default(), None);
        self.running
            .entry(pid)
            .and_modify(|state| *state = call.state);
        interpret(call, &bases, &mut self.places, |audit_event, outcome| {
            if let AuditEvent::Spawned {
                child,
                thread: false,
            } = audit_event
            {
                new_process = *child;
            }
            record.event(actor, audit_event, outcome);
        });
        if let Some(child) = new_process {
            self.expect_end(child.pid, call.state, record);
        }
        if enters_namespace(call) {
            record.gap(actor, Gap::Namespace);
        }
        match (i64::from(call.number), call.outcome) {
            (libc::SYS_execve | libc::SYS_execveat, Outcome::NoReturn) => {
                record.gap(actor, Gap::Exec)
            }
            // It has ended the other threads.
            (libc::SYS_execve | libc::SYS_execveat, Outcome::Returned(0)) => {
                self.abandon_calls(pid, record)
            }
            (libc::SYS_exit_group, Outcome::NoReturn) => _ = self.running.remove(&pid),
            (libc::SYS_wait4, Outcome::Returned(child @ 1..)) => {
                if let Some(status) = call.memory(1).map(i32::from_le_bytes) {
                    self.end(child as u32, status, call.notes, record);
                }
            }
            _ => {}
        }
        self.places.follow(call, &bases);
    }

    fn expect_end(&mut self, pid: u32, state: u32, record: &mut Record) {
        // With its pid in use again, an earlier process has ended unseen.
        if let Some(earlier) = self.running.insert(pid, state) {
            unseen_end(pid, earlier, record);
        }
        if self.running.len() > MAX_PROCESSES
            && let Some((pid, state)) = self.running.pop_first()
        {
            unseen_end(pid, state, record);
        }
    }

    /// `status` is as `wait` gives it.
    fn end(&mut self, pid: u32, status: i32, notes: Notes, record: &mut Record) {
        if !libc::WIFEXITED(status) && !libc::WIFSIGNALED(status) {
            return;
        }
        self.abandon_calls(pid, record);
        if let Some(state) = self.running.remove(&pid) {
            let (task, time) = (leader(pid), record.clock.of_cycles(notes.cycles));
            record.event(
                Actor { task, state, time },
                &AuditEvent::Exited { status },
                Outcome::Returned(0),
            );
        }
    }

    /// A call whose thread ended before it could tell the result may well have happened.
    fn abandon_calls(&mut self, pid: u32, record: &mut Record) {
        let threads = Task { pid, tid: 0 }..=Task { pid, tid: u32::MAX };
        // An exec's line comes from `calls`, and still needs its bases.
        let abandoned = Vec::from_iter(self.begun.extract_if(threads, |_, call| !call.is_exec()));
        for (_, call) in abandoned {
            call.write(&mut self.places, record);
        }
    }
}

fn leader(pid: u32) -> Task {
    Task { pid, tid: pid }
}

fn unseen_end(pid: u32, state: u32, record: &mut Record) {
    let (task, time) = (leader(pid), record.clock.now());
    record.gap(Actor { task, state, time }, Gap::Exit);
}

/// Paths and pids are as the process sees them, which from here on may not be as we do.
fn enters_namespace(call: &TracedCall<'_>) -> bool {
    const TRANSLATING: i32 = libc::CLONE_NEWNS | libc::CLONE_NEWPID;
    let kinds = match (i64::from(call.number), call.args.map(|arg| arg as i32)) {
        (libc::SYS_setns, [_, 0, ..]) => TRANSLATING,
        (libc::SYS_unshare, [kinds, ..]) | (libc::SYS_setns, [_, kinds, ..]) => kinds,
        _ => call.clone_flags(),
    };
    kinds & TRANSLATING != 0 && matches!(call.outcome, Outcome::Returned(0..))
}
