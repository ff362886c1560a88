//! Exported profiles under runc.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use syscomb_tests::*;

use crate::{export, learn_steps};

/// Runs `steps` with the words of `script` in a throwaway container, whose `/work` is `work`.
fn in_container(
    runc: &Path,
    profile: &str,
    no_new_privileges: bool,
    script: &str,
) -> (Outcome, Scratch) {
    let (bundle, work) = (Scratch::new(), Scratch::new());
    fs::create_dir(bundle.path("root")).unwrap();
    for link in ["lib", "lib64"] {
        symlink(format!("usr/{link}"), bundle.path("root").join(link)).unwrap();
    }
    fs::copy(steps(), bundle.path("root/steps")).unwrap();
    let bind = |source: &Path, destination, access| json!({"source": source, "destination": destination, "type": "bind", "options": ["rbind", access]});
    let configuration = json!({
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "process": {
            "args": Vec::from_iter(["/steps"].into_iter().chain(script.split(' '))),
            "cwd": "/work",
            "user": {"uid": 0, "gid": 0},
            "capabilities": {"bounding": ["CAP_KILL"]},
            "noNewPrivileges": no_new_privileges,
        },
        "mounts": [
            {"source": "proc", "destination": "/proc", "type": "proc"},
            {"source": "tmpfs", "destination": "/dev", "type": "tmpfs"},
            bind("/usr".as_ref(), "/usr", "ro"),
            bind(work.root(), "/work", "rw"),
        ],
        "linux": {
            "namespaces": [{"type": "mount"}, {"type": "pid"}],
            "seccomp": serde_json::from_str::<Value>(profile).unwrap(),
        },
    });
    bundle.write("config.json", configuration.to_string());
    let mut command = native(runc);
    command.arg("--root").arg(bundle.path("state"));
    command.args(["run", "--bundle"]).arg(bundle.root());
    (command.arg(bundle.root().file_name().unwrap()).run(), work)
}

#[test]
fn an_exported_profile_starts_its_program_and_holds_it() {
    if !is_root() {
        return runs_elsewhere("containers need root");
    }
    let Some(runc) = tool("runc") else { return };
    let (unconfined, _) = in_container(&runc, "null", true, "pid");
    if !unconfined.status.success() {
        return skip(&format!("runc cannot start a container: {unconfined}"));
    }

    let scratch = Scratch::new();
    let script = "mkdir a serve thread [ mkdir b ]";
    let policy = learn_steps(&scratch, script);
    for (startup, no_new_privileges) in [("full", false), ("full", true), ("no-new-privs", true)] {
        for action in ["errno", "kill"] {
            let exported = export("oci", &policy)
                .args(["--startup", startup, "--action", action])
                .run();
            exported
                .assert_stderr_has("flattened 2 states")
                .assert_stderr_has("execve");
            let script = format!("{script} symlink c");
            let (outcome, work) = in_container(&runc, &exported.stdout, no_new_privileges, &script);
            assert!(
                work.path("a").is_dir() && work.path("b").is_dir(),
                "{outcome}"
            );
            assert!(!work.path("c").is_symlink(), "{outcome}");
            match action {
                "errno" => outcome.assert_success().assert_stdout_has("c: EPERM"),
                _ => outcome.assert_code(128 + libc::SIGSYS),
            };
        }
    }

    let bare = export("oci", &policy).args(["--startup", "none"]).run();
    let (outcome, work) = in_container(&runc, &bare.assert_success().stdout, true, script);
    assert!(!work.path("a").exists(), "{outcome}");
}
