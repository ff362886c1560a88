//! The guards on this machine. The kernel's own list of maps is the only record,
//! so none can be stale, and unpinned guards are in it too.

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use aya::maps::{MapInfo, loaded_maps};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use crate::error::Attempt;
use crate::maps::{CountersMap, LABEL, LabelMap};
use crate::{GuardError, Strength, pins, sys};

/// Taking hundreds of single kprobes away takes this kernel a while.
const DETACH_TIMEOUT: Duration = Duration::from_secs(60);

/// The JSON of a guard's label. A later release reads it from guards that are still running.
#[derive(Serialize, Deserialize)]
pub struct Description {
    /// `learn`, `audit` without a policy, or the action.
    pub purpose: String,
    pub strength: Strength,
    pub target: String,
    pub policy: String,
    /// It waits for more tasks when it has none.
    pub is_open_ended: bool,
    pub pins: Option<PathBuf>,
    /// The map that lives as long as any of its programs.
    #[serde(rename = "tally_id")]
    pub counters_id: u32,
    /// The map with each task's state.
    #[serde(default)]
    pub tasks_id: Option<u32>,
    #[serde(default)]
    pub is_process_scope: bool,
    /// Their labels, if there is room.
    #[serde(default)]
    pub states: Vec<String>,
}

pub struct Entry {
    pub id: u32,
    pub description: Description,
    pub tasks: u64,
    pub lost_reports: u64,
    /// The pid of the process that reports its violations, in that one's namespace.
    pub holder: Option<u64>,
    label: LabelMap,
}

impl Entry {
    pub fn all() -> Result<Vec<Entry>, GuardError> {
        if !geteuid().is_root() {
            return Err(GuardError::NotRoot);
        }
        let mut entries = Vec::new();
        for map in loaded_maps() {
            match map {
                Err(error) if entries.is_empty() && is_refusal(&error) => {
                    return Err(error).trying_to("list the kernel's maps");
                }
                // Others' maps come and go meanwhile, and so may a guard.
                map => entries.extend(map.ok().as_ref().and_then(Entry::read)),
            }
        }
        Ok(entries)
    }

    fn read(map: &MapInfo) -> Option<Entry> {
        (map.name() == LABEL.as_bytes()).then_some(())?;
        let label = LabelMap::map(map.fd().ok()?.as_fd()).ok()?;
        let description: Description = serde_json::from_slice(&label.json()).ok()?;
        let counters = MapInfo::from_id(description.counters_id).ok()?.fd().ok()?;
        let counters = CountersMap::map(counters.as_fd()).ok()?;
        let pins = description.pins.as_deref();
        // Whoever may create maps can make a label, and root removes what that names.
        if pins.is_some_and(|pins| !pins::belong_to(map.id(), pins)) {
            return None;
        }
        let is_held = pins.is_none_or(|pins| pins::has_holder(pins).unwrap_or(true));
        Some(Entry {
            id: map.id(),
            tasks: counters.live_tasks(),
            lost_reports: counters.lost_reports(),
            holder: is_held.then(|| label.holder().load(Relaxed)),
            description,
            label,
        })
    }

    /// The label of the state in which this guard holds a thread, if it follows it. Before Linux 6.9
    /// only a process's first thread can be asked about.
    pub fn state_of(&self, pid: u32, tid: u32) -> Option<String> {
        let Description {
            tasks_id,
            is_process_scope,
            states,
            ..
        } = &self.description;
        let map = MapInfo::from_id((*tasks_id)?).ok()?;
        let task = sys::open_task(if *is_process_scope { pid } else { tid }).ok()?;
        let value = sys::look_up_task(&map, task.as_fd()).ok()?;
        let state = u32::from_ne_bytes(*value.first_chunk()?);
        Some(
            states
                .get(state as usize)
                .cloned()
                .unwrap_or_else(|| state.to_string()),
        )
    }

    /// Returns once the guard's programs are gone from the kernel.
    pub fn detach(id: u32) -> Result<Description, GuardError> {
        let entry = Entry::all()?.into_iter().find(|entry| entry.id == id);
        let description = entry.ok_or(GuardError::NoSuchGuard(id))?.remove()?;
        let asked = Instant::now();
        while MapInfo::from_id(description.counters_id).is_ok() {
            if asked.elapsed() > DETACH_TIMEOUT {
                return Err(GuardError::StillLoaded(id));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(description)
    }

    fn remove(self) -> Result<Description, GuardError> {
        self.label.detach();
        if let Some(directory) = &self.description.pins {
            pins::remove(directory).trying_to(format!("remove {directory:?}"))?;
        }
        Ok(self.description)
    }
}

fn is_refusal(error: &aya::maps::MapError) -> bool {
    matches!(error, aya::maps::MapError::SyscallError(call) if call.call == "bpf_map_get_next_id")
}

/// Removes the guards whose last task ended after their holder had been killed, and returns the others.
pub fn sweep() -> Result<Vec<Entry>, GuardError> {
    let is_finished = |entry: &Entry| {
        entry.holder.is_none()
            && (entry.label.is_detached() || (entry.tasks == 0 && !entry.description.is_open_ended))
    };
    let (finished, live): (Vec<_>, Vec<_>) = Entry::all()?.into_iter().partition(is_finished);
    finished
        .into_iter()
        .try_for_each(|entry| entry.remove().map(drop))?;
    Ok(live
        .into_iter()
        .filter(|entry| !entry.label.is_detached())
        .collect())
}
