//! Every exec is followed, and fails where it would natively.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use syscomb_tests::*;

use crate::{assert_narrows, built, launched_builds, narrowing, steps_as};

#[test]
fn between_any_two_kinds_of_program() {
    let builds = [&[Build::Glibc], launched_builds()].concat();
    for (first, second) in builds
        .iter()
        .flat_map(|&a| builds.iter().map(move |&b| (a, b)))
    {
        let scratch = Scratch::new();
        let through = |steps: &str| {
            let mut command = narrowing(&scratch);
            command
                .arg(steps_as(first))
                .args(steps.split(' '))
                .arg(steps_as(second));
            command
        };
        assert_narrows(&mut through("clearenv closefrom 3 exec"));
        Trial::of(&mut through("serve exec"), "mkdir a symlink b")
            .assert_made("b")
            .assert_stderr_has("state \"serve\"");
    }
}

#[test]
fn after_a_dropped_uid() {
    if !is_root() {
        return runs_elsewhere("only root can drop its uid");
    }
    for &build in launched_builds() {
        let scratch = Scratch::new();
        let copy = scratch.executable("steps", fs::read(steps_as(build)).unwrap());
        assert_narrows(
            narrowing(&scratch)
                .arg(&copy)
                .args(["nobody", "exec"])
                .arg(&copy),
        );
    }
}

#[test]
fn into_a_root_that_has_nothing_else() {
    if !is_root() {
        return runs_elsewhere("only root can change its root");
    }
    let (scratch, root) = (Scratch::new(), Scratch::new());
    root.executable("static", fs::read(static_steps()).unwrap());
    root.executable("dynamic", fs::read(steps()).unwrap());
    for file in [
        "lib64/ld-linux-x86-64.so.2",
        "lib/x86_64-linux-gnu/libc.so.6",
    ] {
        root.executable(file, fs::read(format!("/{file}")).unwrap());
    }
    for (first, second) in [("static", "dynamic"), ("dynamic", "static")] {
        let script = format!("/{first} exec /{second} mkdir {first}-a serve mkdir {first}-b");
        let outcome = narrowing(&scratch)
            .arg("chroot")
            .arg(root.root())
            .args(script.split(' '))
            .run();
        outcome.assert_success().assert_stderr_has("denied mkdir");
        assert_eq!(
            ["a", "b"].map(|it| root.path(&format!("{first}-{it}")).exists()),
            [true, false]
        );
    }
}

#[test]
fn in_a_mount_namespace_that_hides_the_library_and_proc() {
    if !is_root() {
        return runs_elsewhere("only root can mount");
    }
    let hide = r#"mount -n -t tmpfs none "$0" && mount -n -t tmpfs none /proc && exec "$@""#;
    for program in [steps(), static_steps()] {
        let scratch = Scratch::new();
        let mut command = narrowing(&scratch);
        command
            .args(["unshare", "-m", "sh", "-c", hide])
            .arg(library().parent().unwrap());
        assert_narrows(command.arg(program));
    }
}

/// A copy of this machine's libc, whose versions are renamed, stands for an older one.
#[test]
fn with_a_glibc_too_old_for_the_library() {
    let scratch = Scratch::new();
    let age = |file: &str| {
        let bytes = fs::read(file).unwrap();
        let recent = regex::bytes::Regex::new(r"GLIBC_2\.[234]([0-9])").unwrap();
        recent.replace_all(&bytes, b"GLIBC_2.0$1").into_owned()
    };
    let loader = scratch.executable(
        "old/ld-linux-x86-64.so.2",
        fs::read("/lib64/ld-linux-x86-64.so.2").unwrap(),
    );
    scratch.write("old/libc.so.6", age("/lib/x86_64-linux-gnu/libc.so.6"));
    let program = scratch.executable("steps", fs::read(steps()).unwrap());
    let Some(patchelf) = tool("patchelf") else {
        return;
    };
    native(patchelf)
        .arg("--set-interpreter")
        .args([&loader, &program])
        .run()
        .assert_success();
    for first in [&[][..], &["env"]] {
        assert_narrows(narrowing(&scratch).args(first).arg(&program));
        let mut hooked = syscomb();
        hooked
            .args(["trace", "-o", "/dev/null"])
            .env("SYSCOMB_HOOK", compile_hook("programs/hooks/passing.c"));
        let launched = hooked.args(first).arg(&program).run();
        launched.assert_stderr_has("needs glibc's dynamic loader");
    }
}

#[test]
fn a_point_in_a_library_that_musl_loads() {
    if tool("musl-gcc").is_none() {
        return;
    }
    let plugin = Source::new("programs/plugin.c")
        .build(Build::Musl)
        .shared()
        .compile();
    let policy = Policy::denying_after_probe(
        json!({"path": plugin, "symbol": "plugin_serve"}),
        &["mkdir"],
    );
    let script = format!("dlopen {} mkdir a plugin mkdir b", plugin.display());
    let trial = policy.try_program(
        &["--layers", "interposer,seccomp"],
        &steps_as(Build::Musl),
        &script,
    );
    trial.assert_made("a").assert_success();
}

