//! No output destroys an input or a program.

use std::fs;

use crate::{POLICY, files, run};

#[test]
fn a_slip_of_the_output_destroys_nothing() {
    let scratch = files();
    scratch.executable("app", fs::read("/usr/bin/true").unwrap());
    scratch.executable("job", "#!/bin/sh\ntouch ran\n");
    scratch.write("plain.sh", "touch ran\n");
    run(&scratch, "ln -s app soft; ln plain.sh hard").assert_success();
    for (victim, words) in [
        ("app", "learn -o app -- ./app"),
        ("app", "learn -o soft -- ./app"),
        ("app", "learn -o app -- sh -c ./app"),
        ("job", "learn -o job -- ./job"),
        ("plain.sh", "learn -o plain.sh -- sh plain.sh"),
        ("plain.sh", "learn -o hard -- sh plain.sh"),
        ("plain.sh", "learn -o plain.sh -- sh < plain.sh"),
        ("app", "merge p.json -o app"),
        ("job", "merge p.json -o job"),
        ("p.json", "merge p.json -o /dev/stdout >> p.json"),
        ("p.json", "update --yes p.json log >> p.json"),
        ("log", "update --yes p.json log >> log"),
        ("p.json", "check p.json >> p.json"),
        ("p.json", "show p.json >> p.json"),
        ("p.json", "report p.json >> p.json"),
        ("p.json", "diff nginx p.json >> p.json"),
    ] {
        let before = fs::read(scratch.path(victim)).unwrap();
        run(&scratch, &format!("\"$S\" {words}")).assert_code(125);
        assert!(fs::read(scratch.path(victim)).unwrap() == before, "{words}");
        assert!(!scratch.path("ran").exists(), "{words}");
    }
    assert_eq!(scratch.read("p.json"), POLICY);
}
