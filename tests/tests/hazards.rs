//! Runs each program in `hazards/` natively, then on every path into the gate
//! and under every kind of policy. Tests are named `topic::program::build::path::guard`.
#![forbid(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, LazyLock, OnceLock};

use libtest_mimic::{Arguments, Completion, Trial};
use syscomb_tests::*;

/// A program's way of saying that the kernel or the CPU lacks a feature.
const UNAVAILABLE: i32 = 77;

/// The programs count their sites and their stack, and some take over FS. So the
/// compiler unrolls no loop and adds no check, and nothing is bound lazily.
const FLAGS: [&str; 5] = [
    "-O1",
    "-U_FORTIFY_SOURCE",
    "-fno-stack-protector",
    "-fcf-protection=none",
    "-Wl,-z,now",
];

const BUILDS: [(&str, Build); 4] = [
    ("glibc", Build::Glibc),
    ("static", Build::Static),
    ("musl", Build::Musl),
    ("static_musl", Build::StaticMusl),
];

static PLAIN_HOOK: LazyLock<PathBuf> = LazyLock::new(|| compile_hook("programs/hooks/passing.c"));
static PASSING_HOOK: LazyLock<PathBuf> =
    LazyLock::new(|| compile_hook("programs/hooks/spoiling.c"));
static FORWARDING_HOOK: LazyLock<PathBuf> = LazyLock::new(forwarding_hook);

/// How calls reach the gate.
#[derive(Clone, Copy)]
enum Route {
    Slow,
    Detour,
    CallRax,
}

impl Route {
    fn name(self) -> &'static str {
        match self {
            Self::Slow => "slow",
            Self::Detour => "detour",
            Self::CallRax => "call_rax",
        }
    }

    fn select(self, command: &mut Command) {
        command.env("HAZARD_PATH", self.name());
        match self {
            Self::Slow => command.env("SYSCOMB_REWRITE", "off"),
            Self::Detour => command.env("SYSCOMB_PAGE_ZERO", "off"),
            Self::CallRax => command.env("SYSCOMB_PAGE_ZERO", "auto"),
        };
    }

    fn assert_taken(self, stats: Stats) {
        let taken = match self {
            Self::Slow => {
                stats.sites_detoured + stats.sites_call_rax == 0 && stats.slow_path_calls > 0
            }
            Self::Detour => stats.sites_detoured > 0 && stats.sites_call_rax == 0,
            Self::CallRax => stats.sites_call_rax > 0,
        };
        let name = self.name();
        assert!(taken, "not {name}: {stats:?}");
    }
}

/// What is asked of syscomb.
#[derive(Clone, Copy)]
enum Guard {
    /// `LD_PRELOAD` alone, so there is not even a collector.
    Bare,
    NoPolicy,
    /// Denies mkdir with no kernel filter behind it to hide an escape.
    Interposer,
    BothLayers,
    /// Kills for any call that the library spends and the program does not.
    Learned,
    /// The same, with the policy that `learn` writes by default.
    Tolerant,
    /// The same, by the eBPF guard, with a policy that the guard learned without the library.
    InKernel,
    /// Both layers, and this hook.
    Hooked(&'static LazyLock<PathBuf>),
}

const GUARDS: [(&str, Guard); 10] = [
    ("bare", Guard::Bare),
    ("no_policy", Guard::NoPolicy),
    ("interposer", Guard::Interposer),
    ("both_layers", Guard::BothLayers),
    ("learned", Guard::Learned),
    ("tolerant", Guard::Tolerant),
    ("in_kernel", Guard::InKernel),
    ("plain_hook", Guard::Hooked(&PLAIN_HOOK)),
    ("passing_hook", Guard::Hooked(&PASSING_HOOK)),
    ("forwarding_hook", Guard::Hooked(&FORWARDING_HOOK)),
];

/// What the everyday suite runs of each program's matrix, besides its native run.
const SAMPLE: [&str; 8] = [
    "glibc::slow::both_layers",
    "glibc::detour::both_layers",
    "glibc::detour::learned",
    "glibc::detour::tolerant",
    "glibc::detour::passing_hook",
    "static::detour::both_layers",
    "static::detour::tolerant",
    "musl::detour::both_layers",
];

struct Hazard {
    name: String,
    build: Build,
    source: String,
    text: String,
    program: OnceLock<PathBuf>,
    /// Why this machine can't run it, as the native run said.
    unavailable: OnceLock<Option<String>>,
}

impl Hazard {
    fn read(topic: &str, file: &str, (build_name, build): (&str, Build)) -> Option<Self> {
        let stem = file.strip_suffix(".c").or(file.strip_suffix(".cc"))?;
        let source = format!("hazards/{topic}/{file}");
        let text = fs::read_to_string(source_path(&source)).unwrap();
        let needs = |what| text.contains(&format!("\n// needs {what}:"));
        let lacks_glibc = matches!(build, Build::Musl | Build::StaticMusl)
            && (needs("glibc") || file.ends_with(".cc"));
        let lacks_loader = matches!(build, Build::Static | Build::StaticMusl) && needs("a loader");
        (!lacks_glibc && !lacks_loader).then(|| Self {
            name: format!("{topic}::{stem}::{build_name}"),
            build,
            text,
            source,
            program: OnceLock::new(),
            unavailable: OnceLock::new(),
        })
    }

