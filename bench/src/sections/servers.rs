//! Real servers under their shipped policies. One instance for each contender lives on the
//! last processor, and they take turns at a burst of load from the other processors.

use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use nix::sys::prctl::set_child_subreaper;
use syscomb_servers::{GO_SERVER, RECIPES, Recipe, Server, Site, StartMode};

use super::launchers::{Kit, Launcher};
use super::record::record;
use crate::processes::{self, children, private_memory, processor_time, set_affinity, succeed};
use crate::results::{Measurement, Unit, added};
use crate::settings::Settings;
use crate::turns::Turns;

const TREE: &str = "SYSCOMB_SERVERS";
/// These get more rounds, and a second native instance.
const CLOSELY_WATCHED: [&str; 2] = ["nginx", "redis"];
/// For a load's last connections to close, and their processes to end.
const SETTLING_TIME: Duration = Duration::from_millis(20);

pub fn measure(settings: &Settings) -> Result<()> {
    let named = |name: &String| match name == GO_SERVER.name {
        true => Ok(GO_SERVER),
        false => Recipe::named(name),
    };
    let recipes = match &settings.servers[..] {
        [] => [RECIPES, &[GO_SERVER]].concat(),
        names => Result::from_iter(names.iter().map(named))?,
    };
    let kit = Kit::new(settings)?;
    let processors = prepare(&kit)?;
    let mut failed = Vec::new();
    for recipe in recipes {
        let attempt = || {
            set_affinity(&processors)?;
            unpack(&kit, recipe)?;
            compare(settings, recipe, &kit, &processors)
        };
        if let Err(error) = attempt() {
            eprintln!("bench: {}: {error:#}", recipe.name);
            failed.push(recipe.name);
        }
    }
    ensure!(
        failed.is_empty(),
        "these servers failed: {}",
        failed.join(", ")
    );
    Ok(())
}

/// Returns the processors, of which the last is for the servers.
pub fn prepare(kit: &Kit) -> Result<Vec<usize>> {
    if env::var_os(TREE).is_none() {
        // SAFETY: this process has one thread.
        unsafe { env::set_var(TREE, kit.path()) };
    }
    set_child_subreaper(true)?;
    let processors = processes::processors()?;
    ensure!(
        processors.len() > 1,
        "the load needs a processor of its own"
    );
    Ok(processors)
}

/// Unless the user has named a tree of servers.
pub fn unpack(kit: &Kit, recipe: &Recipe) -> Result<()> {
    if env::var_os(TREE).is_some_and(|tree| tree == kit.path()) {
        succeed(
            processes::xtask()
                .args(["servers", "unpack"])
                .arg(kit.path())
                .arg(recipe.name),
        )?;
    }
    Ok(())
}

