//! One violation, in words or as a line of the log.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::SystemTime;

use syscomb_events::{Abi, Answer, Offence};
use syscomb_policy::{Action, Policy, syscalls};

use super::Violation;
use super::sites::Site;
use crate::Outputs;
use crate::sink::Sink;
use crate::text::{Text, counted};
use crate::vocabulary::{errno_name, syscall_name};
use crate::voice::Voice;

const LOG_VERSION: u32 = 1;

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
        voice: &mut Voice,
    ) {
        if let Some(log) = log {
            return log.line(|out| self.json(violation, site, count, out));
        }
        voice.say(
            [
                self.facts(violation, count).as_bytes(),
                b", at ",
                &site.words(),
            ]
            .concat(),
        );
        if count == Count::First {
            voice.say(self.advice(violation));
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
        let (offence, refusal) = match (violation.offence, violation.answer) {
            (Offence::Transition { to }, _) => (
                format!(
                    "the transition from state \"{state}\" to \"{}\"",
                    self.label(to)
                ),
                "the thread stays where it was".into(),
            ),
            (offence, answer) => (
                format!(
                    "{} in state \"{state}\"",
                    call_name(offence).unwrap_or_default()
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
        let Violation { task, witness, .. } = violation;
        let layer = witness.map_or(String::new(), |layer| format!(", {layer} layer"));
        match count {
            Count::Repeats(repeats) => {
                format!("{verb} {offence} {}", counted(repeats, "more time"))
            }
            _ => format!(
                "{verb} {offence} (pid {}, thread {}{layer}): {ending}",
                task.pid, task.tid
            ),
        }
    }

    fn advice(&self, violation: &Violation) -> Vec<u8> {
        let addition = match violation.offence {
            Offence::Foreign { .. } => return b"  no policy can allow a 32-bit or x32 call".into(),
            Offence::Transition { to } => format!("{to} to \"next\""),
            Offence::Syscall { number, .. } => match syscalls::name(number) {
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

    fn json(&self, violation: &Violation, site: &Site, count: Count, out: &mut Vec<u8>) {
        let is_transition = matches!(violation.offence, Offence::Transition { .. });
        begin_record(
            if is_transition {
                "transition"
            } else {
                "syscall"
            },
            out,
        );
        out.key("syscall");
        match call_name(violation.offence) {
            Some(name) => out.json(name.as_bytes()),
            None => out.put("null"),
        }
        self.state_as_json(["state", "state_id"], violation.state, out);
        match violation.offence {
            Offence::Transition { to } => self.state_as_json(["to", "to_id"], to, out),
            Offence::Syscall { number, .. } | Offence::Foreign { number, .. } => {
                out.key("number");
                out.decimal(number);
                if let Some(error) = error_name(violation.answer) {
                    out.key("error");
                    out.json(error.as_bytes());
                }
            }
        }
        let (count, repeat) = match count {
            Count::Repeats(repeats) => (repeats, "true"),
            _ => (1, "false"),
        };
        for (name, number) in [
            ("pid", violation.task.pid.into()),
            ("tid", violation.task.tid.into()),
            ("count", count),
        ] {
            out.key(name);
            out.decimal(number);
        }
        out.key("repeat");
        out.put(repeat);
        out.key("action");
        out.json(self.action.to_string().as_bytes());
        out.key("layer");
        out.json(violation.witness.unwrap_or(self.layer).as_bytes());
        if violation.answer == Answer::KilledLate {
            out.key("late");
            out.put("true");
        }
        out.key("args");
        match violation.offence {
            Offence::Syscall { args, .. } => array(args, out, |arg, out| out.decimal(arg)),
            _ => out.put("[]"),
        }
        out.key("site");
        out.json(&site.words());
        out.key("callers");
        array(site.callers(), out, |caller, out| out.json(caller));
        out.push(b'}');
    }

    fn state_as_json(&self, [label, id]: [&str; 2], state: u32, out: &mut Vec<u8>) {
        out.key(label);
        out.json(self.label(state).as_bytes());
        out.key(id);
        out.decimal(state);
    }
}

pub(crate) fn begin_record(event: &str, out: &mut Vec<u8>) {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (seconds, milliseconds) = (time.as_secs(), time.subsec_millis());
    out.put(&format!(
        r#"{{"version":{LOG_VERSION},"time":{seconds}.{milliseconds:03},"event":"{event}""#
    ));
}

fn array<T>(
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(b'[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(b']');
}

fn call_name(offence: Offence) -> Option<String> {
    match offence {
        Offence::Syscall { number, .. } => Some(syscall_name(number).into()),
        Offence::Foreign {
            number,
            abi: Abi::I386,
        } => Some(format!("i386_syscall_{number}")),
        Offence::Foreign {
            number,
            abi: Abi::X32,
        } => Some(format!("x32_syscall_{number}")),
        Offence::Transition { .. } => None,
    }
}

fn error_name(answer: Answer) -> Option<String> {
    match answer {
        Answer::Errno(errno) => Some(errno_name(errno.into())),
        Answer::Killed | Answer::KilledLate | Answer::Allowed => None,
    }
}