    fn program(&self) -> &Path {
        self.program.get_or_init(|| {
            Source::new(&self.source)
                .build(self.build)
                .flags(&FLAGS)
                .compile()
        })
    }

    fn run_in(&self, scratch: &Scratch, command: &mut Command) -> Outcome {
        if in_guest() {
            command.env("HAZARD_GUEST", "1");
        }
        if self.text.contains("HAZARD_PLUGIN") && matches!(self.build, Build::Glibc | Build::Musl) {
            command.env(
                "HAZARD_PLUGIN",
                Source::new("hazards/plugin.c")
                    .build(self.build)
                    .shared()
                    .compile(),
            );
        }
        command.current_dir(scratch.root()).run()
    }

    fn suits(&self, route: Route, guard: Guard) -> bool {
        let is_launched = self.build != Build::Glibc;
        let is_learnable = !self.text.contains("\n// unlearnable:");
        match guard {
            Guard::Interposer | Guard::BothLayers => true,
            Guard::Bare | Guard::NoPolicy => !is_launched,
            Guard::Hooked(hook) => {
                !is_launched && (!in_guest() || std::ptr::eq(hook, &PASSING_HOOK))
            }
            Guard::Learned => is_learnable && !(is_launched && in_guest()),
            // Version 2 answers it with ENOSYS.
            Guard::Tolerant => is_learnable && !in_guest() && !self.text.contains("SYS_clone3"),
            Guard::InKernel => {
                is_learnable
                    && is_root()
                    && !is_launched
                    && matches!(route, Route::Detour)
                    && !self.text.contains("\n// needs the library:")
            }
        }
    }

    /// Makes `test` a trial that runs once the program has passed natively.
    fn trial(self: &Arc<Self>, name: &str, test: impl FnOnce(&Self) + Send + 'static) -> Trial {
        let hazard = Arc::clone(self);
        Trial::ignorable_test(format!("{}::{name}", self.name), move || {
            if let Some(reason) = hazard.unavailable.get_or_init(|| hazard.run_natively()) {
                return Ok(Completion::ignored_with(reason));
            }
            test(&hazard);
            Ok(Completion::Completed)
        })
    }

    fn run_natively(&self) -> Option<String> {
        let outcome = self.run_in(&Scratch::new(), &mut native(self.program()));
        if outcome.status.code() == Some(UNAVAILABLE) {
            return Some(outcome.stderr.trim().to_owned());
        }
        outcome.assert_success();
        None
    }

