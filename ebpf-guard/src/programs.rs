//! Loading the programs with their tables, and attaching them.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use aya::maps::{Array, Map, MapData, RingBuf};
use aya::programs::links::FdLink;
use aya::programs::uprobe::{UProbeAttachPoint, UProbeScope};
use aya::programs::{BtfTracePoint, Iter, KProbe, Lsm, Program, ProgramError, UProbe};
use aya::{Btf, Ebpf, EbpfLoader, Pod};
use syscomb_session::Method;

use crate::attach_plan::AttachPlan;
use crate::error::Attempt;
use crate::flat::FlatTables;
use crate::layout::Settings;
use crate::maps::LABEL;
use crate::objects::ON_SYSCALL;
use crate::pins::Pins;
use crate::{GuardError, Kernel, kprobes, security_hooks, sys};

const ON_FORK: &str = "on_fork";
const RULES: &str = "syscomb_rules";
const TESTS: &str = "syscomb_tests";
const EDGES: &str = "syscomb_edges";
const REPORTS: &str = "syscomb_reports";
const RING_FOR_LEARNING: u32 = 16 << 20;

pub struct Programs {
    object: &'static [u8],
    pub ebpf: Ebpf,
    pub maps: BTreeMap<String, OwnedFd>,
    pub reports: RingBuf<MapData>,
    /// Set before anything is attached, or never.
    pub pins: Option<Pins>,
    pub links: Vec<FdLink>,
    kprobes: Option<OwnedFd>,
}

impl Programs {
    pub fn load(
        object: &'static [u8],
        kernel: &Kernel,
        settings: &Settings,
        flat: &FlatTables,
    ) -> Result<Programs, GuardError> {
        let types = kernel.types()?;
        // `new` parses the kernel's types again. aya neither skips that nor lends its copy, and
        // wants one for each program that it loads.
        let mut loader = EbpfLoader::new();
        if settings.learns_tolerantly != 0 {
            loader.map_max_entries(REPORTS, RING_FOR_LEARNING);
        }
        let mut ebpf = loader
            .btf(Some(types))
            .allow_unsupported_maps()
            .override_global("settings", settings, true)
            .map_max_entries(RULES, flat.rules.len() as u32)
            .map_max_entries(TESTS, flat.tests.len().max(1) as u32)
            .map_max_entries(EDGES, flat.edges.len() as u32)
            .load(object)
            .trying_to("create its maps")?;
        fill(&mut ebpf, RULES, (0..).zip(flat.rules.iter().copied()))?;
        fill(&mut ebpf, TESTS, (0..).zip(flat.tests.iter().copied()))?;
        fill(&mut ebpf, EDGES, (0..).zip(flat.edges.iter().copied()))?;

        let mut maps = BTreeMap::new();
        for (name, map) in ebpf.maps() {
            let (Map::Array(data)
            | Map::CgroupArray(data)
            | Map::HashMap(data)
            | Map::RingBuf(data)
            | Map::Unsupported(data)) = map
            else {
                unreachable!("the programs have no other kind of map");
            };
            let copy = data.fd().as_fd().try_clone_to_owned();
            maps.insert(name.to_owned(), copy.trying_to("keep its maps")?);
        }
        let reports = ebpf.take_map(REPORTS).expect("the programs define it");
        let mut programs = Programs {
            reports: reports.try_into().trying_to("map its ring")?,
            object,
            ebpf,
            maps,
            pins: None,
            links: Vec::new(),
            kprobes: None,
        };
        for name in ["register_tasks", "list_tasks"] {
            let iterator: &mut Iter = programs.named(name);
            iterator
                .load("task", types)
                .trying_to(format!("load {name}"))?;
        }
        programs
            .named::<UProbe>("on_point")
            .load()
            .trying_to("load on_point")?;
        Ok(programs)
    }

    pub fn named<P>(&mut self, name: &str) -> &mut P
    where
        for<'a> &'a mut P: TryFrom<&'a mut Program, Error = ProgramError>,
    {
        let program = self.ebpf.program_mut(name).expect("the object defines it");
        program.try_into().expect("its section gives its kind")
    }

    /// Whatever marks a call comes last, so that none is marked with nothing to stop it.
    pub fn attach(&mut self, kernel: &Kernel, attach_plan: &AttachPlan) -> Result<(), GuardError> {
        let types = kernel.types()?;
        let attach_tracepoint = |programs: &mut Programs, name, event| {
            let link = programs.link_tracepoint(name, event, types)?;
            programs.hold(link)
        };
        attach_tracepoint(self, "on_exit", "sched_process_exit")?;
        attach_tracepoint(self, "on_exec", "sched_process_exec")?;
        attach_tracepoint(self, ON_FORK, "sched_process_fork")?;
        self.attach_kprobes(
            kernel,
            &Vec::from_iter(attach_plan.kprobes.values().cloned()),
        )?;
        if attach_plan.uses_security_hooks {
            for (hook, _) in security_hooks::HOOKS {
                let link = self.link_security_hook("on_security", hook, types)?;
                self.hold(link)?;
            }
        }
        let optional = [
            (attach_plan.watches_signals, "on_signal", "signal_generate"),
            (attach_plan.watches_exit, "on_sys_exit", "sys_exit"),
            (attach_plan.watches_entry, "on_sys_enter", "sys_enter"),
        ];
        let mut wanted = optional.into_iter().filter(|&(is_wanted, ..)| is_wanted);
        wanted.try_for_each(|(_, name, event)| attach_tracepoint(self, name, event))
    }

