//! One loaded guard.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use aya::maps::MapData;
use syscomb_policy::Action;
use syscomb_policy::seccomp::Instruction;
use syscomb_session::Purpose;

use crate::audit::{self, Filtering, Pairing};
use crate::error::Attempt;
use crate::flat::Flat;
use crate::layout::*;
use crate::maps::{LABEL, Labelled, TALLY, Tally};
use crate::pins::{Pins, pinning};
use crate::points::{self, Points};
use crate::programs::Programs;
use crate::registry::Description;
use crate::sites::Sites;
use crate::tactics::Tactics;
use crate::witness::Told;
use crate::{GuardError, Kernel, Mission, Subject, cgroup, files, objects, sys};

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
    pub(crate) tally: Tally,
    pub(crate) label: Labelled,
    pub(crate) points: Points,
    pub(crate) sites: Sites,
    pub(crate) subject: Subject,
    pub(crate) purpose: Purpose,
    pub(crate) states: usize,
    pub(crate) start_state: usize,
    pub(crate) told: Told,
    filter: Option<Vec<Instruction>>,
}

/// What a thread needs, just before its exec, to come under a guard.
pub struct Enrolment {
    iterator: File,
    /// To install while it is still root, which needs no `no_new_privs`.
    pub filter: Option<Vec<Instruction>>,
}

impl Enrolment {
    pub fn enrol_this_thread(&self) -> io::Result<()> {
        match read_all(&self.iterator)?.len() {
            0 => Err(io::Error::other("the kernel did not take this thread")),
            _ => Ok(()),
        }
    }
}

impl Guard {
    /// It follows no task until [`Guard::adopt`], or until its [`Enrolment`] is used.
    pub fn load(kernel: &Kernel, mission: &Mission) -> Result<Guard, GuardError> {
        Guard::unpinned_unless(mission.plan.enforcing().is_some(), kernel, mission)
    }

    /// Loads and attaches all that `mission` needs, follows no task, and lets go again.
    pub fn rehearse(kernel: &Kernel, mission: &Mission) -> Result<(), GuardError> {
        Guard::unpinned_unless(false, kernel, mission).map(drop)
    }

    fn unpinned_unless(pin: bool, kernel: &Kernel, mission: &Mission) -> Result<Guard, GuardError> {
        let tactics = Tactics::choose(kernel, mission)?;
        let cgroup = match &mission.subject {
            Subject::Cgroup(path) => Some(cgroup::open(path)?),
            _ => None,
        };
        let mut programs = Programs::load(
            objects::object(mission.audits),
            kernel,
            &settings(mission, &tactics),
            &Flat::new(mission, &tactics),
        )?;
        let mut notices = Vec::from_iter(tactics.caveat(kernel, mission));
        let id = map_id(&programs, LABEL)?;
        match pinning().err().filter(|_| pin) {
            Some(obstacle) => notices.push(format!(
                "{obstacle}, so the ebpf layer ends with the process that holds it, which `syscomb status` names"
            )),
            None if pin => {
                let mut pins = Pins::create(id).trying_to("make a directory for its pins")?;
                sys::pin(programs.maps[LABEL].as_fd(), &pins.next_path()).trying_to("pin its label")?;
                programs.pins = Some(pins);
            }
            None => {}
        }
        let label = Labelled::map(programs.maps[LABEL].as_fd())?;
        let description = describe(mission, &tactics, &programs)?;
        label.write_json(&serde_json::to_vec(&description).trying_to("describe itself")?);

        let points = Points::place(mission, &mut programs)?;
        programs.attach(kernel, &tactics)?;
        // Of two programs on a hook the later runs first, so a call that is denied is still seen.
        let filtering = match mission.audits {
            true => audit::attach_hooks(&mut programs, kernel.types()?, cgroup.as_ref())?,
            false => Filtering::default(),
        };
        programs.freeze()?;
        let mut sites = Sites::default();
        sites.note_process(std::process::id());
        if let Subject::Launch { program, .. } = &mission.subject {
            sites.note_file(program);
        }
        Ok(Guard {
            id,
            notices,
            filtering,
            cgroup,
            pairing: Pairing::default(),
            tally: Tally::map(programs.maps[TALLY].as_fd())?,
            programs,
            label,
            points,
            sites,
            subject: mission.subject.clone(),
            purpose: mission.plan.purpose,
            states: mission.policy.states().len(),
            start_state: mission.start_state,
            told: Told::since(Instant::now(), mission.subject.is_launched().into()),
            filter: tactics.filter,
        })
    }

