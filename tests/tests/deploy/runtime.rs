//! runc, set up as `docker run --read-only` sets it up.

use std::process::Command;

use syscomb_tests::*;

use crate::image::{self, BORROWED};

pub struct Container {
    pub image: Scratch,
    bundle: Scratch,
    pub uid: u32,
    /// The mount options of `/dev/shm`, and whether there is a `/tmp`.
    pub shm: &'static str,
    pub has_tmp: bool,
}

impl Container {
    pub fn new() -> Option<Self> {
        if !is_root() || in_guest() {
            runs_elsewhere("containers run in the pass as root");
            return None;
        }
        tool("runc")?;
        let image = image::build(&["sh", "mkdir", "sleep"])?;
        image::install(&image, &steps(), "usr/bin/steps");
        let container = Self {
            image,
            bundle: Scratch::new(),
            uid: 0,
            shm: "size=64m",
            has_tmp: false,
        };
        let trial = container.start(&["steps"]).finish();
        if !trial.status.success() {
            skip(&format!("runc cannot start a container: {trial}"));
            return None;
        }
        Some(container)
    }

    fn runc(&self, words: &[&str]) -> Command {
        let mut command = native(tool("runc").unwrap());
        command.arg("--root").arg(self.bundle.path("state"));
        command.current_dir(self.bundle.root()).args(words);
        command.arg(self.bundle.root().file_name().unwrap());
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        let mount = |kind, source: &str, destination: &str, options: &[&str]| json!({"type": kind, "source": source, "destination": destination, "options": options});
        let volume = self.image.arg("var/lib/redis");
        let mut mounts = vec![
            mount("proc", "proc", "/proc", &[]),
            mount("tmpfs", "tmpfs", "/dev", &["mode=755"]),
            mount(
                "tmpfs",
                "shm",
                "/dev/shm",
                &["noexec", "mode=1777", self.shm],
            ),
            mount("bind", &volume, "/var/lib/redis", &["bind"]),
        ];
        mounts.extend(BORROWED.map(|place| mount("bind", place, place, &["bind", "ro"])));
        mounts.extend(
            self.has_tmp
                .then(|| mount("tmpfs", "tmpfs", "/tmp", &["noexec", "mode=1777"])),
        );
        let held = if self.uid == 0 {
            docker_capabilities()
        } else {
            Vec::new()
        };
        let configuration = json!({
            "ociVersion": "1.0.2",
            "root": {"path": self.image.root(), "readonly": true},
            "process": {
                "args": arguments,
                "env": ["PATH=/usr/bin"],
                "cwd": "/var/lib/redis",
                "user": {"uid": self.uid, "gid": self.uid},
                "capabilities": {"bounding": docker_capabilities(), "permitted": held, "effective": held},
            },
            "mounts": mounts,
            "linux": {
                "namespaces": (["mount", "pid", "ipc", "network"].map(|kind| json!({"type": kind}))),
                "seccomp": docker_profile(),
            },
        });
        self.bundle.write("config.json", configuration.to_string());
        self.runc(&["run"]).start()
    }

    pub fn exec(&self, line: &str) -> Outcome {
        self.runc(&["exec"]).args(line.split(' ')).run()
    }

    /// As `docker stop` does.
    pub fn stop(&self, running: Running) -> Outcome {
        self.runc(&["kill"]).arg("TERM").run().assert_success();
        running.finish()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.runc(&["delete", "--force"]).run();
    }
}
