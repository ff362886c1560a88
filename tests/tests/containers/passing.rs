//! A container without a policy is none of syscomb's business.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use syscomb_tests::*;

use crate::host::Host;

/// Prints its arguments, its input and what it has inherited.
const MOCK: &str = "#!/bin/sh\nprintf '<%s>' \"$@\" | od -c; env; ls /proc/self/fd; grep '^Sig[BI]' /proc/self/status; exit 7\n";

#[test]
fn every_word_and_all_that_is_inherited_reach_the_real_runtime() {
    let Some(mut host) = Host::without_runtime() else {
        return;
    };
    let mock = host.scratch.executable("bin/runc", MOCK);
    symlink(syscomb_path(), host.scratch.path("syscomb-runc")).unwrap();
    host.scratch
        .write("broken/config.json", b"{\"annotations\": \xff");
    let annotations = [
        "",
        "other=1",
        ".action=kill",
        ".policy=app io.kubernetes.cri.container-type=sandbox",
        ".policy.db=app io.kubernetes.cri.container-name=web",
    ];
    let lines: [&[u8]; 9] = [
        b"--root r --future value create --bundle bundle --pid-file p --unheard-of=1 id",
        b"--log-format=json run -bbundle -- id",
        b"create -b missing id",
        b"create -b broken id",
        b"exec -t id sh -c \xff",
        b"kill run  9",
        b"--help",
        b"--version",
        b"create --bundle",
    ];
    for annotations in annotations {
        host.annotate(annotations);
        host.save("steps");
        let files = host.bundle_files();
        for line in lines {
            let [directly, by_link] =
                [mock.clone(), host.scratch.path("syscomb-runc")].map(|program| {
                    let mut command = host.with_folders(native("env"));
                    command
                        .args(["--ignore-signal=CHLD", "--block-signal=USR1"])
                        .arg(program);
                    command.env("PATH", format!("{}:/usr/bin", host.scratch.arg("bin")));
                    command
                        .args(line.split(|&byte| byte == b' ').map(OsStr::from_bytes))
                        .run()
                });
            by_link.assert_code(7).assert_stdout(&directly.stdout);
        }
        assert_eq!(host.bundle_files(), files);
    }
    assert!(!host.scratch.path("logs").exists());
}

#[test]
fn the_link_or_a_variable_chooses_the_real_runtime_and_it_is_never_syscomb() {
    let scratch = Scratch::new();
    for name in ["runc", "crun", "other"] {
        scratch.executable(&format!("bin/{name}"), format!("#!/bin/sh\necho {name}\n"));
    }
    for name in ["runc", "syscomb-runc", "syscomb-crun"] {
        symlink(syscomb_path(), scratch.path(name)).unwrap();
    }
    let path = format!("{}:{}", scratch.arg(""), scratch.arg("bin"));
    for (link, variable, found) in [
        ("runc", "", "runc\n"),
        ("crun", "", "crun\n"),
        ("runc", &*scratch.arg("bin/other"), "other\n"),
    ] {
        let mut command = native(scratch.path(&format!("syscomb-{link}")));
        command
            .env("PATH", &path)
            .env("SYSCOMB_RUNTIME", variable)
            .arg("list")
            .run()
            .assert_stdout(found);
    }
}
