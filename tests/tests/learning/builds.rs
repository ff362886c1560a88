//! One service, however it is linked, ends up with the same abilities.

use std::path::PathBuf;

use syscomb_tests::*;

use crate::site::{Site, load};

fn learn_and_enforce(program: PathBuf) {
    let site = Site::of(program, "@PORT@");
    for name in ["secret", "www/index", "www/more/page"] {
        site.write(name, &format!("{name}\n"));
    }
    let ask = |request: &str| site.ask(format!("{request}\n"), ".\n");
    let takeover = || ["read secret", "write written", "run /bin/mkdir made"].map(ask);
    site.learn(|| assert_eq!(ask("read www/index"), "www/index\ndone.\n"));
    site.assert_holds("read-files~ signal-others", |_| {
        assert_eq!(ask("read www/more/page"), "www/more/page\ndone.\n");
        assert_eq!(ask("read www/missing"), "refused.\n");
        load(|_| assert!(ask("read www/index").ends_with("done.\n")));
    });
    let effects = || ["written", "made"].map(|name| site.scratch.path(name).exists());
    site.run("errno", |_| assert_eq!(takeover(), ["refused.\n"; 3]));
    assert_eq!(effects(), [false; 2]);
    site.serve(&mut native("env"), |_| {
        assert_eq!(takeover()[0], "secret\ndone.\n")
    });
    assert_eq!(effects(), [true; 2]);
}

fn in_c(build: Build) {
    if tool("musl-gcc").is_some() {
        learn_and_enforce(
            Source::new("programs/site.c")
                .build(build)
                .flags(&["-s"])
                .compile(),
        );
    }
}

fn in_go(is_behind_script: bool) {
    let Some(go) = tool("go") else { return };
    let scratch = Scratch::new();
    compile_go(&go, "runtimes/go-site", false, &scratch.path("site"));
    let script = "#!/bin/sh\nexec \"$(dirname \"$0\")/site\" \"$@\"\n";
    learn_and_enforce(match is_behind_script {
        true => scratch.executable("start", script),
        false => scratch.path("site"),
    });
}

#[test]
fn dynamic_glibc() {
    in_c(Build::Glibc);
}

#[test]
fn static_glibc() {
    in_c(Build::Static);
}

#[test]
fn static_pie() {
    in_c(Build::StaticPie);
}

#[test]
fn dynamic_musl() {
    in_c(Build::Musl);
}

#[test]
fn static_musl() {
    in_c(Build::StaticMusl);
}

#[test]
fn static_go() {
    in_go(false);
}

#[test]
fn go_behind_a_shell_script() {
    in_go(true);
}
