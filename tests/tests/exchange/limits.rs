//! Past each limit of an import the refusal names it, within 512 MiB of address space.

use syscomb_tests::*;

const MIB: usize = 1 << 20;

fn import_capped(scratch: &Scratch, format: &str, text: &str) -> Outcome {
    let mut command = native("sh");
    command.args(["-c", "ulimit -v 524288 && exec \"$@\"", "sh"]);
    command.arg(syscomb_path());
    command.args(["import", "--skip-unknown", "--from", format]);
    command.arg(scratch.write("main", text));
    command.arg("-o").arg(scratch.path("policy.json")).run()
}

#[track_caller]
fn assert_refused_in(scratch: &Scratch, format: &str, text: &str, limit: &str) {
    let outcome = import_capped(scratch, format, text);
    outcome.assert_code(125).assert_stderr_has(limit);
    assert!(outcome.stderr.len() < 10_000, "{}", outcome.stderr.len());
    assert!(!scratch.path("policy.json").exists());
}

#[track_caller]
fn assert_refused(format: &str, text: &str, limit: &str) {
    assert_refused_in(&Scratch::new(), format, text, limit);
}

/// `text(most)` imports, and one more is refused.
#[track_caller]
fn assert_limit(format: &str, most: usize, text: impl Fn(usize) -> String) {
    import_capped(&Scratch::new(), format, &text(most)).assert_success();
    assert_refused(format, &text(most + 1), &format!("limit of {most}"));
}

fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

/// `part`, as often as fits into a file.
fn filling(part: &str) -> String {
    part.repeat(15 * MIB / part.len())
}

fn unit(lines: String) -> String {
    format!("[Service]\nSystemCallFilter=read\n{lines}")
}

fn profile(rules: Vec<Value>) -> String {
    json!({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": rules}).to_string()
}

fn resource(name: &str, base: &str) -> String {
    let spec = format!("{{defaultAction: SCMP_ACT_ERRNO, baseProfileName: '{base}'}}");
    format!("---\nkind: SeccompProfile\nmetadata: {{name: {name}}}\nspec: {spec}\n")
}

#[test]
fn bytes_of_all_files_together() {
    let scratch = Scratch::new();
    scratch.write("part", format!("#{}\n", "x".repeat(6 * MIB)));
    let text = "@include ./part\n".repeat(3);
    assert_refused_in(&scratch, "minijail", &text, "limit of 16 MiB");
}

#[test]
fn files_and_their_nesting() {
    let scratch = Scratch::new();
    scratch.write("part", "read: 1");
    let text = "@include ./part\n".repeat(1024);
    assert_refused_in(&scratch, "minijail", &text, "limit of 1024");
    assert_refused("minijail", "@include ./main", "limit of 10 files");
    assert_limit("oci", 14, |bases| {
        let chain = each(bases, |at| {
            resource(&format!("p{at}"), &format!("p{}", at + 1))
        });
        chain + &resource(&format!("p{bases}"), "")
    });
}

#[test]
fn a_line_with_its_continuations() {
    let text = "x \\\n".repeat(MIB / 2);
    for format in ["systemd", "minijail"] {
        assert_refused(format, &text, "line 1 is longer than the limit of 1 MiB");
    }
}

#[test]
fn keys_and_values() {
    for text in [
        format!("{{\"x\": [{}0]}}", filling("{\"a\":0},")),
        format!("x: [{}0]", filling("0,")),
        format!("[{}0]", filling("0,")),
        format!("- [{}0]", filling("[],")),
        filling("- a: 0\n"),
    ] {
        assert_refused("oci", &text, "limit of 250000");
    }
}

#[test]
fn aliases_and_what_they_expand_to() {
    let aliases = format!("a: &a 0\nb: [{}]", "*a,".repeat(10_001));
    assert_refused("oci", &aliases, "limit of 10000");
    let level = |at| format!("l{0}: &l{0} [{1}]\n", at + 1, format!("*l{at},").repeat(9));
    let nested = format!("l0: &l0 x\n{}", each(12, level));
    assert_refused("oci", &nested, "limit of 250000");
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(MIB), "*a,".repeat(1000));
    assert_refused("oci", &long, "limit of 16 MiB");
}

#[test]
fn depth() {
    for (format, start, open) in [
        ("oci", "{\"x\":", "["),
        ("oci", "x: ", "["),
        ("oci", "", "- "),
        ("minijail", "read: arg0 == ", "("),
    ] {
        assert_refused(
            format,
            &(start.to_owned() + &open.repeat(100_000)),
            "limit of 64",
        );
    }
}

#[test]
fn documents() {
    assert_limit("oci", 1024, |count| {
        resource("app", "") + &"---\nkind: Pod\n".repeat(count - 1)
    });
}

#[test]
fn names() {
    assert_limit("systemd", 65_536, |count| {
        unit("SystemCallFilter=@swap\n".repeat(count - 1))
    });
    assert_limit("minijail", 1024, |count| {
        each(count, |at| format!("x{at}: 1\n")) + "read: 1"
    });
    assert_limit("systemd", 1024, |count| {
        unit(each(count, |at| format!("K{at}=\n")))
    });
    assert_limit("oci", 1024, |count| {
        each(count, |at| format!("k{at}: text\n")) + "defaultAction: SCMP_ACT_ERRNO"
    });
}

#[test]
fn the_length_of_a_name() {
    let name = |length| "x".repeat(length);
    assert_limit("minijail", 253, |length| {
        format!("read: 1\n{}: 1", name(length))
    });
    assert_limit("systemd", 253, |length| unit(name(length) + "=1"));
    assert_limit("oci", 253, |length| resource(&name(length), ""));
}

#[test]
fn rules() {
    let calls = Vec::from_iter(every_syscall());
    let allowing =
        |names: Vec<&str>| profile(vec![json!({"action": "SCMP_ACT_ALLOW", "names": names})]);
    assert_limit("oci", 16_384, |count| {
        allowing(calls.iter().copied().cycle().take(count).collect())
    });
    assert_limit("minijail", 16_384, |count| "read: 1\n".repeat(count));
    assert_limit("oci", 2048, |count| allowing(vec!["read"; count]));
}

#[test]
fn conditions_of_a_rule() {
    let expression = |count| each(count - 1, |at| format!("arg0 != {at} && ")) + "arg1 == 1";
    assert_limit("minijail", 24, |count| {
        format!("read: {}", expression(count))
    });
    let copied = format!("{{{}read}}: {}", "read,".repeat(16_000), expression(40_000));
    assert_refused("minijail", &copied, "limit of 24");
}

#[test]
fn what_the_conditions_come_to() {
    let holes = each(12, |at| {
        format!("arg0 & {0} && arg1 & {0}; kill, ", 1 << at)
    });
    assert_refused(
        "minijail",
        &format!("read: {{{holes}allow}}"),
        "limit of 1024 entries",
    );
    let values = each(2000, |at| format!("read: arg0 == {at} && arg1 == {at}\n"));
    assert_refused("minijail", &values, "4096");
    let ranges = |sign, action| {
        each(1000, |at| {
            format!(
                "read: arg0 {sign} {}; {action}\n",
                at + if sign == ">" { 5000 } else { 1 }
            )
        })
    };
    let text = ranges(">", "kill") + &ranges("!=", "allow");
    assert_refused("minijail", &text, "limit of 20000000 comparisons");
}
