//! The examples in `hook/examples`.

use std::fs;
use std::os::unix::fs::symlink;

use syscomb_tests::*;

use crate::hooked;

#[test]
fn the_nth_write_fails() {
    let (scratch, hook) = (
        Scratch::new(),
        compile_hook("../hook/examples/fail_write.c"),
    );
    let mut shell = hooked(&hook, "sh");
    shell.args(["-c", "for n in 1 2 3 4; do echo $n; done >out"]);
    shell
        .current_dir(scratch.root())
        .env("FAIL_WRITE", "3")
        .run();
    assert_eq!(scratch.read("out"), "1\n2\n4\n");

    let outcome = hooked(&hook, "true").env("FAIL_WRITE", "x").run();
    outcome.assert_code(125).assert_stderr_has("set FAIL_WRITE");
}

#[test]
fn paths_are_redirected() {
    let scratch = Scratch::new();
    for name in ["from/file", "to/file", "fromage"] {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.write(name, format!("{name}\n"));
    }
    let mut shell = hooked(&example_library("redirect"), "sh");
    shell.env("REDIRECT_FROM", scratch.path("from"));
    shell.env("REDIRECT_TO", scratch.path("to"));
    let script = "cat $1/file $1age; echo new >$1/a; mv $1/a $1/b; ls $1";
    let outcome = shell.args(["-c", script, "sh", &scratch.arg("from")]).run();
    outcome.assert_stdout("to/file\nfromage\nb\nfile\n");
    assert_eq!(scratch.read("to/b"), "new\n");
    assert_eq!(fs::read_dir(scratch.path("from")).unwrap().count(), 1);

    let outcome = hooked(&example_library("redirect"), "true").run();
    outcome.assert_code(125).assert_stderr_has("REDIRECT_FROM");
}

#[test]
fn input_is_rotated() {
    let scratch = Scratch::new();
    let mut shell = hooked(&example_library("rot13"), "sh");
    shell.args(["-c", "dd bs=100 <$1", "sh"]);
    let outcome = shell.arg(scratch.write("in", "Hello, world")).run();
    (outcome.assert_stdout("Uryyb, jbeyq")).assert_stderr_has("0+3 records in");
}

/// Each case is what the program is given, and what it then prints.
#[test]
fn the_broker_serves_its_folder_and_the_kernel_refuses_the_rest() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("www/deep")).unwrap();
    scratch.write("www/page", "public");
    let secret = scratch.write("secret", "secret");
    symlink("../page", scratch.path("www/deep/inside")).unwrap();
    symlink("../secret", scratch.path("www/relative")).unwrap();
    symlink(secret, scratch.path("www/absolute")).unwrap();
    symlink("..", scratch.path("www/up")).unwrap();
    (native("mkfifo").arg(scratch.path("www/fifo")).run()).assert_success();
    let cases = [
        ("@/www/page", "public"),
        ("raw @/www/page", "EPERM"),
        ("raw @/secret", "EPERM"),
        ("@/secret", "EPERM"),
        ("@/www/deep/../page", "public"),
        ("@/www//deep/inside", "public"),
        ("@/www/../secret", "EACCES"),
        ("@/www/deep/../../secret", "EACCES"),
        ("@/www/relative", "EACCES"),
        ("@/www/absolute", "EACCES"),
        ("@/www/up/secret", "EACCES"),
        ("@/www/deep", "EACCES"),
        ("@/www/fifo", "EACCES"),
        ("@/www/missing", "ENOENT"),
        ("write @/www/page", "EACCES"),
        ("@/www/page", "public"),
    ];
    let root = scratch.root().canonicalize().unwrap();
    let policy = Policy::denying_after("serve", &["open", "openat", "openat2"]).save(&scratch);
    let read_under = |layers: &str, cases: &[(&str, &str)]| {
        let mut broker = native(compile("../hook/examples/broker.c"));
        broker.arg(scratch.path("www")).arg(syscomb_path());
        broker
            .args(["run", "--layers", layers, "--policy"])
            .arg(&policy);
        (broker.arg("--hook")).arg(compile_hook("../hook/examples/broker_hook.c"));
        broker.arg("--").arg(compile("programs/hooks/reader.c"));
        let words = cases.iter().flat_map(|(words, _)| words.split(' '));
        broker.args(words.map(|word| word.replace('@', root.to_str().unwrap())));
        let expected = String::from_iter(cases.iter().map(|(_, text)| format!("{text}\n")));
        broker.run().assert_success().assert_stdout(&expected);
    };
    read_under("interposer,seccomp", &cases);
    // So it was the kernel's filter that refused it.
    read_under("interposer", &[("raw @/secret", "secret")]);
}

#[test]
fn the_broker_ends_when_no_request_can_come() {
    let scratch = Scratch::new();
    let mut broker = native(compile("../hook/examples/broker.c"));
    broker.arg(scratch.root());
    let outcome = broker.arg(compile("programs/hooks/hanging_up.c")).run();
    outcome.assert_success();
}