    /// Not sooner: the verifier refuses to read a frozen table of several entries. aya
    /// has frozen the constants.
    pub fn freeze(&self) -> Result<(), GuardError> {
        let is_open = |name: &str| [LABEL, REPORTS].contains(&name) || name.starts_with(".rodata");
        let mut closed = self.maps.iter().filter(|(name, _)| !is_open(name));
        closed.try_for_each(|(name, map)| {
            sys::freeze(map.as_fd()).trying_to(format!("freeze {name}"))
        })
    }

    pub fn link_tracepoint(
        &mut self,
        name: &str,
        event: &str,
        types: &Btf,
    ) -> Result<FdLink, GuardError> {
        let program: &mut BtfTracePoint = self.named(name);
        let link = (program.load(event, types))
            .and_then(|()| program.attach())
            .and_then(|id| program.take_link(id))
            .trying_to(format!("attach to {event}"))?;
        Ok(link.into())
    }

    pub fn link_security_hook(
        &mut self,
        name: &str,
        hook: &str,
        types: &Btf,
    ) -> Result<FdLink, GuardError> {
        let program: &mut Lsm = self.named(name);
        let link = (program.load(hook, types))
            .and_then(|()| program.attach())
            .and_then(|id| program.take_link(id))
            .and_then(|link| program.unload().map(|()| link))
            .trying_to(format!("attach to the security hook {hook}"))?;
        Ok(link.into())
    }

    fn attach_kprobes(&mut self, kernel: &Kernel, functions: &[String]) -> Result<(), GuardError> {
        if functions.is_empty() {
            return Ok(());
        }
        if kernel.method == Method::KprobeMulti {
            let loaded = self
                .named::<BtfTracePoint>(ON_FORK)
                .info()
                .trying_to("find its types")?;
            let types =
                sys::types_by_id(loaded.btf_id().unwrap_or(0)).trying_to("find its types")?;
            self.kprobes = kprobes::link_all(
                self.object,
                functions,
                kernel.types()?,
                types.as_fd(),
                &self.maps,
            )?;
        }
        match (&self.kprobes, &mut self.pins) {
            (Some(link), Some(pins)) => {
                sys::pin(link.as_fd(), &pins.next_path()).trying_to("pin a link")
            }
            (Some(_), None) => Ok(()),
            (None, _) => {
                self.named::<KProbe>(ON_SYSCALL)
                    .load()
                    .trying_to("load the kprobe")?;
                functions
                    .iter()
                    .try_for_each(|function| self.attach_kprobe(function))
            }
        }
    }

    fn attach_kprobe(&mut self, function: &str) -> Result<(), GuardError> {
        let action = format!("probe {function}");
        let program: &mut KProbe = self.named(ON_SYSCALL);
        let link = program
            .attach(function, 0)
            .and_then(|id| program.take_link(id));
        self.hold(link.trying_to(&action)?.try_into().trying_to(action)?)
    }

    /// A probe for one process would be lost at a fork, and at the exec of a setuid program.
    pub fn attach_uprobe(
        &mut self,
        file: &Path,
        offset: u64,
        cookie: u32,
    ) -> Result<(), GuardError> {
        let action = format!("probe {file:?} at offset {offset:#x}");
        let point = UProbeAttachPoint {
            location: offset.into(),
            cookie: Some(cookie.into()),
        };
        let program: &mut UProbe = self.named("on_point");
        let link = (program.attach(point, file, UProbeScope::AllProcesses))
            .and_then(|id| program.take_link(id));
        self.hold(link.trying_to(&action)?.try_into().trying_to(action)?)
    }

    fn hold(&mut self, link: FdLink) -> Result<(), GuardError> {
        self.links.push(match &mut self.pins {
            Some(pins) => link.pin(pins.next_path()).trying_to("pin a link")?.into(),
            None => link,
        });
        Ok(())
    }

    /// How often the kernel has not run a tracepoint's program, because another run of it
    /// was under way on that processor. No other hook makes up for these.
    pub fn skipped_runs(&self) -> u64 {
        let skipped = |(_, program): (&str, &Program)| {
            let Program::BtfTracePoint(program) = program else {
                return None;
            };
            let descriptor = program.fd().ok()?.as_fd().as_raw_fd();
            let facts = std::fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")).ok()?;
            let (_, rest) = facts.split_once("recursion_misses:")?;
            rest.split_whitespace().next()?.parse::<u64>().ok()
        };
        self.ebpf.programs().filter_map(skipped).sum()
    }

    /// Reading the file runs the program over every task, once.
    pub fn iterate(&mut self, name: &str) -> Result<File, GuardError> {
        let program: &mut Iter = self.named(name);
        let link = program.attach().and_then(|id| program.take_link(id));
        link.trying_to("list the tasks")?
            .into_file()
            .trying_to("list the tasks")
    }
}

pub fn fill<T: Pod>(
    ebpf: &mut Ebpf,
    name: &str,
    mut rows: impl Iterator<Item = (u32, T)>,
) -> Result<(), GuardError> {
    let map = ebpf.map_mut(name).expect("the programs define it");
    let filled = Array::<_, T>::try_from(map)
        .and_then(|mut array| rows.try_for_each(|(index, value)| array.set(index, value, 0)));
    filled.trying_to(format!("fill {name}"))
}
