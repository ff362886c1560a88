//! Learns a server's policy from its recipe, and holds the recipe to a policy.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use syscomb_policy::{Mode, Policy};

use crate::server::poll;
use crate::{Recipe, Site, StartMode, processes, programs};

pub const STRATEGIES: [Mode; 2] = [Mode::Seccomp, Mode::LeastPrivilege];

const POLICY: &str = "policy.json";
const VIOLATIONS: &str = "logs/violations.jsonl";

/// Learning ends after this many runs in a row that added nothing.
const QUIET_RUNS: usize = 8;
const MOST_RUNS: usize = 60;

/// Long enough for work that comes once a minute, such as checkpoints and autovacuum.
const IDLE_SPELL: Duration = Duration::from_secs(65);

const START_MODES: [StartMode; 4] = [
    StartMode {
        daemon: false,
        as_root: false,
    },
    StartMode {
        daemon: true,
        as_root: true,
    },
    StartMode {
        daemon: false,
        as_root: true,
    },
    StartMode {
        daemon: true,
        as_root: false,
    },
];

/// What happens between a start and a shutdown.
#[derive(Clone, Copy)]
enum Exercise {
    /// A second of load, and every operation.
    Full,
    /// The same, with an idle spell.
    WithIdling,
    /// Only signals, which find threads in states that a request would have taken them out of.
    None(StartMode),
}

pub struct Trainer {
    syscomb: PathBuf,
    site: Site,
    /// Those of `learn`.
    flags: Vec<&'static str>,
}

impl Trainer {
    /// `syscomb` must be readable by an ordinary user.
    pub fn new(recipe: &'static Recipe, syscomb: &Path) -> Result<Self> {
        Ok(Self {
            syscomb: syscomb.into(),
            site: Site::new(recipe)?,
            flags: Vec::new(),
        })
    }

    /// Learns from nothing, or on top of `base`, until the policy stops growing. An exact one has the
    /// states of the paper.
    pub fn learn(&mut self, base: Option<Policy>, is_exact: bool) -> Result<Policy> {
        self.flags = vec!["learn", "--append", "-o", POLICY];
        if is_exact {
            let states = self
                .site
                .recipe
                .states
                .iter()
                .flat_map(|&state| ["--state", state]);
            self.flags.extend(states.chain(["--exact"]));
        }
        let name = self.site.recipe.name;
        let version = std::fs::read_to_string(programs::tree().join(format!("{name}.version")))
            .context("the package's version is unknown; use `cargo xtask servers learn`")?;
        let mut policy = self.learn_once(base.as_ref(), Exercise::WithIdling)?;
        for start_mode in START_MODES.into_iter().filter(|_| is_exact) {
            policy = self.learn_once(Some(&policy), Exercise::None(start_mode))?;
        }
        let mut quiet = 0;
        while quiet < QUIET_RUNS {
            ensure!(self.site.runs < MOST_RUNS, "{name}'s policy keeps growing");
            let wider = self.learn_once(Some(&policy), Exercise::Full)?;
            quiet = if wider.states() == policy.states() {
                quiet + 1
            } else {
                0
            };
            policy = wider;
        }
        let wanted = if is_exact {
            self.site.recipe.states.len()
        } else {
            1
        };
        ensure!(
            policy.states().len() > wanted,
            "a point of {name} never fired"
        );
        let key = if is_exact {
            "learned_on"
        } else {
            "x-learned-on"
        };
        edit(&policy, |file| file[key] = version.into())
    }

    fn learn_once(&mut self, base: Option<&Policy>, exercise: Exercise) -> Result<Policy> {
        if let Some(base) = base {
            self.site.write(POLICY, &base.to_json())?;
        }
        self.run(&self.flags.clone(), exercise)?;
        let learned = Policy::from_json(self.site.read(POLICY).as_bytes())?;
        // Without paths and build-ids, it fits wherever the server is installed, and its updates.
        edit(&learned, |file| {
            for state in file["states"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter_map(Value::as_object_mut)
            {
                state.retain(|key, _| {
                    !["files", "ports", "secrets_in", "loads_from"].contains(&key.as_str())
                });
            }
            file.as_object_mut().map(|keys| keys.remove("builds"));
            for state in file["states"].as_array_mut().into_iter().flatten() {
                let probe = state.get_mut("probe").and_then(Value::as_object_mut);
                probe.map(|keys| keys.remove("path"));
            }
        })
    }

    /// One run under `--action kill`. Returns the violation log, which is empty if all went well;
    /// a failure that no violation explains is an error.
    pub fn enforce(&mut self, policy: &Policy, mode: Mode) -> Result<String> {
        self.site
            .write(POLICY, &with_mode(policy, mode)?.to_json())?;
        let arguments = [
            "run", "--policy", POLICY, "--action", "kill", "--log", VIOLATIONS,
        ];
        let outcome = self.run(&arguments, Exercise::Full);
        let log = self.site.path(VIOLATIONS);
        poll("the log is complete", || {
            Ok(!processes::is_open_anywhere(&log))
        })?;
        let violations = self.site.read(VIOLATIONS);
        if violations.is_empty() {
            outcome?;
        }
        Ok(violations)
    }

    fn run(&mut self, arguments: &[&str], exercise: Exercise) -> Result<()> {
        let mut launcher = vec![self.syscomb.as_path()];
        launcher.extend(arguments.iter().chain(&["--"]).map(Path::new));
        if let Exercise::None(start_mode) = exercise {
            return self
                .site
                .launch(&launcher, start_mode)?
                .run_without_clients();
        }
        // Eight runs meet each start mode with each of two ways to shut down.
        let turn = self.site.runs + self.site.runs / START_MODES.len();
        let server = self
            .site
            .start(&launcher, START_MODES[turn % START_MODES.len()])?;
        server.load(1)?;
        if let Exercise::WithIdling = exercise {
            thread::sleep(IDLE_SPELL);
        }
        server.operate()?;
        server.stop()
    }
}

/// A file holds each state's own calls, so it serves both strategies.
pub(crate) fn with_mode(policy: &Policy, mode: Mode) -> Result<Policy> {
    edit(policy, |file| file["mode"] = mode.to_string().into())
}

fn edit(policy: &Policy, change: impl FnOnce(&mut Value)) -> Result<Policy> {
    let mut file = serde_json::from_str(&policy.to_json())?;
    change(&mut file);
    Ok(Policy::from_json(file.to_string().as_bytes())?)
}
