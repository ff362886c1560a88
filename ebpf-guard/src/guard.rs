//! One loaded guard.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use aya::maps::MapData;
use syscomb_policy::seccomp::Instruction;
use syscomb_policy::{Action, Scope};
use syscomb_session::Purpose;

use crate::attach_plan::AttachPlan;
use crate::audit::{self, Filtering, Pairing};
use crate::error::Attempt;
use crate::flat::FlatTables;
use crate::layout::*;
use crate::maps::{COUNTERS, CountersMap, LABEL, LabelMap, TASKS};
use crate::pins::{Pins, pinning};
use crate::points::{self, Points};
use crate::programs::Programs;
use crate::registry::Description;
use crate::reported::Reported;
use crate::sites::Sites;
use crate::{GuardConfig, GuardError, Kernel, Subject, cgroup, files, objects, sys};

/// Dropping it ends it, unless it is pinned and a collector has called it.
pub struct Guard {
    pub id: u32,
    /// Where this guard gives less than was asked for.
    pub notices: Vec<String>,
    /// For a [`Subject::Cgroup`].
    pub filtering: Filtering,
    pub(crate) cgroup: Option<File>,
    pub(crate) pairing: Pairing,
    pub(crate) programs: Programs,
    pub(crate) counters: CountersMap,
    pub(crate) label: LabelMap,
    pub(crate) points: Points,
    pub(crate) sites: Sites,
    pub(crate) subject: Subject,
    pub(crate) purpose: Purpose,
    pub(crate) states: usize,
    pub(crate) start_state: usize,
    pub(crate) reported: Reported,
    filter: Option<Vec<Instruction>>,
}

/// What a thread needs, just before its exec, to come under a guard.
pub struct Registration {
    iterator: File,
    /// To install while it is still root, which needs no `no_new_privs`.
    pub filter: Option<Vec<Instruction>>,
}

impl Registration {
    pub fn register_this_thread(&self) -> io::Result<()> {
        match read_all(&self.iterator)?.len() {
            0 => Err(io::Error::other("the kernel did not take this thread")),
            _ => Ok(()),
        }
    }
}

impl Guard {
    /// It follows no task until [`Guard::register_running`], or until its [`Registration`] is used.
    pub fn load(kernel: &Kernel, config: &GuardConfig) -> Result<Guard, GuardError> {
        Guard::unpinned_unless(config.plan.enforcing().is_some(), kernel, config)
    }

    /// Loads and attaches all that `config` needs, follows no task, and lets go again.
    pub fn dry_run(kernel: &Kernel, config: &GuardConfig) -> Result<(), GuardError> {
        Guard::unpinned_unless(false, kernel, config).map(drop)
    }

    fn unpinned_unless(
        pin: bool,
        kernel: &Kernel,
        config: &GuardConfig,
    ) -> Result<Guard, GuardError> {
        let attach_plan = AttachPlan::choose(kernel, config)?;
        let cgroup = match &config.subject {
            Subject::Cgroup(path) => Some(cgroup::open(path)?),
            _ => None,
        };
        let mut programs = Programs::load(
            objects::object(config.audits),
            kernel,
            &settings(config, &attach_plan),
            &FlatTables::new(config, &attach_plan),
        )?;
        let mut notices = Vec::from_iter(attach_plan.caveat(kernel, config));
        let id = map_id(&programs, LABEL)?;
        match pinning().err().filter(|_| pin) {
            Some(failure) => notices.push(format!(
                "{failure}, so the ebpf layer ends with the process that holds it, which `syscomb status` names"
            )),
            None if pin => {
                let mut pins = Pins::create(id).trying_to("make a directory for its pins")?;
                sys::pin(programs.maps[LABEL].as_fd(), &pins.next_path()).trying_to("pin its label")?;
                programs.pins = Some(pins);
            }
            None => {}
        }
        let label = LabelMap::map(programs.maps[LABEL].as_fd())?;
        let description = describe(config, &attach_plan, &programs)?;
        label.write_json(&serde_json::to_vec(&description).trying_to("describe itself")?);

        let points = Points::place(config, &mut programs)?;
        programs.attach(kernel, &attach_plan)?;
        // Of two programs on a hook the later runs first, so a call that is denied is still seen.
        let filtering = match config.audits {
            true => audit::attach_hooks(&mut programs, kernel.types()?, cgroup.as_ref())?,
            false => Filtering::default(),
        };
        programs.freeze()?;
        let mut sites = Sites::default();
        sites.note_process(std::process::id());
        if let Subject::Launch { program, .. } = &config.subject {
            sites.note_file(program);
        }
        Ok(Guard {
            id,
            notices,
            filtering,
            cgroup,
            pairing: Pairing::default(),
            counters: CountersMap::map(programs.maps[COUNTERS].as_fd())?,
            programs,
            label,
            points,
            sites,
            subject: config.subject.clone(),
            purpose: config.plan.purpose,
            states: config.policy.states().len(),
            start_state: config.start_state,
            reported: Reported::since(Instant::now(), config.subject.is_launched().into()),
            filter: attach_plan.filter,
        })
    }

    pub fn tasks(&self) -> u64 {
        self.counters.live_tasks()
    }

    /// For a [`Subject::Launch`].
    pub fn registration(&mut self) -> Result<Registration, GuardError> {
        self.notices.extend(self.points.unresolved_notices());
        Ok(Registration {
            iterator: self.programs.iterate("register_tasks")?,
            filter: self.filter.clone(),
        })
    }

