//! A machine of its own for an engine: namespaces with only loopback, with syscomb where its package
//! puts it, and in which no setting of the kernel's can be changed.

use std::fs;
use std::process::Command;

use syscomb_tests::*;

use crate::host::Host;

const SETUP: &str = r#"
    for folder in etc usr var opt; do
        mkdir -p layers/$folder/upper layers/$folder/work
        mount -t overlay overlay -o lowerdir=/$folder,upperdir=layers/$folder/upper,workdir=layers/$folder/work /$folder
    done
    mount -t tmpfs none /run
    mount -t tmpfs none /var/lib
    mount -o bind,ro /proc/sys /proc/sys
    # crun refuses a machine with both kinds of cgroup.
    umount -q /sys/fs/cgroup/unified || true
    ip link set lo up
    install "$0" /usr/bin/syscomb
    install -D "$1" /usr/lib/syscomb/libsyscomb.so
    ln -sf syscomb /usr/bin/syscomb-runc
    ln -sf syscomb /usr/bin/syscomb-crun
    cp -rn "$2"/etc/containers /etc || true
    ln -sf "$2"/usr/bin/conmon "$2"/usr/bin/containerd* "$2"/usr/bin/crun "$2"/usr/bin/ctr "$2"/usr/bin/podman /usr/bin
    echo "$2"/usr/lib/x86_64-linux-gnu > /etc/ld.so.conf.d/unpacked.conf
    ldconfig -X
    mkdir -p /etc/containerd /etc/containers/containers.conf.d
    echo ready
    while sleep 1; do :; done"#;

/// What this kind of machine needs, which has no systemd, no bridge and a low limit on descriptors.
const PODMAN_SETTINGS: &str = r#"
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
netns = "host"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
"#;

pub struct Node {
    /// Ends all that runs there when it is dropped.
    first: Running,
    pub scratch: Scratch,
}

impl Node {
    pub fn new() -> Option<Node> {
        Host::new()?;
        let (scratch, packages) = (Scratch::new(), source_path("../servers"));
        let mut unshare = native("unshare");
        unshare.args([
            "--mount",
            "--net",
            "--pid",
            "--kill-child",
            "--mount-proc",
            "sh",
            "-ec",
        ]);
        unshare.arg(format!("mkdir layers; mount -t tmpfs none layers; {SETUP}"));
        let first = unshare
            .args([syscomb_path(), library(), packages])
            .current_dir(scratch.root())
            .start();
        first.await_stdout("ready");
        let node = Node { first, scratch };
        node.write("/etc/containers/containers.conf", PODMAN_SETTINGS);
        node.write("/etc/containers/storage.conf", "[storage]\ndriver = \"vfs\"\nrunroot = \"/run/containers/storage\"\ngraphroot = \"/var/lib/containers/storage\"\n");
        node.write(
            "/etc/containers/containers.conf.d/syscomb.conf",
            include_str!("../../../deploy/engines/podman.conf"),
        );
        Some(node)
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut command = native("nsenter");
        for kind in ["mount=mnt", "net=net", "pid=pid_for_children"] {
            command.arg(format!(
                "--{}",
                kind.replace('=', &format!("=/proc/{}/ns/", self.first.pid()))
            ));
        }
        command.env_clear().env("PATH", "/usr/sbin:/usr/bin");
        command
            .args(["sh", "-ec", &format!("cd \"$0\"; {script}")])
            .arg(self.scratch.root());
        command
    }

    /// Its output.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        self.shell(script).run().assert_success().stdout.clone()
    }

    #[track_caller]
    pub fn await_success(&self, script: &str) {
        eventually(script, || self.shell(script).run().status.success());
    }

    pub fn write(&self, path: &str, text: &str) {
        self.scratch.write("draft", text);
        self.run(&format!("install -D -m 644 draft {path}"));
    }

    /// Makes podman's image `localhost/NAME` of the folder `NAME`, and saves it as `NAME.tar`.
    pub fn build_image(&self, name: &str, command: &str) {
        self.run(&format!(
            "tar -C {name} -c . | podman import -q --change 'CMD {command}' --change 'ENV PATH=/bin' - {name}
             podman save -q -o {name}.tar localhost/{name}"
        ));
    }

    /// Debian's nginx with its libraries, and a static shell. As in published images, it logs to its outputs.
    pub fn build_nginx_image(&self) {
        let packages = source_path("../servers");
        self.scratch.write(
            "nginx/etc/passwd",
            "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
        );
        self.scratch
            .write("nginx/etc/group", "root:x:0:\nnogroup:x:65534:\n");
        self.scratch.write("nginx/etc/nginx/nginx.conf", "daemon off; pid /run/nginx.pid; error_log stderr; events {} http {
            access_log /dev/stdout; server { listen 127.0.0.1:8080; root /srv/www; location /etc { root /; } } }");
        self.scratch.write("nginx/srv/www/index.html", "It works\n");
        self.scratch
            .write("nginx/srv/www/other.html", "So does this\n");
        for folder in ["bin", "run", "var/lib/nginx", "var/log/nginx"] {
            fs::create_dir_all(self.scratch.path("nginx").join(folder)).unwrap();
        }
        self.run(&format!(
            "cp {0}/usr/sbin/nginx nginx/bin; cp {0}/bin/busybox nginx/bin/sh
             cp -L --parents $(ldd nginx/bin/nginx | grep -o '/[^ ]*') nginx",
            packages.display()
        ));
        self.build_image("nginx", r#"["nginx"]"#);
    }

    pub fn start_containerd(&self, settings: &str) -> Running {
        self.write(
            "/etc/containerd/config.toml",
            &format!("version = 2\n{settings}"),
        );
        let daemon = self.shell("exec containerd").start();
        self.await_success("ctr version");
        daemon
    }
}
