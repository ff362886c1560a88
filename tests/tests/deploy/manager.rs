//! A real systemd, as pid 1 of new namespaces in the guest.

use std::fs;

use syscomb_tests::*;

use crate::image::{self, BORROWED};

const TOOLS: [&str; 4] = ["systemctl", "journalctl", "start-stop-daemon", "sh"];

const BOOT: &str = r#"
cd "$0"; mount --bind . .; cd "$0"
for place; do mkdir -p ".$place"; mount --rbind "$place" ".$place"; done
mkdir -p proc sys run tmp var/tmp var/log
mount -t proc proc proc
mount -t sysfs -o ro sys sys || mount --bind /sys sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 run run
mount --move . /
exec chroot . /usr/lib/systemd/systemd --unit=systemd-journald.service --log-target=journal
"#;

const JOURNAL: &str = "[Unit]\nDefaultDependencies=no\n\
    Requires=systemd-journald.socket\nAfter=systemd-journald.socket\n\
    [Service]\nType=notify\nExecStart=/usr/lib/systemd/systemd-journald\nStandardOutput=null\n";

pub struct Manager {
    running: Running,
    pub image: Scratch,
    unit: &'static str,
}

impl Manager {
    /// Boots with the distribution's file for `unit`, and the given further files.
    pub fn boot(unit: &'static str, files: &[(&str, &str)]) -> Option<Self> {
        if !in_guest() {
            runs_elsewhere("systemd takes over cgroups, so it runs only in the guest");
            return None;
        }
        let image = image::build(&TOOLS)?;
        let units = |name: &str| format!("etc/systemd/system/{name}");
        let service = format!("{unit}.service");
        let original = (["lib", "usr/lib"].into_iter())
            .map(|place| image::packaged(&format!("{place}/systemd/system/{service}")))
            .find(|path| path.exists());
        image::install(&image, &original.unwrap(), &units(&service));
        let socket = "/usr/lib/systemd/system/systemd-journald.socket";
        image::install(&image, socket.as_ref(), &units("systemd-journald.socket"));
        image.write(&units("systemd-journald.service"), JOURNAL);
        image.write(&units("sysinit.target"), "[Unit]\nDescription=Nothing\n");
        image.write("etc/machine-id", format!("{:032x}\n", 1));
        image.write("etc/os-release", "ID=test\n");
        image.write("etc/systemd/journald.conf", "[Journal]\nReadKMsg=no\n");
        let slow = "[Manager]\nDefaultTimeoutStartSec=200\n";
        image.write("etc/systemd/system.conf", slow);
        // The emulated machine can take longer than a unit allows.
        let patient = "[Service]\nTimeoutStopSec=200\nRestart=no\n";
        image.write(&units(&format!("{service}.d/90-test.conf")), patient);
        for (name, contents) in files {
            image.write(name, contents);
        }

        let cgroup = format!("/sys/fs/cgroup/{unit}");
        fs::create_dir(&cgroup).unwrap();
        let mut command = native("sh");
        command.args(["-ec", r#"echo 0 >"$0/cgroup.procs"; exec "$@""#, &cgroup]);
        command.args("unshare --pid --mount --cgroup --ipc --kill-child sh -ec".split(' '));
        command.arg(BOOT).arg(image.root());
        command.args(BORROWED).args(["/usr/lib/systemd", "/dev"]);
        command.env_clear().envs([
            ("PATH", "/usr/bin:/usr/sbin"),
            ("container", "test"),
            ("SYSTEMD_UNIT_PATH", "/etc/systemd/system"),
            ("SYSTEMD_GENERATOR_PATH", "/none"),
            ("SYSTEMD_ENVIRONMENT_GENERATOR_PATH", "/none"),
        ]);
        let running = command.start();
        let manager = Self {
            running,
            image,
            unit,
        };
        eventually("systemd listens", || {
            assert!(!manager.running.has_exited(), "{}", manager.running);
            manager.inside("run/systemd/journal/stdout").exists()
        });
        manager.sh("systemctl start systemd-journald");
        Some(manager)
    }

    fn pid(&self) -> String {
        let children = format!("/proc/{0}/task/{0}/children", self.running.pid());
        fs::read_to_string(children).unwrap().trim().to_owned()
    }

    /// A path as the services see it.
    pub fn inside(&self, path: &str) -> std::path::PathBuf {
        format!("/proc/{}/root/{path}", self.pid()).into()
    }

    pub fn try_sh(&self, script: &str) -> Outcome {
        let mut command = native("nsenter");
        command.args(["--target", &self.pid(), "--all", "--root", "--wd"]);
        command.args(["/usr/bin/sh", "-ec", script]).run()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let outcome = self.try_sh(script);
        assert!(outcome.status.success(), "{outcome}\n{}", self.journal());
        outcome.stdout
    }

    pub fn journal(&self) -> String {
        self.try_sh("journalctl --sync; journalctl --output cat")
            .stdout
    }

    /// Starts the unit with these drop-ins, of which the second may be empty.
    #[track_caller]
    pub fn start(&self, base: &str, mode: &str) {
        let place = format!("etc/systemd/system/{}.service.d", self.unit);
        self.image.write(&format!("{place}/50-syscomb.conf"), base);
        self.image.write(&format!("{place}/60-mode.conf"), mode);
        self.sh(&format!(
            "systemctl daemon-reload; systemctl start {}",
            self.unit
        ));
    }

    pub fn property(&self, name: &str) -> String {
        let script = format!("systemctl show --value --property {name} {}", self.unit);
        self.sh(&script).trim().to_owned()
    }

    /// The stop must be clean: nothing timed out, and no collector was killed.
    #[track_caller]
    pub fn stop(&self) {
        self.sh(&format!("systemctl stop {}", self.unit));
        assert_eq!(self.property("Result"), "success", "{}", self.journal());
    }
}