    fn run_interposed(&self, route: Route, guard: Guard) {
        let scratch = Scratch::new();
        let mut command = match guard {
            Guard::Bare | Guard::NoPolicy => preloaded(self.program()),
            Guard::Interposer => self.denying_mkdir("interposer", &scratch),
            Guard::BothLayers | Guard::Hooked(_) => {
                self.denying_mkdir("interposer,seccomp", &scratch)
            }
            Guard::Learned => self.held_to_its_own_calls(route, "--exact", "seccomp", &scratch),
            Guard::Tolerant => self.held_to_its_own_calls(route, "--auto", "seccomp", &scratch),
            Guard::InKernel => self.held_to_its_own_calls(route, "--exact", "ebpf", &scratch),
        };
        route.select(&mut command);
        if let Guard::Hooked(hook) = guard {
            command.env("SYSCOMB_HOOK", &**hook);
        }
        let has_stats = !matches!(guard, Guard::Bare);
        if has_stats {
            command.env("SYSCOMB_STATS", scratch.path("stats"));
        }
        self.run_in(&scratch, &mut command).assert_success();
        if has_stats {
            // musl has no unwind tables, and so its sites stay as they are.
            let stats = read_stats(scratch.path("stats"));
            match self.build {
                Build::Musl | Build::StaticMusl => assert!(stats.slow_path_calls > 0, "{stats:?}"),
                _ => route.assert_taken(stats),
            }
        }
        if command.get_envs().any(|(name, _)| name == "HAZARD_DENIED") {
            assert!(!scratch.path("probe").exists(), "a mkdir escaped");
        }
    }

    fn denying_mkdir(&self, layers: &str, scratch: &Scratch) -> Command {
        let policy = if self.text.contains("#include \"narrow.h\"") {
            Policy::seccomp([
                State::everything_but("wide", &["mkdir"]).next(&[1]),
                State::everything_but("narrow", &["mkdir", "rmdir"]).at("narrow"),
            ])
        } else {
            Policy::everything_but(&["mkdir"])
        };
        let options = ["--layers", layers, "--log", &scratch.arg("log")];
        let mut command = enforce(&policy.save(scratch), &options);
        command.arg(self.program()).env("HAZARD_DENIED", "1");
        command
    }

    fn held_to_its_own_calls(
        &self,
        route: Route,
        manner: &str,
        kernel_layer: &str,
        scratch: &Scratch,
    ) -> Command {
        let (policy, layers) = (
            scratch.path("learned.json"),
            format!("interposer,{kernel_layer}"),
        );
        // The guard's probe on the entry point would reach the other trials of this program.
        let copy = scratch.root().join(self.program().file_name().unwrap());
        native("cp")
            .arg(self.program())
            .arg(&copy)
            .run()
            .assert_success();
        let mut learn = syscomb();
        learn
            .args(["learn", manner, "--layers", &layers, "-o"])
            .arg(&policy);
        route.select(learn.arg("--").arg(&copy));
        self.run_in(&Scratch::new(), &mut learn).assert_success();
        fs::remove_file(copy).unwrap();

        let options = ["--layers", &layers, "--action", "kill"];
        let mut command = enforce(&policy, &options);
        command.arg(self.program());
        command
    }
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn discover() -> Vec<Arc<Hazard>> {
    let root = source_path("hazards");
    let mut hazards = Vec::new();
    for topic in names_in(&root) {
        if root.join(&topic).is_dir() {
            let files = names_in(&root.join(&topic));
            hazards.extend(
                files
                    .iter()
                    .flat_map(|file| BUILDS.map(|build| Hazard::read(&topic, file, build)))
                    .flatten(),
            );
        }
    }
    assert!(!hazards.is_empty(), "no programs in {root:?}");
    hazards.into_iter().map(Arc::new).collect()
}

fn main() -> ExitCode {
    // Only the guest grants page zero, and it is too slow to repeat the others.
    let routes: &[Route] = if in_guest() {
        &[Route::CallRax]
    } else {
        &[Route::Slow, Route::Detour]
    };
    let mut trials = Vec::new();
    for hazard in discover() {
        let mut cases = Vec::new();
        for &route in routes {
            for (guard_name, guard) in GUARDS.into_iter().filter(|it| hazard.suits(route, it.1)) {
                let name = format!("{}::{guard_name}", route.name());
                let is_sampled = SAMPLE
                    .iter()
                    .any(|it| format!("{}::{name}", hazard.name).ends_with(&format!("::{it}")));
                // The guest is too slow for every build.
                if is_sampled
                    || whole_matrix() && !in_guest()
                    || in_guest() && matches!(hazard.build, Build::Glibc | Build::Static)
                {
                    cases.push(
                        hazard.trial(&name, move |hazard| hazard.run_interposed(route, guard)),
                    );
                }
            }
        }
        if !cases.is_empty() {
            trials.push(hazard.trial("native", |_| ()));
        }
        trials.extend(cases);
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
