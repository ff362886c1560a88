//! A host's folders for policies and logs, and bundles as an engine would make them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use syscomb_tests::*;

pub struct Host {
    pub scratch: Scratch,
    /// The container's, which a test may change before it starts one.
    pub config: Value,
}

impl Host {
    /// With an image that has only a static musl `steps`, for a user without capabilities, under
    /// Docker's default profile. Only `/out` can be written to.
    pub fn without_runtime() -> Option<Host> {
        tool("musl-gcc")?;
        let scratch = Scratch::new();
        for folder in [
            "policies",
            "out",
            "bundle/rootfs/proc",
            "bundle/rootfs/dev",
            "bundle/rootfs/out",
        ] {
            fs::create_dir_all(scratch.path(folder)).unwrap();
        }
        fs::set_permissions(scratch.path("out"), Permissions::from_mode(0o777)).unwrap();
        let config = json!({
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs", "readonly": true},
            "process": {
                "args": ["steps"],
                "env": ["PATH=/missing:/bin"],
                "cwd": "/out",
                "user": {"uid": 1000, "gid": 1000},
                "capabilities": {},
                "rlimits": [{"type": "RLIMIT_NOFILE", "hard": 1024, "soft": 512}],
            },
            "mounts": [
                {"type": "proc", "source": "proc", "destination": "/proc"},
                {"type": "tmpfs", "source": "tmpfs", "destination": "/dev", "options": ["mode=755"]},
                {"type": "devpts", "source": "devpts", "destination": "/dev/pts", "options": ["newinstance", "ptmxmode=0666"]},
                {"type": "bind", "source": "../out", "destination": "/out", "options": ["bind"]},
            ],
            "linux": {"namespaces": [{"type": "mount"}, {"type": "pid"}, {"type": "ipc"}], "seccomp": docker_profile()?},
        });
        let host = Host { scratch, config };
        host.install(
            "bin/steps",
            &Source::new("programs/steps.c")
                .build(Build::StaticMusl)
                .compile(),
        );
        Some(host)
    }

    pub fn new() -> Option<Host> {
        if !is_root() || in_guest() {
            runs_elsewhere("containers run in the pass as root");
            return None;
        }
        tool("runc")?;
        Host::without_runtime()
    }

    pub fn install(&self, path: &str, program: &Path) {
        let folder = self.scratch.path("bundle/rootfs").join(path);
        native("install")
            .arg("-D")
            .args([program, &folder])
            .run()
            .assert_success();
    }

    /// With this machine's loader and libc.
    pub fn install_dynamic(&self, path: &str, program: &Path) {
        self.install(path, program);
        for file in [
            "lib64/ld-linux-x86-64.so.2",
            "lib/x86_64-linux-gnu/libc.so.6",
        ] {
            self.install(file, &Path::new("/").join(file));
        }
    }

    /// Saves the policy `app`, which takes `mkdir` away at `serve`.
    pub fn with_policy(self) -> Host {
        self.scratch.write(
            "policies/app.json",
            Policy::denying_after("serve", &["mkdir"]).to_json(),
        );
        self
    }

    /// `pairs` has `key=value` with spaces between. `.key` stands for `syscomb.key`.
    pub fn annotate(&mut self, pairs: &str) {
        let pairs = pairs
            .split_whitespace()
            .map(|pair| pair.split_once('=').unwrap());
        let full = |key: &str| {
            if key.starts_with('.') {
                format!("syscomb{key}")
            } else {
                key.into()
            }
        };
        self.config["annotations"] = Value::from_iter(pairs.map(|(key, value)| (full(key), value)));
    }

    pub fn save(&mut self, command: &str) {
        self.config["process"]["args"] = Value::from_iter(command.split(' '));
        self.scratch
            .write("bundle/config.json", self.config.to_string());
    }