#[test]
fn what_the_kernel_would_not_execute_is_not_launched() {
    let (scratch, program) = (Scratch::new(), fs::read(static_steps()).unwrap());
    let closed = scratch.executable("closed", &program);
    fs::set_permissions(&closed, Permissions::from_mode(0o644)).unwrap();
    let busy = scratch.executable("busy", &program);
    let _writer = fs::File::options().append(true).open(&busy).unwrap();
    let script = scratch.executable("script", format!("#!{}\n", closed.display()));
    let missing = Source::new("programs/steps.c")
        .flags(&["-Wl,-I/missing/ld-other.so"])
        .compile();
    for (file, error) in [
        (closed, "EACCES"),
        (busy, "ETXTBSY"),
        (script, "EACCES"),
        (missing, "ENOENT"),
    ] {
        for mut launcher in [native("env"), narrowing(&scratch)] {
            Trial::of(launcher.arg(steps()).arg("exec").arg(&file), "symlink ran")
                .assert_made("")
                .assert_stdout(&format!("exec: {error}\n"));
        }
    }
}

#[test]
fn a_policys_list_of_programs_holds_for_static_ones() {
    let scratch = Scratch::new();
    let [allowed, other] = ["allowed", "other"]
        .map(|name| scratch.executable(name, fs::read(static_steps()).unwrap()));
    let state = json!({"id": 0, "syscalls": ["@system-service"], "files": {"execute": [allowed]}});
    let policy = scratch.write(
        "files.json",
        json!({"version": 2, "states": [state]}).to_string(),
    );
    for (program, made) in [(&allowed, "ran"), (&other, "")] {
        let mut command = enforce(&policy, &[]);
        Trial::of(command.arg(steps()).arg("exec").arg(program), "symlink ran").assert_made(made);
    }
}

#[test]
fn the_programs_own_landlock_rules_hold_and_shed_nothing() {
    let restricting = built("programs/own_landlock.c", Build::Glibc);
    for program in [steps(), static_steps()] {
        let scratch = Scratch::new();
        let copy = scratch.executable("steps", fs::read(&program).unwrap());
        let probe = native(&restricting).arg(scratch.root()).arg(&copy).run();
        if probe.status.code() == Some(77) {
            return skip("this kernel has no Landlock");
        }
        assert_narrows(
            narrowing(&scratch)
                .arg(&restricting)
                .arg(scratch.root())
                .arg(&copy),
        );
        let mut outside = narrowing(&scratch);
        Trial::of(
            outside.arg(&restricting).arg(scratch.root()).arg(&program),
            "symlink ran",
        )
        .assert_made("")
        .assert_code(libc::EACCES);
        // The same where the rules come from before the command.
        let command = scratch.executable("syscomb", fs::read(syscomb_path()).unwrap());
        scratch.executable("libsyscomb.so", fs::read(library()).unwrap());
        let mut first = native(&restricting);
        first.env("READABLE", "/");
        first
            .arg(scratch.root())
            .arg(command)
            .args(["trace", "--"])
            .arg(&program);
        Trial::of(&mut first, "symlink ran")
            .assert_made("")
            .assert_code(126);
    }
}

#[test]
fn under_a_run_that_asks_for_nothing() {
    let (scratch, mut outer) = (Scratch::new(), preloaded("env"));
    let inner = narrowing(&scratch);
    assert_narrows(
        outer
            .arg(inner.get_program())
            .args(inner.get_args())
            .arg(static_steps()),
    );
}

#[test]
fn a_static_program_that_cannot_be_read_is_a_loss_in_the_log() {
    if is_root() {
        return runs_elsewhere("root reads every file");
    }
    let scratch = Scratch::new();
    let closed = scratch.executable("closed", fs::read(static_steps()).unwrap());
    fs::set_permissions(&closed, Permissions::from_mode(0o111)).unwrap();
    let policy = Policy::everything_but(&["mkdir"]);
    let script = format!("exec {} mkdir a symlink b", closed.display());
    policy
        .try_steps(&["--log", &scratch.arg("log")], &script)
        .assert_made("b");
    assert_eq!(json_lines(scratch.path("log"))[0]["event"], "loss");
}

/// The exec check then cannot open the program, but the loader can, once the exec has closed a file.
#[test]
fn the_loader_as_a_command_with_one_descriptor_left() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    let mut command = enforce(&policy, &["--layers", "interposer"]);
    command.args([
        "sh",
        "-c",
        r#"ulimit -S -n 4 && exec /lib64/ld-linux-x86-64.so.2 "$0" "$@""#,
    ]);
    Trial::of(command.arg(steps()), "mkdir a")
        .assert_made("")
        .assert_stderr_has("syscomb:");
}