fn compare(
    settings: &Settings,
    recipe: &'static Recipe,
    kit: &Kit,
    processors: &[usize],
) -> Result<()> {
    let (for_load, for_servers) = processors.split_at(processors.len() - 1);

    let is_watched = CLOSELY_WATCHED.contains(&recipe.name);
    let (generations, rounds) = match (recipe.has_bursts(), is_watched) {
        (true, true) => (20, 12),
        (true, false) => (5, 10),
        (false, true) => (3, 4),
        (false, false) => (1, 8),
    };
    let mut field = vec![Launcher::Native, Launcher::Flat, Launcher::Run];
    field.extend(is_watched.then_some(Launcher::NativeAgain));
    field.extend((recipe.name == "redis").then_some(Launcher::Learn));
    field.extend(settings.peers.iter().map(Launcher::Peer));
    field.retain(|&own| own == Launcher::Native || settings.wants(own.name()));

    let mut sites: Vec<Site> = Result::from_iter(field.iter().map(|_| Site::new(recipe)))?;
    let policy = match recipe.name == GO_SERVER.name {
        // Its paths are those of the site that will be held to it.
        true => kit.learn_policy(
            &mut sites[field
                .iter()
                .position(|&it| it == Launcher::Run)
                .unwrap_or(0)],
        )?,
        false => kit.add_policy(recipe.name)?,
    };
    let mut turns = Turns::new(field.iter().map(|launcher| launcher.name()));
    let mut violations = String::new();
    for _ in 0..settings.generations(generations) {
        set_affinity(for_servers)?;
        let mut instances = Vec::new();
        for (launcher, site) in field.iter().zip(&mut sites) {
            let words = launcher.words(kit, &policy, site)?;
            let instance = Instance::start(|| site.start(&words, StartMode::default()));
            instances.push(instance.context(launcher.name().to_owned())?);
        }
        set_affinity(for_load)?;
        turns.take(settings.rounds(rounds), |index| {
            instances[index]
                .take_load(u32::from(!recipe.has_bursts()))
                .context(field[index].name().to_owned())
        })?;
        for (launcher, instance) in field.iter().zip(instances) {
            launcher.check_filters(&instance.server.pids())?;
            instance.stop().context(launcher.name().to_owned())?;
        }
        for (launcher, site) in field.iter().zip(&sites) {
            violations += &launcher.check_reports(site)?;
        }
    }

    let Turns([cpu, throughput, p90, memory]) = turns;
    let name = |figure| format!("{}-{figure}", recipe.name);
    record(
        &name("cpu"),
        Measurement::of_ratios(Unit::Nanoseconds, &cpu),
    )?;
    record(
        &name("throughput"),
        Measurement::of_ratios(Unit::PerSecond, &throughput),
    )?;
    if p90
        .iter()
        .flat_map(|own| &own.values)
        .all(|&latency| latency > 0.0)
    {
        record(
            &name("p90"),
            Measurement::of_ratios(Unit::Nanoseconds, &p90),
        )?;
    }
    if is_watched {
        let mut memory = added(&memory);
        memory.retain(|own| own.contender == Launcher::Run.name());
        record(
            &name("memory"),
            Measurement::of_values(Unit::Bytes, &memory),
        )?;
    }
    ensure!(
        violations.is_empty(),
        "it was measured, but its policy refused calls:\n{violations}"
    );
    Ok(())
}

pub struct Instance<'a> {
    server: Server<'a>,
    /// The launcher and the collector, from which all its processes descend.
    roots: Vec<i32>,
}

impl<'a> Instance<'a> {
    pub fn start(start: impl FnOnce() -> Result<Server<'a>>) -> Result<Self> {
        let own_children = || children(std::process::id().cast_signed());
        let earlier = own_children();
        let server = start()?;
        let mut roots = own_children();
        roots.retain(|pid| !earlier.contains(pid));
        Ok(Self { server, roots })
    }

    /// CPU time per request, throughput, p90 (0 if unknown), and private memory per process.
    pub fn take_load(&self, seconds: u32) -> Result<[f64; 4]> {
        let used = || {
            self.roots
                .iter()
                .map(|&root| processor_time(root))
                .sum::<f64>()
        };
        let before = used();
        let load = self.server.load(seconds)?;
        thread::sleep(SETTLING_TIME);
        let (used, requests) = (used() - before, load.requests as f64);
        ensure!(used > 0.0, "the server used no processor time");

        // A process may end meanwhile.
        let sizes = Vec::from_iter(
            self.server
                .pids()
                .into_iter()
                .flat_map(|pid| private_memory(pid.cast_signed())),
        );
        Ok([
            used / requests,
            requests / load.seconds,
            load.p90.unwrap_or_default().as_secs_f64() * 1e9,
            sizes.iter().sum::<f64>() / sizes.len().max(1) as f64,
        ])
    }

    /// Also waits for the collector, whose reports are then complete.
    pub fn stop(self) -> Result<()> {
        self.server.stop()?;
        processes::wait_until(|| {
            Ok(!processes::collectors()?
                .iter()
                .any(|pid| self.roots.contains(pid)))
        })
    }
}
