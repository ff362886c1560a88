//! What the library in a process says of it. It is read through the process's descriptors, which
//! needs no `ptrace`, and as bad input.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use syscomb_config::{Config, Purpose};
use syscomb_events::Region;

use super::kernel::{Confirmed, Task};

const LARGEST_FILE: u64 = 64 << 20;

#[derive(Serialize)]
pub struct Claims {
    /// `learn`, `none`, or what a violation gets.
    pub action: &'static str,
    pub scope: &'static str,
    pub layers: Vec<&'static str>,
    /// In the kernel's order.
    pub threads: Vec<Thread>,
}

#[derive(Serialize)]
pub struct Thread {
    pub tid: u32,
    pub state: Option<String>,
}

impl Claims {
    pub fn of(kernel: &Confirmed) -> Result<Option<Claims>> {
        const OTHER_VERSION: &str =
            "it runs under another version of syscomb, or has changed its descriptors";
        let Some(config) = read_memory_file(kernel, "syscomb-config")? else {
            return Ok(None);
        };
        let config = Config::decode(&config).context(OTHER_VERSION)?;
        let region = read_memory_file(kernel, "syscomb-events")?;
        let region = region
            .and_then(|bytes| Region::copy_of(&bytes))
            .context(OTHER_VERSION)?;
        let thread = |&Task {
                          tid,
                          own_ids: (own_pid, own_tid),
                          ..
                      }: &Task| {
            let id = if config.is_process_scope {
                own_pid
            } else {
                own_tid
            };
            let state = (config.states.len() == 1)
                .then_some(0)
                .or(region.task_states().get(id));
            Thread {
                tid,
                state: state.and_then(|id| Some(config.states.get(id)?.label.clone())),
            }
        };
        let layers = [
            ("interposer", config.has_dispatch),
            ("seccomp", config.has_seccomp),
            ("landlock", config.landlock.is_some()),
            ("ebpf", config.has_guard),
        ];
        Ok(Some(Claims {
            action: match config.purpose {
                Purpose::Observe => "none",
                Purpose::Learn => "learn",
                Purpose::Apply(action) => action.as_str(),
            },
            scope: if config.is_process_scope {
                "process"
            } else {
                "thread"
            },
            layers: Vec::from_iter(
                layers
                    .into_iter()
                    .filter_map(|(name, is_on)| is_on.then_some(name)),
            ),
            threads: Vec::from_iter(kernel.threads.iter().map(thread)),
        }))
    }
}

fn read_memory_file(kernel: &Confirmed, name: &str) -> Result<Option<Vec<u8>>> {
    // The first thread may have ended.
    let folder = format!("/proc/{}/task/{}/fd", kernel.pid, kernel.threads[0].tid);
    let wanted = format!("/memfd:{name} (deleted)");
    for entry in fs::read_dir(&folder).with_context(|| format!("cannot list {folder}"))? {
        let link = entry?.path();
        let target = match link.read_link() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            target => target.with_context(|| format!("cannot read {link:?}"))?,
        };
        if target.as_os_str().as_bytes() == wanted.as_bytes() {
            let file = File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
                .open(&link);
            let (file, mut bytes) = (
                file.with_context(|| format!("cannot open {link:?}"))?,
                Vec::new(),
            );
            ensure!(file.metadata()?.is_file(), "it has changed its descriptors");
            file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}
