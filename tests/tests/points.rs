//! Every way of naming a transition point. Each test's policy takes mkdir away there.
#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::{env, fs};

use syscomb_tests::*;

const AROUND_SERVE: &str = "mkdir before serve mkdir after";
const LIBC: &str = "/lib/x86_64-linux-gnu/libc.so.6";

fn at(probe: Value) -> Policy {
    Policy::denying_after_probe(probe, &["mkdir"])
}

#[track_caller]
fn assert_fires(probe: Value, program: &Path, script: &str) {
    at(probe).assert_lets_make("before", program, script);
}

#[test]
fn a_symbol_of_symtab() {
    let script = "mkdir before unexported mkdir after";
    assert_fires(json!({"symbol": "unexported"}), &steps(), script);
    assert_fires(
        json!({"path": steps(), "symbol": "unexported"}),
        &steps(),
        script,
    );
}

#[test]
fn a_symbol_of_dynsym() {
    let stripped = Source::new("programs/steps.c").flags(&["-rdynamic", "-s"]);
    assert_fires(
        json!({"symbol": "serve"}),
        &stripped.compile(),
        AROUND_SERVE,
    );
}

#[test]
fn a_symbol_in_a_program_at_a_fixed_address() {
    let fixed = Source::new("programs/steps.c").flags(&["-no-pie"]);
    assert_fires(json!({"symbol": "serve"}), &fixed.compile(), AROUND_SERVE);
}

#[test]
fn a_symbol_of_a_separate_debug_file() {
    let Some(objcopy) = tool("objcopy") else {
        return;
    };
    let scratch = Scratch::new();
    let (program, debug) = (scratch.path("steps"), scratch.arg("steps.debug"));
    let copy = |options: &[&str], to: &Path| {
        let outcome = native(&objcopy).args(options).arg(steps()).arg(to).run();
        outcome.assert_success();
    };
    copy(&["--only-keep-debug"], debug.as_ref());
    copy(&["--strip-all", "--add-gnu-debuglink", &debug], &program);

    let probe = json!({"path": program, "symbol": "serve"});
    assert_fires(probe.clone(), &program, AROUND_SERVE);
    assert_fires(json!({"symbol": "serve"}), &program, AROUND_SERVE);

    fs::remove_file(debug).unwrap();
    let trial = at(probe).try_program(&[], &program, AROUND_SERVE);
    trial
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("serve");
}

#[test]
fn cxx_names() {
    let Some(_) = tool("g++") else { return };
    let server = compile("programs/server.cc");
    for (symbol, made) in [
        ("web::Server::handle", "first"),
        ("web::Server::handle(int)", "first"),
        ("web::Server::handle(char const*, bool)", "first second"),
        ("_ZN3web6Server6handleEPKcb", "first second"),
    ] {
        at(json!({"symbol": symbol})).assert_lets_make(made, &server, "");
    }
}

#[inline(never)]
fn rust_serve() {
    std::hint::black_box(rust_serve as fn());
}

/// This test binary is itself the Rust program, so the test needs no compiler.
#[test]
fn a_rust_name() {
    if env::var_os("BE_THE_PROGRAM").is_some() {
        fs::create_dir("before").unwrap();
        rust_serve();
        fs::create_dir("after").unwrap_err();
        return;
    }
    let scratch = Scratch::new();
    let policy = at(json!({"symbol": "points::rust_serve"})).save(&scratch);
    let mut command = enforce(&policy, &[]);
    command
        .arg(env::current_exe().unwrap())
        .env("BE_THE_PROGRAM", "1");
    let trial = Trial::of(&mut command, "--exact a_rust_name");
    trial.assert_made("before").assert_success();
}

#[test]
fn a_symbol_and_an_offset() {
    let script = "branch 0 mkdir before branch 1 mkdir after";
    assert_fires(json!({"symbol": "branch", "offset": 4}), &steps(), script);
}

#[test]
fn an_address() {
    let Some(nm) = tool("nm") else { return };
    let symbols = native(nm).arg(steps()).run().stdout;
    let hex = symbols
        .lines()
        .find_map(|line| line.strip_suffix(" T serve"));
    let address = u64::from_str_radix(hex.unwrap(), 16).unwrap();
    let stripped = Source::new("programs/steps.c").flags(&["-s"]).compile();
    assert_fires(
        json!({"path": stripped, "address": address}),
        &stripped,
        AROUND_SERVE,
    );
}

#[test]
fn a_syscall_switches_state_before_it_is_judged() {
    let policy = Policy::denying_after_probe(json!({"syscall": "symlink"}), &["mkdir", "symlink"]);
    let script = "mkdir before symlink point mkdir after";
    for layers in ["interposer", "interposer,seccomp"] {
        let trial = policy.try_steps(&["--layers", layers], script);
        trial.assert_made("before").assert_success();
    }
    let trial = policy.try_steps(&["--layers", "seccomp"], script);
    trial
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("syscall:");
}

