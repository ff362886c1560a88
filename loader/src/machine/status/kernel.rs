//! What the kernel says of a process, which the process cannot forge.

use std::fs;

use anyhow::Context;
use serde::Serialize;
use syscomb_guard::Entry;

#[derive(Serialize)]
pub struct Confirmed {
    #[serde(skip)]
    pub pid: u32,
    pub name: String,
    pub no_new_privs: bool,
    pub guard: Option<Guard>,
    pub threads: Vec<Task>,
}

#[derive(Serialize)]
pub struct Guard {
    pub id: u32,
    pub action: String,
    pub strength: String,
}

#[derive(Serialize)]
pub struct Task {
    pub tid: u32,
    /// Anyone's: the kernel does not say whose they are.
    pub seccomp_filters: usize,
    pub guard_state: Option<String>,
    /// Its pid and tid as it knows them, in its own namespace.
    #[serde(skip)]
    pub own_ids: (u32, u32),
}

impl Guard {
    pub fn is_enforcing(&self) -> bool {
        ["errno", "kill"].contains(&&*self.action)
    }
}

/// The text of `/proc/ID/status`. procfs lacks the count of filters.
struct Fields(String);

impl Fields {
    fn read(path: String) -> std::io::Result<Fields> {
        Ok(Fields(
            String::from_utf8_lossy(&fs::read(path)?).into_owned(),
        ))
    }

    fn text(&self, key: &str) -> &str {
        let value = self
            .0
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(":\t"));
        value.unwrap_or_default()
    }

    /// The last, where there is one for each namespace.
    fn number(&self, key: &str) -> u32 {
        self.text(key)
            .rsplit('\t')
            .next()
            .and_then(|it| it.parse().ok())
            .unwrap_or(0)
    }
}

impl Confirmed {
    /// `id` may be that of any thread.
    pub fn of(id: u32, unknown: &mut Vec<String>) -> anyhow::Result<Confirmed> {
        let no_process = || format!("there is no process {id}");
        let process = Fields::read(format!("/proc/{id}/status")).with_context(no_process)?;
        let pid = process.number("Tgid");
        let guards = Entry::all().unwrap_or_else(|why| {
            unknown.push(format!("whether an eBPF guard holds it: {why}"));
            Vec::new()
        });
        let guard = guards
            .iter()
            .find(|guard| guard.state_of(pid, pid).is_some());
        let mut threads = Vec::new();
        for entry in fs::read_dir(format!("/proc/{pid}/task"))
            .with_context(no_process)?
            .flatten()
        {
            let status = Fields::read(format!("{}/status", entry.path().display()));
            // One that has ended can do nothing.
            let Some(task) = status
                .ok()
                .filter(|it| !it.text("State").starts_with(['Z', 'X']))
            else {
                continue;
            };
            let tid = task.number("Pid");
            threads.push(Task {
                tid,
                seccomp_filters: task.number("Seccomp_filters") as usize,
                guard_state: guard.and_then(|guard| guard.state_of(pid, tid)),
                own_ids: (task.number("NStgid"), task.number("NSpid")),
            });
        }
        anyhow::ensure!(!threads.is_empty(), "process {id} has ended");
        Ok(Confirmed {
            pid,
            name: process.text("Name").to_owned(),
            no_new_privs: process.number("NoNewPrivs") == 1,
            guard: guard.map(
                |Entry {
                     id, description, ..
                 }| Guard {
                    id: *id,
                    action: description.purpose.clone(),
                    strength: description.strength.to_string(),
                },
            ),
            threads,
        })
    }
}