    pub fn tasks(&self) -> u64 {
        self.tally.live_tasks()
    }

    /// For a [`Subject::Launch`].
    pub fn enrolment(&mut self) -> Result<Enrolment, GuardError> {
        self.notices.extend(self.points.words_on_unresolved());
        Ok(Enrolment {
            iterator: self.programs.iterate("adopt")?,
            filter: self.filter.clone(),
        })
    }

    /// For every other subject. Its tasks are under the guard when this returns.
    pub fn adopt(&mut self) -> Result<(), GuardError> {
        self.try_to_adopt().inspect_err(|_| self.label.dismiss())?;
        self.notices.extend(self.points.words_on_unresolved());
        Ok(())
    }

    fn try_to_adopt(&mut self) -> Result<(), GuardError> {
        // The points come first, so that no adopted thread passes one unseen, and a failure touches none.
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

        // A thread that is not adopted yet may start another behind the iterator.
        let mut adopted = 0;
        while let new @ 1.. = read_all(&self.programs.iterate("adopt")?)
            .trying_to("adopt the tasks")?
            .len()
        {
            adopted += new;
        }
        match (adopted, self.tally.escaped_tasks()) {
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
        let listing = read_all(&self.programs.iterate("census")?).trying_to("list its tasks")?;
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
    let map = MapData::from_fd(
        programs.maps[name]
            .try_clone()
            .trying_to("identify a map")?,
    );
    Ok(map
        .and_then(|map| map.info())
        .trying_to("identify a map")?
        .id())
}

fn settings(mission: &Mission, tactics: &Tactics) -> Settings {
    let (subject, subject_id) = match mission.subject {
        Subject::Launch { .. } => (SUBJECT_CALLER, 0),
        Subject::Process(pid) => (SUBJECT_PROCESS, pid),
        Subject::Thread(tid) => (SUBJECT_THREAD, tid),
        Subject::User(uid) => (SUBJECT_USER, uid),
        Subject::Cgroup(_) => (SUBJECT_CGROUP, std::process::id()),
    };
    Settings {
        states: mission.policy.states().len() as u32,
        subject,
        subject_id,
        start_state: mission.start_state as u32,
        purpose: match mission.plan.purpose {
            Purpose::Learn | Purpose::Observe => PURPOSE_LEARN,
            Purpose::Apply(Action::Log) => PURPOSE_LOG,
            Purpose::Apply(Action::Errno) => PURPOSE_ERRNO,
            Purpose::Apply(Action::Kill) => PURPOSE_KILL,
        },
        watches_entry: tactics.watches_entry.into(),
        watches_exit: tactics.watches_exit.into(),
        has_library: mission.plan.ebpf.into(),
        starts_at_exec: points::starts_at_exec(mission).into(),
    }
}

fn describe(
    mission: &Mission,
    tactics: &Tactics,
    programs: &Programs,
) -> Result<Description, GuardError> {
    /// Six bytes of JSON for each still fit the label.
    const LONGEST: usize = 1024;
    let shorten = |text: String| text.chars().take(LONGEST).collect();
    Ok(Description {
        purpose: match mission.plan.purpose {
            Purpose::Apply(action) => action.to_string(),
            Purpose::Learn => "learn".to_owned(),
            Purpose::Observe => "audit".to_owned(),
        },
        strength: tactics.strength,
        target: shorten(mission.subject.to_string()),
        policy: shorten(mission.policy_file.display().to_string()),
        is_open_ended: mission.subject.is_open_ended(),
        pins: programs.pins.as_ref().map(|pins| pins.path().to_owned()),
        tally_id: map_id(programs, TALLY)?,
    })
}