#[test]
fn a_symbol_of_a_library() {
    let script = "mkdir before getpgrp mkdir after";
    assert_fires(json!({"symbol": "getpgrp"}), &steps(), script);
    assert_fires(json!({"path": LIBC, "symbol": "getpgrp"}), &steps(), script);
}

#[test]
fn a_symbol_of_a_library_loaded_later() {
    let plugin = Source::new("programs/plugin.c").shared().compile();
    let load = format!("dlopen {}", plugin.display());
    for script in [
        format!("{load} mkdir before plugin mkdir after"),
        format!("{load} dlclose {load} mkdir before plugin mkdir after"),
    ] {
        assert_fires(json!({"symbol": "plugin_serve"}), &steps(), &script);
        assert_fires(
            json!({"path": plugin, "symbol": "plugin_serve"}),
            &steps(),
            &script,
        );
    }
}

#[test]
fn a_symbol_of_a_program_behind_a_wrapper_script() {
    let scratch = Scratch::new();
    let text = format!("#!/bin/sh\nexec '{}' \"$@\"\n", steps().display());
    let wrapper = scratch.executable("wrapper", text);
    assert_fires(json!({"symbol": "serve"}), &wrapper, AROUND_SERVE);
    assert_fires(
        json!({"path": steps(), "symbol": "serve"}),
        &wrapper,
        AROUND_SERVE,
    );
}

fn build(flags: &[&str]) -> PathBuf {
    Source::new("programs/steps.c").flags(flags).compile()
}

/// The same functions at other addresses.
fn other_build() -> PathBuf {
    build(&["-O0"])
}

#[test]
fn a_path_stands_for_its_links_and_copies() {
    let scratch = Scratch::new();
    let link = scratch.path("link");
    std::os::unix::fs::symlink(steps(), &link).unwrap();
    assert_fires(
        json!({"path": link, "symbol": "serve"}),
        &steps(),
        AROUND_SERVE,
    );

    let script = "branch 0 mkdir before branch 1 mkdir after";
    let writable_code = source_path("programs/writable_code.c");
    let with_code_in_data = build(&[
        writable_code.to_str().unwrap(),
        "-Wl,--no-warn-rwx-segments",
    ]);
    for program in [steps(), build(&["-Wl,--build-id=none"]), with_code_in_data] {
        let copy = scratch.executable("copy", fs::read(&program).unwrap());
        let probe = json!({"path": copy, "symbol": "branch", "offset": 4});
        assert_fires(probe, &program, script);
    }
}

#[test]
fn another_build_has_the_point_only_under_the_same_name_but_for_a_version() {
    let probe = json!({"path": steps(), "symbol": "serve"});
    assert_fires(probe.clone(), &other_build(), AROUND_SERVE);

    let scratch = Scratch::new();
    let versioned = scratch.executable("steps-1.1", fs::read(other_build()).unwrap());
    assert_fires(probe.clone(), &versioned, AROUND_SERVE);
    let unrelated = scratch.executable("unrelated", fs::read(other_build()).unwrap());
    at(probe).assert_lets_make("after before", &unrelated, AROUND_SERVE);

    let by_offset = at(json!({"path": steps(), "symbol": "branch", "offset": 4}));
    let trial = by_offset.try_program(&[], &other_build(), AROUND_SERVE);
    trial
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("another build");
}

#[test]
fn a_launcher_may_have_the_name_of_the_program() {
    let scratch = Scratch::new();
    let launcher = scratch.executable("steps", fs::read("/bin/sh").unwrap());
    let start = format!(
        "exec {} branch 0 mkdir before branch 1 mkdir after",
        steps().display()
    );
    let script = scratch.write("start", start).display().to_string();
    for offset in [0, 4] {
        let policy = at(json!({"path": steps(), "symbol": "branch", "offset": offset}));
        let made = if offset == 0 { "" } else { "before" };
        policy.assert_lets_make(made, &launcher, &script);
    }
}

#[test]
fn a_point_that_never_resolved_is_reported() {
    let trial = at(json!({"symbol": "no_such_function"})).try_steps(&[], AROUND_SERVE);
    trial
        .assert_made("after before")
        .assert_stderr_has("no_such_function");
}

#[test]
fn a_point_in_a_file_that_is_never_loaded_is_reported() {
    let plugin = Source::new("programs/plugin.c").shared().compile();
    let policy = at(json!({"path": plugin, "symbol": "plugin_serve"}));
    let trial = policy.try_steps(&[], AROUND_SERVE);
    trial
        .assert_made("after before")
        .assert_stderr_has("plugin_serve")
        .assert_stderr_has("no process has loaded that file");
}

/// Runs the program once, has `install` put `new` in its place, and runs it again.
fn upgrade(probe: impl Fn(&Path) -> Value, install: &str, new: &Path, options: &[&str]) -> Trial {
    let scratch = Scratch::new();
    let program = scratch.executable("program", fs::read(steps()).unwrap());
    let policy = at(probe(&program)).save(&scratch);
    let script = format!(
        r#""$0" && {install} '{}' "$0" && exec "$0" "$@""#,
        new.display()
    );
    let mut command = enforce(&policy, options);
    command.args(["sh", "-c", &script]).arg(program);
    Trial::of(&mut command, AROUND_SERVE)
}

