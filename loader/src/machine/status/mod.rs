//! `syscomb status --pid`: whether a process is confined now.

mod claims;
mod kernel;

use std::collections::BTreeMap;

use serde::Serialize;

use self::claims::{Claims, Thread};
use self::kernel::Confirmed;
use crate::console::{self, counted, printable};
use crate::failure::{Failure, Status};

/// As JSON, this is the output of `--json`.
#[derive(Serialize)]
struct Process {
    pid: u32,
    /// Whether the kernel's account bears out that a policy is enforced on every thread.
    confined: bool,
    /// By the guard's word if there is one, and otherwise by the process's.
    threads: Vec<Thread>,
    kernel: Confirmed,
    /// What the library in it says, which hijacked code could forge. `None` if there is none.
    process: Option<Claims>,
    /// What could not be found out, and why.
    unknown: Vec<String>,
}

pub fn status(pid: u32, as_json: bool) -> Result<Status, Failure> {
    let mut unknown = Vec::new();
    let kernel = Confirmed::of(pid, &mut unknown)?;
    let claims = Claims::of(&kernel).unwrap_or_else(|why| {
        unknown.push(format!("the process cannot be asked: {why:#}"));
        None
    });
    let claimed = |index: usize| claims.as_ref()?.threads[index].state.clone();
    let threads = kernel
        .threads
        .iter()
        .enumerate()
        .map(|(index, thread)| Thread {
            tid: thread.tid,
            state: thread.guard_state.clone().or_else(|| claimed(index)),
        });
    let has_filters = kernel
        .threads
        .iter()
        .all(|thread| thread.seccomp_filters > 0);
    let by_filters = has_filters
        && claims
            .as_ref()
            .is_some_and(|it| it.layers.contains(&"seccomp"));
    let process = Process {
        pid: kernel.pid,
        confined: by_filters
            || kernel
                .guard
                .as_ref()
                .is_some_and(|guard| guard.is_enforcing()),
        threads: threads.collect(),
        kernel,
        process: claims,
        unknown,
    };
    console::print(match as_json {
        true => serde_json::to_string_pretty(&process).map_err(anyhow::Error::from)? + "\n",
        false => process.words(),
    })?;
    Ok(0)
}

impl Process {
    fn words(&self) -> String {
        let kernel = &self.kernel;
        let verdict = match &self.process {
            _ if self.confined => "is confined",
            Some(claims) if ["errno", "kill"].contains(&claims.action) => {
                "is held by no kernel layer of syscomb's, so hijacked code is not confined"
            }
            None if kernel
                .threads
                .iter()
                .any(|thread| thread.seccomp_filters > 0) =>
            {
                "has seccomp filters that are not known to be syscomb's"
            }
            _ => "is not confined",
        };
        let mut text = format!(
            "process {} ({}) {verdict}\n\nThe kernel confirms:\n",
            self.pid,
            printable(&kernel.name)
        );
        text += &format!(
            "  no_new_privs is {}\n",
            if kernel.no_new_privs {
                "set"
            } else {
                "not set"
            }
        );
        if let Some(guard) = &kernel.guard {
            text += &format!(
                "  guard {} follows it, with the action {}; it is rated {:?}\n",
                guard.id,
                printable(&guard.action),
                guard.strength
            );
        }
        text += &by_threads(kernel.threads.iter().map(|thread| {
            let filters = counted(thread.seccomp_filters, "seccomp filter");
            let state = thread
                .guard_state
                .as_ref()
                .map(|it| format!(", and the guard's state {it:?}"));
            (thread.tid, filters + &state.unwrap_or_default())
        }));
        if let Some(claims) = &self.process {
            text += &format!(
                "\nThe process says, and hijacked code could forge this:\n  action {}, scope {}, layers {}\n",
                claims.action,
                claims.scope,
                claims.layers.join(",")
            );
            text += &by_threads(claims.threads.iter().map(|Thread { tid, state }| {
                (
                    *tid,
                    state
                        .as_ref()
                        .map_or("no word of a state".to_owned(), |it| {
                            format!("state {it:?}")
                        }),
                )
            }));
        }
        text.extend(
            self.unknown
                .iter()
                .map(|why| format!("\nNot known: {}\n", printable(why))),
        );
        text
    }
}

/// A line for each different fact.
fn by_threads(facts: impl Iterator<Item = (u32, String)>) -> String {
    const LISTED: usize = 8;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    facts.for_each(|(tid, fact)| groups.entry(fact).or_default().push(tid.to_string()));
    let line = |(fact, tids): (String, Vec<String>)| {
        let more = if tids.len() > LISTED { ", ..." } else { "" };
        format!(
            "  {fact}: {} ({}{more})\n",
            counted(tids.len(), "thread"),
            tids[..tids.len().min(LISTED)].join(", ")
        )
    };
    groups.into_iter().map(line).collect()
}
