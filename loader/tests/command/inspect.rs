//! Usage, `check`, `show`, `lib` and `doctor`.

use std::io;

use crate::Site;

const TWO_STATES: &str = r#"{"mode": "seccomp", "states": [
    {"id": 0, "name": "startup", "syscalls": ["bind", "clone"], "next": [1]},
    {"id": 1, "name": "serve\u001b", "probe": {"symbol": "serve"}, "syscalls": ["read"], "next": []}]}"#;

#[test]
fn usage_errors_exit_125_and_start_nothing() {
    let site = Site::new();
    for (arguments, reason) in [
        ("frobnicate", "unrecognized subcommand"),
        ("run", "--policy"),
        ("run --policy p.json --action warn", "errno, kill, log"),
        ("run --policy p.json --pid 1", "cannot be used with"),
        ("learn -o o --start-state a", "cannot be used with"),
        ("learn -o o --layers seccomp", "cannot learn"),
        ("learn -o o --duration nan", "number of seconds"),
        ("learn -o o --state serve", "NAME=POINT"),
        ("learn -o o --state startup=main", "same name"),
        ("learn -o o --state a=/bin/sh:nothing", "no such function"),
        ("trace -o no/such", "no/such"),
    ] {
        site.exits(&format!("syscomb {arguments} -- touch ran"), 125, reason);
        assert!(!site.has("ran") && !site.has("o"), "{arguments}");
    }
}

#[test]
fn check_fails_on_errors_but_not_on_warnings() {
    let site = Site::new();
    for (from, to, status, finding) in [
        ("bind", "bind", 0, "p.json: ok"),
        ("bind", "io_uring_setup", 0, "warning: state 0"),
        ("bind", "bnid", 1, "did you mean \"bind\""),
        ("[1]", "[]", 1, "unreachable"),
        (
            "\"symbol\"",
            "\"path\": \"/bin/sh\", \"symbol\"",
            1,
            "no such function",
        ),
    ] {
        site.write("p.json", &TWO_STATES.replace(from, to));
        let report = site.exits("syscomb check p.json", status, "");
        assert!(report.contains(finding), "{report}");
    }
    site.exits("syscomb check missing.json", 125, "missing.json");
}

#[test]
fn show_tells_own_calls_from_inherited_ones() {
    let site = Site::new();
    site.write("p.json", TWO_STATES);
    let shown = site.succeeds("syscomb show p.json");
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    for piece in [
        "state 0 (startup): 7 syscalls allowed",
        "own: bind, clone inherited: read runtime list: rt_sigreturn, prctl",
        r"state 1 (serve\u{1b}): 5 syscalls allowed point: serve next: none own: read inherited: none",
    ] {
        assert!(shown.contains(piece), "{shown}");
    }
    site.write("p.json", &TWO_STATES.replace(r#""bind", "clone""#, ""));
    assert!(
        site.succeeds("syscomb show p.json")
            .contains("pruned into:    startup")
    );
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_disk_is() {
    let site = Site::new();
    let (_, writer) = io::pipe().unwrap();
    let output = site
        .shell("syscomb show p.json")
        .stdout(writer)
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    site.exits("syscomb show p.json > /dev/full", 125, "No space left");
}

#[test]
fn the_library_is_beside_the_real_executable() {
    let site = Site::new();
    site.succeeds("ln -s bin/syscomb link; cmp $(./link lib) bin/libsyscomb.so");
}

#[test]
fn a_library_that_would_not_load_starts_nothing() {
    for (damage, reason) in [
        ("rm bin/*.so", "No such file"),
        ("truncate -s 2000 bin/*.so", "not a whole"),
        ("cp /bin/true bin/libsyscomb.so", "not a whole"),
        ("chmod 700 bin; SYSCOMB_LIBRARY_DIR+='/a b'", "a space"),
    ] {
        let site = Site::new();
        site.exits(
            &format!("{damage}; b*/syscomb run --policy p.json -- touch ran"),
            125,
            reason,
        );
        assert!(!site.has("ran"));
    }
}

#[test]
fn every_command_has_a_man_page_and_is_completed() {
    let site = Site::new();
    let help = site.succeeds("syscomb manuals share; syscomb --help");
    let listing = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listing.map_while(|line| line.split_whitespace().next());
    let commands = Vec::from_iter(commands.filter(|command| *command != "help"));
    assert!(commands.contains(&"learn"), "{help}");
    let completed = site.succeeds(
        ". share/bash-completion/completions/syscomb; COMP_WORDS=(syscomb ''); COMP_CWORD=1
         _syscomb syscomb '' syscomb; printf '%s\\n' ${COMPREPLY[@]}",
    );
    let zsh = site.read("share/zsh/site-functions/_syscomb");
    let fish = site.read("share/fish/vendor_completions.d/syscomb.fish");
    for command in commands {
        let page = site.read(&format!("share/man/man1/syscomb-{command}.1"));
        assert!(page.contains(&format!("syscomb {command}")), "{page}");
        assert!(completed.lines().any(|line| line == command), "{completed}");
        assert!(zsh.contains(&format!("'{command}:")), "{command}");
        assert!(fish.contains(&format!("-a \"{command}\"")), "{command}");
    }
    site.exits("syscomb manuals p.json", 125, "Not a directory");
}

#[test]
fn doctor_names_what_is_missing() {
    let site = Site::new();
    let report = site.succeeds("syscomb doctor");
    assert!(report.contains("seccomp: works"), "{report}");
    assert!(report.contains("\nebpf: "), "{report}");
    let report = site.succeeds("rm bin/*.so; syscomb doctor");
    assert!(
        report.contains("interposer: does not work; missing: library"),
        "{report}"
    );
}
