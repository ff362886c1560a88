//! One violation, in words or as a line of the log.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use syscomb_events::{Abi, Answer, Task, Use, ViolationKind};
use syscomb_policy::{
    Ability, Access, Action, Entries, Policy, Table, Target, Version, families, printable, syscalls,
};
use syscomb_records::log::Line;
use syscomb_records::{mark, text};

use super::sites::Site;
use crate::Outputs;
use crate::diagnostics::Diagnostics;
use crate::sink::Sink;
use crate::text::{Append, counted};
use crate::vocabulary::{errno_name, syscall_name};

/// A file or a port.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Refused {
    access: Access,
    target: Target,
    changes_folder: bool,
}

impl Refused {
    pub(crate) fn of(usage: Use<'_>) -> Refused {
        let target = if usage.access.is_of_files() {
            Target::path(usage.path)
        } else {
            Target::Port(usage.port)
        };
        Refused {
            access: usage.access,
            target,
            changes_folder: usage.changes_folder,
        }
    }

    fn words(&self) -> String {
        match &self.target {
            Target::Port(port) => format!(" to port {port}"),
            path => format!(" to {} \"{}\"", self.access, printable(&path.to_string())),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Violation {
    pub(crate) task: Task,
    pub(crate) state: u32,
    pub(crate) kind: ViolationKind,
    pub(crate) refused: Option<Refused>,
    pub(crate) answer: Answer,
    /// The layer that saw it, if it did not come through the region.
    pub(crate) source: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Count {
    First,
    AnotherThread,
    /// Since the last report, in any thread.
    Repeats(u64),
}

pub(super) struct Reporter {
    policy: Option<(Policy, PathBuf)>,
    action: Action,
    layer: &'static str,
}

impl Reporter {
    pub(super) fn new(outputs: &Outputs) -> Reporter {
        Reporter {
            policy: outputs.policy.clone(),
            action: outputs.action,
            layer: outputs.layer,
        }
    }

    pub(super) fn report(
        &self,
        violation: &Violation,
        site: &Site,
        count: Count,
        log: Option<&mut Sink>,
        diagnostics: &mut Diagnostics,
    ) {
        if let Some(log) = log {
            return log.line(|out| self.line(violation, site, count).write(out));
        }
        diagnostics.say(
            [
                self.facts(violation, count).as_bytes(),
                b", at ",
                &site.words(),
            ]
            .concat(),
        );
        if count == Count::First {
            diagnostics.say(self.advice(violation));
        }
    }

    fn label(&self, state: u32) -> String {
        match &self.policy {
            Some((policy, _)) if (state as usize) < policy.states().len() => {
                policy.label(state as usize)
            }
            _ => state.to_string(),
        }
    }

    fn facts(&self, violation: &Violation, count: Count) -> String {
        let state = self.label(violation.state);
        let (attempt, refusal) = match (violation.kind, violation.answer) {
            (ViolationKind::Transition { to }, _) => (
                format!(
                    "the transition from state \"{state}\" to \"{}\"",
                    self.label(to)
                ),
                "the thread stays where it was".into(),
            ),
            (kind, answer) => (
                format!(
                    "{}{} in state \"{state}\"",
                    call_name(kind).unwrap_or_default(),
                    violation
                        .refused
                        .as_ref()
                        .map(Refused::words)
                        .unwrap_or_default()
                ),
                format!("it failed with {}", error_name(answer).unwrap_or_default()),
            ),
        };
        let (verb, ending) = match violation.answer {
            Answer::Errno(_) => ("denied", refusal),
            Answer::Killed => ("denied", "the process was killed".into()),
            Answer::KilledLate => (
                "detected",
                "nothing stopped it, so the process was killed late".into(),
            ),
            Answer::Allowed => ("logged", "the policy lacks it, but it went ahead".into()),
        };
        let Violation { task, source, .. } = violation;
        let layer = source.map_or(String::new(), |layer| format!(", {layer} layer"));
        match count {
            Count::Repeats(repeats) => {
                format!("{verb} {attempt} {}", counted(repeats, "more time"))
            }
            _ => format!(
                "{verb} {attempt} (pid {}, thread {}{layer}): {ending}",
                task.pid, task.tid
            ),
        }
    }

    fn advice(&self, violation: &Violation) -> Vec<u8> {
        let addition = match violation.kind {
_ if let Some(Refused { access, .. }) = violation.refused => match access.is_of_files() {
true => format!("it or its folder to \"{access}\" in \"files\""),
false => format!("it to \"{access}\" in \"ports\""),
},
            ViolationKind::Foreign { .. } => return b"  no policy can allow a 32-bit or x32 call".into(),
            ViolationKind::Transition { to } => format!("{to} to \"next\""),
            ViolationKind::Syscall { number, args } => match syscalls::name(number) {
Some(_) if self.policy.as_ref().is_some_and(|(it, _)| it.version() == Version::Two) => return advice_by_class(number, &args, violation.answer).into(),
                Some(name) => format!("\"{name}\" to \"syscalls\""),
                None => return b"  no policy can allow a number that this version of syscomb does not know".into(),
            },
        };
        let state = self.label(violation.state);
        let file = (self.policy.as_ref())
            .map_or(&b"the policy"[..], |(_, path)| path.as_os_str().as_bytes());
        let mut words =
            format!("  if that is expected, add {addition} of state \"{state}\" in ").into_bytes();
        words.extend(file);
        words.put(match violation.answer {
            Answer::Allowed => "; `syscomb update` does so from a --log FILE",
            _ => "; or run with --action log --log FILE, then `syscomb update`",
        });
        words
    }

    fn line<'a>(&self, violation: &Violation, site: &'a Site, count: Count) -> Line<'a> {
        let label = |state| Some(text(&self.label(state)).into());
        let repeats = match count {
            Count::Repeats(repeats) => Some(repeats),
            Count::First | Count::AnotherThread => None,
        };
        let args = match &violation.kind {
            ViolationKind::Syscall { args, .. } => &args[..],
            _ => &[],
        };
        let mut line = Line {
            syscall: Some(call_name(violation.kind).map(Into::into)),
            state: label(violation.state),
            state_id: Some(violation.state.into()),
            pid: Some(violation.task.pid),
            tid: Some(violation.task.tid),
            count: Some(repeats.unwrap_or(1).into()),
            repeat: Some(repeats.is_some()),
            action: Some(self.action.to_string().into()),
            layer: Some(violation.source.unwrap_or(self.layer)),
            late: mark(violation.answer == Answer::KilledLate),
            args: Some(args.into()),
            site: Some(text(&site.words()).into()),
            callers: Some(site.callers().map(text).collect()),
            ..Line::now("syscall")
        };
        match violation.kind {
            ViolationKind::Transition { to } => {
                line.event = "transition".into();
                (line.to, line.to_id) = (label(to), Some(to.into()));
            }
            ViolationKind::Syscall { number, .. } | ViolationKind::Foreign { number, .. } => {
                (line.number, line.error) = (Some(number), error_name(violation.answer));
            }
        }
        if let Some(Refused {
            access,
            target,
            changes_folder,
        }) = &violation.refused
        {
            (line.access, line.changes_folder) =
                (Some(access.as_str().into()), mark(*changes_folder));
            match target {
                Target::Port(port) => (line.event, line.port) = ("port".into(), Some(*port)),
                path => (line.event, line.path) = ("file".into(), Some(path.to_string().into())),
            }
        }
        line
    }
}

/// The call's bare name would allow far more than `update` adds.
fn advice_by_class(number: u32, args: &[u64; 6], answer: Answer) -> String {
    let table = Table::of(&families::entries(number, args));
    let cost = Ability::opened_by(&table)
        .next()
        .map(|it| format!("that is a way to {}; ", it.words()));
    let remedy = match answer {
        Answer::Allowed => "`syscomb update` adds it from a --log FILE",
        _ => "run with --action log --log FILE, then `syscomb update`",
    };
    format!(
        "  {}if that is expected, {remedy}",
        cost.unwrap_or_default()
    )
}

fn call_name(kind: ViolationKind) -> Option<String> {
    match kind {
        ViolationKind::Syscall { number, .. } => Some(syscall_name(number).into()),
        ViolationKind::Foreign {
            number,
            abi: Abi::I386,
        } => Some(format!("i386_syscall_{number}")),
        ViolationKind::Foreign {
            number,
            abi: Abi::X32,
        } => Some(format!("x32_syscall_{number}")),
        ViolationKind::Transition { .. } => None,
    }
}

fn error_name(answer: Answer) -> Option<String> {
    match answer {
        Answer::Errno(errno) => Some(errno_name(errno.into())),
        Answer::Killed | Answer::KilledLate | Answer::Allowed => None,
    }
}
