//! Public policy files, from the folder `shared/profiles` beside the checkout.

use std::path::{Path, PathBuf};
use std::{env, fs};

use syscomb_policy::seccomp::{RET_ALLOW, RET_ERRNO, evaluate};
use syscomb_policy::{Action, syscalls};
use syscomb_tests::*;

use crate::import;
use crate::libseccomp::{Seeded, as_under_runc, call, ours, theirs};

const DOCKERS_CAPABILITIES: &str = "CAP_AUDIT_WRITE,CAP_CHOWN,CAP_DAC_OVERRIDE,CAP_FOWNER,\
    CAP_FSETID,CAP_KILL,CAP_MKNOD,CAP_NET_BIND_SERVICE,CAP_NET_RAW,CAP_SETFCAP,CAP_SETGID,\
    CAP_SETPCAP,CAP_SETUID,CAP_SYS_CHROOT";

/// Each value that the two profiles compare with, and its neighbours.
#[rustfmt::skip]
const VALUES: [u64; 20] = [
    0, 1, 8, 9, 10, 15, 16, 17, 37, 38, 39, 40, 41, 0x2_0000, 0x2_0008, 0x3d_0f00, 0x1000_0000,
    0x7e02_0000, 0xffff_ffff, u64::MAX,
];

fn folder() -> Option<PathBuf> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let shared = env::var_os("SYSCOMB_TEST_SHARED").map_or(beside, PathBuf::from);
    let folder = Some(shared.join("profiles")).filter(|folder| folder.is_dir());
    if folder.is_none() {
        runs_elsewhere("there is no folder shared/profiles beside the checkout");
    }
    folder
}

/// The policy files below `directory`, each with its format.
fn sources(directory: &Path) -> Vec<(&'static str, PathBuf)> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| match path.extension().and_then(|end| end.to_str()) {
        Some("json" | "yaml") => vec![("oci", path)],
        Some("service") => vec![("systemd", path)],
        Some("policy") => vec![("minijail", path)],
        _ if path.is_dir() => sources(&path),
        _ => Vec::new(),
    });
    found.collect()
}

#[test]
fn every_file_imports_and_passes_check() {
    let Some(folder) = folder() else { return };
    let (scratch, sources) = (Scratch::new(), sources(&folder));
    let policy = scratch.path("policy.json");
    assert!(sources.len() >= 20, "{sources:?}");
    for (format, source) in sources {
        import(format, &source, &policy)
            .run()
            .assert_success()
            .assert_stdout("");
        syscomb().arg("check").arg(&policy).run().assert_success();
    }
}

#[test]
fn imported_policies_run_programs_and_refuse_what_their_source_does() {
    let Some(folder) = folder() else { return };
    let scratch = Scratch::new();
    let policy = scratch.path("policy.json");
    let swapoff = format!("call {}", libc::SYS_swapoff);
    let script = format!(
        "mkdir a thread [ mkdir b ] {swapoff} exec {} mkdir c",
        steps().display()
    );
    let general = |(format, path): &(&str, PathBuf)| {
        *format == "systemd" || path.ends_with("default.json") || path.ends_with("seccomp.json")
    };
    for (format, source) in sources(&folder).into_iter().filter(general) {
        import(format, &source, &policy).run().assert_success();
        for layers in LAYERS {
            let trial = Trial::of(
                enforce(&policy, &["--layers", layers]).arg(steps()),
                &script,
            );
            trial.assert_made("a b c").assert_success();
            trial.assert_stdout_has(&format!("{}: EPERM", libc::SYS_swapoff));
        }
    }

    import("minijail", &folder.join("minijail/cat.policy"), &policy)
        .run()
        .assert_success();

    Trial::of(enforce(&policy, &[]).arg(steps()), "mkdir a")
        .assert_made("")
        .assert_success()
        .assert_stderr_has("denied mkdir");
}

#[test]
fn dockers_and_podmans_verdicts_are_libseccomps() {
    let Some(folder) = folder() else { return };
    let (scratch, mut seeded) = (Scratch::new(), Seeded(3));
    let policy = scratch.path("policy.json");
    let held = [
        "",
        DOCKERS_CAPABILITIES,
        "CAP_SYS_ADMIN,CAP_SYS_PTRACE",
        "CAP_BPF",
        "CAP_PERFMON",
    ];
    for name in ["docker/default.json", "containers-common/seccomp.json"] {
        let profile = [scratch.write("profile.json", fs::read(folder.join(name)).unwrap())];
        for held in held {
            let Some(mut filters) = theirs(&scratch, &profile, held) else {
                return;
            };
            let mut command = import("oci", &profile[0], &policy);
            command.args((!held.is_empty()).then(|| format!("--cap={held}")));
            command.run().assert_success();
            let (ours, theirs) = (
                ours(&policy, Action::Errno),
                as_under_runc(&profile[0], filters.remove(0)),
            );

            for number in (0..1024).chain([0x3fff_ffff]) {
                for _ in 0..if syscalls::name(number).is_some() {
                    1000
                } else {
                    1
                } {
                    let data = call(number, [(); 6].map(|()| argument(&mut seeded)));
                    let expected = match evaluate(&theirs, &data) {
                        // The one difference: a number outside the table always gets ENOSYS.
                        refusal if syscalls::name(number).is_none() => {
                            assert_ne!(refusal, RET_ALLOW);
                            RET_ERRNO | libc::ENOSYS as u32
                        }
                        answer => answer,
                    };
                    assert_eq!(
                        evaluate(&ours, &data),
                        expected,
                        "{name} with {held:?}: {data:x?}"
                    );
                }
            }
        }
    }
}

fn argument(seeded: &mut Seeded) -> u64 {
    let (near, any) = (seeded.pick(&VALUES), seeded.next());
    seeded.pick(&[
        near,
        near,
        near,
        near | 1 << 32,
        near ^ 1 << (any % 64),
        any,
    ])
}
