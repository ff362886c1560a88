//! `trace`: one line for each call, or totals at the end.

mod address;
mod arguments;
mod changes;
mod descriptors;
mod line;
mod names;
mod tables;
mod totals;

use std::borrow::Cow;
use std::collections::BTreeMap;

use nix::errno::Errno;
use syscomb_events::signatures::{Signature, signature};
use syscomb_events::{Event, Outcome, Piece, Task, pieces};
use syscomb_policy::{Policy, syscalls};

use self::changes::Changes;
use self::descriptors::Descriptors;
use self::totals::Totals;
use crate::sink::Sink;
use crate::voice::Voice;
use crate::{CollectorError, TraceOutput};

const MAX_PENDING_EXECS: usize = 1024;

struct Call<'a> {
    task: Task,
    state: u32,
    number: u32,
    args: [u64; 6],
    outcome: Outcome,
    pieces: [Option<Piece<'a>>; 6],
}

impl Call<'_> {
    fn signature(&self) -> &'static Signature {
        signature(self.number).unwrap_or(&Signature::UNKNOWN)
    }

    fn result(&self) -> Option<i64> {
        match self.outcome {
            Outcome::Returned(result) | Outcome::Denied(result) => Some(result),
            Outcome::Killed | Outcome::NoReturn | Outcome::Pending => None,
        }
    }

    fn errno(&self) -> Option<i32> {
        self.result()
            .filter(|result| (-4095..0).contains(result))
            .map(|result| -result as i32)
    }

    /// The start of the memory behind an argument.
    fn memory<const SIZE: usize>(&self, index: usize) -> Option<[u8; SIZE]> {
        self.pieces[index]?.bytes.first_chunk().copied()
    }
}

/// An exec whose result has yet to come.
struct PendingExec {
    state: u32,
    number: u32,
    args: [u64; 6],
    captured: Vec<u8>,
}

pub(crate) struct Trace {
    /// Without one, lines share standard error's buffer and so stay in order with its words.
    pub(crate) file: Option<Sink>,
    json: bool,
    totals: Option<Totals>,
    /// The policy's states, if there is one.
    labels: Vec<String>,
    descriptors: Descriptors,
    execs: BTreeMap<Task, PendingExec>,
}

impl Trace {
    pub(crate) fn open(
        output: &TraceOutput,
        policy: Option<&Policy>,
    ) -> Result<Trace, CollectorError> {
        Ok(Trace {
            file: (output.file.as_ref())
                .map(|path| Sink::open("trace file", path, true))
                .transpose()?,
            json: output.json,
            totals: output.summary.then(Totals::default),
            labels: (policy.iter())
                .flat_map(|policy| (0..policy.states().len()).map(|id| policy.label(id)))
                .collect(),
            descriptors: Descriptors::inherited(),
            execs: BTreeMap::new(),
        })
    }

    pub(crate) fn is_backlogged(&self, voice: &Voice) -> bool {
        (self.file.as_ref().or(voice.standard_error.as_ref())).is_some_and(Sink::is_backlogged)
    }

    pub(crate) fn record(&mut self, event: &Event<'_>, voice: &mut Voice) {
        match *event {
            Event::Call {
                task,
                state,
                number,
                args,
                outcome: Outcome::Pending,
                captured,
            } => {
                self.end_exec(task, Outcome::NoReturn, voice);
                if self.execs.len() >= MAX_PENDING_EXECS {
                    self.abandon_an_exec(voice);
                }
                self.execs.insert(
                    task,
                    PendingExec {
                        state,
                        number,
                        args,
                        captured: captured.to_vec(),
                    },
                );
            }
            Event::Call {
                task,
                state,
                number,
                args,
                outcome,
                captured,
            } => {
                self.write(
                    &Call {
                        task,
                        state,
                        number,
                        args,
                        outcome,
                        pieces: pieces(captured),
                    },
                    voice,
                );
            }
            Event::ExecEnded { task, result } => {
                self.end_exec(task, Outcome::Returned(result), voice)
            }
            Event::Forked { parent, child } => self.descriptors.child_started(parent, child),
            _ => {}
        }
    }

    pub(crate) fn finish(&mut self, voice: &mut Voice) {
        while !self.execs.is_empty() {
            self.abandon_an_exec(voice);
        }
        if let Some(totals) = &self.totals
            && let Some(sink) = self.file.as_mut().or(voice.standard_error.as_mut())
        {
            totals.write(self.json, sink);
        }
    }

    fn abandon_an_exec(&mut self, voice: &mut Voice) {
        if let Some((&task, _)) = self.execs.first_key_value() {
            self.end_exec(task, Outcome::NoReturn, voice);
        }
    }

    fn end_exec(&mut self, task: Task, outcome: Outcome, voice: &mut Voice) {
        if let Some(PendingExec {
            state,
            number,
            args,
            captured,
        }) = self.execs.remove(&task)
        {
            self.write(
                &Call {
                    task,
                    state,
                    number,
                    args,
                    outcome,
                    pieces: pieces(&captured),
                },
                voice,
            );
        }
    }

    fn write(&mut self, call: &Call<'_>, voice: &mut Voice) {
        if let Some(totals) = &mut self.totals {
            return totals.count(call);
        }
        // Arguments are named as they were before the call, and its result as after.
        let descriptors = self.descriptors.of(call.task.pid);
        let changes = Changes::of(call, descriptors);
        if let Some(sink) = self.file.as_mut().or(voice.standard_error.as_mut()) {
            let context = line::Context {
                descriptors,
                created: &changes,
                state: self.labels.get(call.state as usize).map(String::as_str),
            };
            sink.line(|out| {
                if self.json {
                    line::json(call, &context, out)
                } else {
                    line::text(call, &context, out)
                }
            });
        }
        self.descriptors.apply(call, changes);
    }
}

pub(crate) fn syscall_name(number: u32) -> Cow<'static, str> {
    syscalls::name(number).map_or_else(|| format!("syscall_{}", number as i32).into(), Cow::from)
}

pub(crate) fn errno_name(errno: i32) -> String {
    match Errno::from_raw(errno) {
        Errno::UnknownErrno => format!("E{errno}"),
        known => format!("{known:?}"),
    }
}