    /// For every other subject. Its tasks are under the guard when this returns.
    pub fn register_running(&mut self) -> Result<(), GuardError> {
        self.try_to_register()
            .inspect_err(|_| self.label.detach())?;
        self.notices.extend(self.points.unresolved_notices());
        Ok(())
    }

    fn try_to_register(&mut self) -> Result<(), GuardError> {
        // The points come first, so that no registered thread passes one unseen, and a failure touches none.
        let mappings = Vec::from_iter(
            files::processes_of(&self.subject)
                .into_iter()
                .flat_map(files::mapped_by),
        );
        let loaded = BTreeSet::from_iter(mappings.iter().map(|mapping| mapping.inode));
        for (id, file) in &self.points.placed {
            if !loaded.is_empty()
                && !file
                    .metadata()
                    .is_ok_and(|file| loaded.contains(&file.ino()))
            {
                self.notices.push(format!(
                    "{} has not loaded {file:?}, or has an earlier build of it; until it does, no thread can enter state {:?}",
                    self.subject,
                    self.points.policy.label(*id)
                ));
            }
        }
        self.sites.note_mappings(&mappings);
        let objects = mappings
            .into_iter()
            .map(|mapping| (mapping.name, mapping.handle));
        self.points.search(&mut self.programs, objects)?;

        // A thread that is not registered yet may start another behind the iterator.
        let mut registered = 0;
        while let new @ 1.. = read_all(&self.programs.iterate("register_tasks")?)
            .trying_to("register the tasks")?
            .len()
        {
            registered += new;
        }
        match (registered, self.counters.escaped_tasks()) {
            (_, 1..) => {
                Err(io::Error::from(io::ErrorKind::OutOfMemory)).trying_to("follow every task")
            }
            (0, _) if !self.subject.is_open_ended() => {
                Err(GuardError::NoSubject(self.subject.to_string()))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn followed_processes(&mut self) -> Result<BTreeSet<u32>, GuardError> {
        let listing =
            read_all(&self.programs.iterate("list_tasks")?).trying_to("list its tasks")?;
        let pids = listing.as_chunks().0.iter();
        Ok(pids.map(|&pid| u32::from_ne_bytes(pid)).collect())
    }
}

fn read_all(mut iterator: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        match iterator.read_to_end(&mut bytes) {
            // The kernel pauses after a million tasks without output.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            read => return read.map(|_| bytes),
        }
    }
}

fn map_id(programs: &Programs, name: &str) -> Result<u32, GuardError> {
    let action = "identify a map";
    let map = MapData::from_fd(programs.maps[name].try_clone().trying_to(action)?);
    Ok(map.and_then(|map| map.info()).trying_to(action)?.id())
}

fn settings(config: &GuardConfig, attach_plan: &AttachPlan) -> Settings {
    let (subject, subject_id) = match config.subject {
        Subject::Launch { .. } => (SUBJECT_CALLER, 0),
        Subject::Process(pid) => (SUBJECT_PROCESS, pid),
        Subject::Thread(tid) => (SUBJECT_THREAD, tid),
        Subject::User(uid) => (SUBJECT_USER, uid),
        Subject::Cgroup(_) => (SUBJECT_CGROUP, std::process::id()),
    };
    Settings {
        states: config.policy.states().len() as u32,
        subject,
        subject_id,
        start_state: config.start_state as u32,
        purpose: match config.plan.purpose {
            Purpose::Learn | Purpose::Observe => PURPOSE_LEARN,
            Purpose::Apply(Action::Log) => PURPOSE_LOG,
            Purpose::Apply(Action::Errno) => PURPOSE_ERRNO,
            Purpose::Apply(Action::Kill) => PURPOSE_KILL,
        },
        watches_entry: attach_plan.watches_entry.into(),
        watches_exit: attach_plan.watches_exit.into(),
        has_library: config.plan.layers.has_library().into(),
        starts_at_exec: points::starts_at_exec(config).into(),
        is_process_scope: (config.policy.scope() == Scope::Process).into(),
        learns_tolerantly: config.learns_tolerantly().into(),
    }
}

fn describe(
    config: &GuardConfig,
    attach_plan: &AttachPlan,
    programs: &Programs,
) -> Result<Description, GuardError> {
    /// Six bytes of JSON for each still fit the label.
    const LONGEST: usize = 1024;
    let shorten = |text: String| text.chars().take(LONGEST).collect();
    let labels =
        Vec::from_iter((0..config.policy.states().len()).map(|id| config.policy.label(id)));
    Ok(Description {
        purpose: match config.plan.purpose {
            Purpose::Apply(action) => action.to_string(),
            Purpose::Learn => "learn".to_owned(),
            Purpose::Observe => "audit".to_owned(),
        },
        strength: attach_plan.strength,
        target: shorten(config.subject.to_string()),
        policy: shorten(config.policy_file.display().to_string()),
        is_open_ended: config.subject.is_open_ended(),
        pins: programs.pins.as_ref().map(|pins| pins.path().to_owned()),
        counters_id: map_id(programs, COUNTERS)?,
        tasks_id: Some(map_id(programs, TASKS)?),
        is_process_scope: config.policy.scope() == Scope::Process,
        states: Some(labels)
            .filter(|it| serde_json::to_vec(it).is_ok_and(|json| json.len() <= 2 * LONGEST))
            .unwrap_or_default(),
    })
}