    /// Unique on the machine, as cgroups are named after it.
    pub fn id(&self, number: usize) -> String {
        format!(
            "{}-{number}",
            self.scratch.root().file_name().unwrap().display()
        )
    }

    pub fn with_folders(&self, mut command: Command) -> Command {
        command.env("SYSCOMB_POLICY_DIR", self.scratch.path("policies"));
        command.env("SYSCOMB_LOG_DIR", self.scratch.path("logs"));
        command.current_dir(self.scratch.root());
        command
    }

    /// In `words`, `ID` is the first container's.
    pub fn runtime(&self, words: &str) -> Command {
        let mut command = self.with_folders(syscomb());
        command.args(["runtime", "--root", &self.scratch.arg("state")]);
        command.args(words.replace("ID", &self.id(0)).split(' '));
        command
    }

    #[track_caller]
    pub fn run(&mut self, annotations: &str, command: &str) -> Outcome {
        self.start(annotations, command).finish()
    }

    pub fn start(&mut self, annotations: &str, command: &str) -> Running {
        self.annotate(annotations);
        self.save(command);
        self.runtime("run --bundle bundle ID").start()
    }

    pub fn pid(&self) -> u32 {
        let state: Value =
            serde_json::from_str(&self.runtime("state ID").run().assert_success().stdout).unwrap();
        state["pid"].as_u64().unwrap() as u32
    }

    pub fn stop(&self, running: Running) -> Outcome {
        self.runtime("kill ID KILL").run().assert_success();
        running.finish()
    }

    /// The names in `/out`, which is then emptied.
    pub fn made(&self) -> String {
        let entries = fs::read_dir(self.scratch.path("out"))
            .unwrap()
            .map(|it| it.unwrap().path());
        let mut paths = Vec::from_iter(entries);
        paths.sort();
        paths
            .iter()
            .for_each(|it| fs::remove_dir(it).or_else(|_| fs::remove_file(it)).unwrap());
        Vec::from_iter(
            paths
                .iter()
                .map(|it| it.file_name().unwrap().to_str().unwrap()),
        )
        .join(" ")
    }

    /// The lines of a policy's log that are no notices.
    pub fn log(&self, name: &str) -> Vec<Value> {
        let path = self.scratch.path(&format!("logs/{name}.jsonl"));
        let lines = if path.exists() {
            json_lines(&path)
        } else {
            Vec::new()
        };
        Vec::from_iter(lines.into_iter().filter(|line| line["event"] != "notice"))
    }

    /// The pids of the processes that stay on the host for its containers.
    pub fn monitors(&self) -> Vec<u32> {
        let pids = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|it| it.file_name().to_str()?.parse().ok());
        Vec::from_iter(pids.filter(|pid| {
            let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
            read("comm").starts_with("syscomb-") && read("cmdline").contains(&self.scratch.arg(""))
        }))
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        eventually("the monitors have ended", || self.monitors().is_empty());
        let copies = fs::read_dir("/run/syscomb-containers")
            .into_iter()
            .flatten()
            .flatten();
        let own = self.scratch.root().file_name().unwrap().to_str().unwrap();
        let left = Vec::from_iter(
            copies
                .map(|it| it.file_name())
                .filter(|it| it.to_string_lossy().starts_with(own)),
        );
        assert!(left.is_empty(), "{left:?}");
    }

    /// Each file of the bundle, with its size and the time of its last change.
    pub fn bundle_files(&self) -> Vec<(String, u64, i64)> {
        let listing = native("find").arg(self.scratch.path("bundle")).run();
        Vec::from_iter(listing.stdout.lines().map(|path| {
            let file = fs::symlink_metadata(path).unwrap();
            (path.to_owned(), file.len(), file.ctime_nsec())
        }))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        for container in fs::read_dir(self.scratch.path("state"))
            .into_iter()
            .flatten()
            .flatten()
        {
            self.runtime("delete --force")
                .arg(container.file_name())
                .run();
        }
    }
}