#[test]
fn a_point_is_found_again_after_an_upgrade() {
    let probe = |path: &Path| json!({"path": path, "symbol": "serve"});
    // The second keeps the inode.
    for install in ["cp --remove-destination", "cp"] {
        for (new, layers) in [steps(), other_build()].iter().cycle().zip(LAYERS) {
            let trial = upgrade(probe, install, new, &["--layers", layers]);
            trial.assert_made("before").assert_success();
        }
    }
}

#[test]
fn a_process_whose_point_an_upgrade_took_away_does_not_run() {
    let stripped = build(&["-O0", "-s"]);
    type Probe = fn(&Path) -> Value;
    let cases: [(Probe, _); 3] = [
        (
            |path| json!({"path": path, "symbol": "serve"}),
            "does not define",
        ),
        (|_| json!({"symbol": "serve"}), "does not define"),
        (
            |path| json!({"path": path, "symbol": "branch", "offset": 4}),
            "another build",
        ),
    ];
    for (probe, cause) in cases {
        let trial = upgrade(probe, "cp --remove-destination", &stripped, &[]);
        trial
            .assert_made("")
            .assert_code(125)
            .assert_stderr_has(cause);
        let trial = upgrade(probe, "cp", &stripped, &["--action", "log"]);
        trial.assert_made("after before").assert_stderr_has(cause);
    }
}

#[test]
fn a_point_outlives_the_reloading_of_its_page() {
    let program = compile("programs/remapped_point.c");
    for way in [
        "map",
        "unmap",
        "read",
        "copy",
        "move",
        "entry",
        "interrupted",
    ] {
        assert_fires(json!({"symbol": "serve"}), &program, way);
    }
}

#[test]
fn a_process_whose_point_cannot_be_put_back_is_ended() {
    let program = compile("programs/remapped_point.c");
    for (denied, way, cause) in [
        (&[][..], "other", "other code"),
        (&["mprotect"], "map", "without mprotect"),
    ] {
        let policy = Policy::seccomp([
            State::everything_but("startup", denied).next(&[1]),
            State::everything_but("serve", &["mkdir", "mprotect"]).at("serve"),
        ]);
        for layers in LAYERS {
            let trial = policy.try_program(&["--layers", layers], &program, way);
            trial
                .assert_made("")
                .assert_code(125)
                .assert_stderr_has(cause);
        }
    }
}

#[test]
fn learning_covers_the_putting_back_of_a_point() {
    let (scratch, program) = (Scratch::new(), compile("programs/remapped_point.c"));
    let policy = scratch.path("policy.json");
    let mut learn = syscomb();
    learn.args(["learn", "--state", "serve=serve", "-o"]);
    Trial::of(learn.arg(&policy).arg(&program), "map").assert_success();
    let mut command = enforce(&policy, &["--action", "kill"]);
    let trial = Trial::of(command.arg(&program), "map");
    trial.assert_made("after before").assert_success();
}

fn around_plugin(flags: &[&str]) -> String {
    let plugin = Source::new("programs/plugin.c").shared().flags(flags);
    let plugin = plugin.compile();
    format!(
        "dlopen {} mkdir before plugin mkdir after",
        plugin.display()
    )
}

#[test]
fn a_symbol_of_an_over_aligned_library_loaded_later() {
    for layout in ["-Wl,-z,separate-code", "-Wl,-z,noseparate-code"] {
        let script = around_plugin(&["-Wl,-z,max-page-size=0x200000", layout]);
        assert_fires(json!({"symbol": "plugin_serve"}), &steps(), &script);
    }
}

#[test]
fn a_point_in_a_library_with_text_relocations_ends_the_process() {
    let script = around_plugin(&["-fno-pic", "-mcmodel=large", "-Wl,-z,notext"]);
    let policy = at(json!({"symbol": "plugin_serve"}));
    for layers in LAYERS {
        let trial = policy.try_steps(&["--layers", layers], &script);
        trial
            .assert_made("")
            .assert_code(125)
            .assert_stderr_has("relocate");
    }
}

#[test]
fn a_function_whose_cold_part_jumps_into_its_first_bytes() {
    let program = compile("programs/cold_part.c");
    assert_fires(json!({"symbol": "serve"}), &program, "");
}

#[test]
fn a_point_outlives_the_discarding_of_its_page() {
    let program = compile("programs/discarded_point.c");
    assert_fires(json!({"symbol": "serve"}), &program, "");
}

#[test]
fn a_child_forked_during_dlopen_can_load_a_library() {
    let plugin = Source::new("programs/plugin.c").shared().compile();
    let scratch = Scratch::new();
    let copy = scratch.write("copy.so", fs::read(&plugin).unwrap());
    let libraries = format!("{} {}", plugin.display(), copy.display());
    let program = compile("programs/fork_during_dlopen.c");
    at(json!({"symbol": "plugin_serve"}))
        .try_program(&["--layers", "seccomp"], &program, &libraries)
        .assert_success();
}
