//! Each way to be wrong is refused, with its place and its cause.

use serde_json::json;
use syscomb_policy::{Entry, MAX_BYTES, MAX_STATES, Mode, Policy, PolicyError, State};

use crate::support::{VERSION_1, ioctls};

fn error(text: &str) -> PolicyError {
    Policy::from_json(text.as_bytes()).expect_err(text)
}

/// Each case replaces some text of the fixture, and gives part of the message.
fn assert_refused(cases: &[(&str, &str, &str)]) {
    for (good, bad, part) in cases {
        let message = error(&VERSION_1.replacen(good, bad, 1)).to_string();
        assert!(message.contains(part), "{bad}: {message}");
        assert!(!message.contains(char::is_control), "{message:?}");
    }
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    assert_eq!(error("\u{feff} \r\n"), PolicyError::Empty);
    for length in 1..VERSION_1.trim_end().len() {
        let error = error(&VERSION_1[..length]);
        assert!(
            matches!(error, PolicyError::Truncated { .. }),
            "{length}: {error}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn faults_of_syntax_and_shape_have_a_line() {
    assert_refused(&[
        ("\"bind\",", "\"bind\"", "line 16, column 9: not valid JSON: state 0: expected `,` or `]`"),
        ("[2, 3]", "[2, 3,]", "line 31, column 21: not valid JSON: state 1: trailing comma"),
        ("\"next\": [2", "\"nxt\": [2", "line 31, column 11: state 1: unknown field `nxt`"),
        ("\"next\": [2", "\"\\u001b\": [2", "unknown field `\\u{1b}`"),
        ("\"id\": 2,", "\"id\": 2, \"id\": 2,", "state 2: duplicate field `id`"),
        ("\"version\": 1,", "\"mode\": \"seccomp\",", "duplicate field `mode`"),
        ("\"syscalls\": [],", "", "state 3: missing field `syscalls`"),
        ("\"states\"", "\"sates\"", "missing field `states`"),
        ("\"mode\"", "\"Mdoe\"", "unknown field `Mdoe`, expected `mode`"),
        ("\"seccomp\"", "\"strict\"", "unknown mode \"strict\"; the choices are: seccomp, least-privilege"),
        ("\"bind\"", "49", "state 0: invalid type: integer `49`, expected a syscall's name"),
        ("\"0x4a10\"", "\"4a10\"", "state 3: invalid value: string \"4a10\""),
        ("\"id\": 2", "\"id\": \"2\"", "string \"2\", expected a whole number"),
        ("\"version\": 1", "\"version\": 1.0", "`1.0`, expected a whole number"),
        ("\"offset\"", "\"ofset\"", "unknown field `ofset`"),
        ("\"args\"", "\"arg\"", "unknown field `arg`"),
        ("\"mask\"", "\"msk\"", "unknown field `msk`"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_comment_is_called_one() {
    assert_refused(&[
        ("{", "# mine\n{", "line 1, column 1: JSON has no comments"),
        ("{", "{ /* mine */", "line 1, column 3: JSON has no comments"),
        ("\"bind\",", "\"bind\", // for the port", "JSON has no comments"),
        ("\"bind\",", "\"bind\" // for the port", "JSON has no comments"),
    ]);
    let at_the_end = error(&format!("{VERSION_1}// mine"));
    assert!(matches!(at_the_end, PolicyError::Comment { .. }));
}

#[test]
fn a_symbol_in_another_encoding_is_refused() {
    let text = b"{\"states\": [{\"id\": 0, \"syscalls\": []},
        {\"id\": 1, \"syscalls\": [], \"probe\": {\"symbol\": \"caf\xe9\"}}]}";
    assert_eq!(Policy::from_json(text), Err(PolicyError::NotUnicode(2)));
}

#[test]
fn a_later_version_is_named_whatever_else_it_holds() {
    let later = VERSION_1.replace("\"version\": 1", "\"version\": 3");
    assert_eq!(error(&later), PolicyError::UnknownVersion(3));
    assert_eq!(
        error(&later.replace("\"next\"", "\"edges\"")),
        PolicyError::UnknownVersion(3)
    );
}

#[test]
#[rustfmt::skip]
fn faults_of_the_graph_name_the_state() {
    let address = r#""path": "/usr/sbin/server", "address": "0x4a10""#;
    assert_refused(&[
        ("\"id\": 2", "\"id\": 1", "two states have the id 1"),
        ("\"id\": 2", "\"id\": 7", "found id 7 where 2 belongs"),
        ("\"serve\"", "\"listen\"", "state 2 (\"listen\"): state 1 has the same name"),
        ("\"serve\"", "\"3\"", "the name is the id of state 3"),
        ("\"serve\"", "\"\"", "the name is empty"),
        ("[2, 3]", "[2, 5]", "state 1 (\"listen\"): \"next\" names state 5, but the last state is 4"),
        ("\"id\": 0,", r#""id": 0, "probe": {"symbol": "main"},"#, "the start state cannot have a probe"),
        (r#""probe": {"syscall": "accept4"},"#, "", "state 2 (\"serve\"): no \"probe\""),
        (address, r#""syscall": "ACCEPT4""#, "state 3: state 2 (\"serve\") has the same point"),
        (address, r#""symbol": "server::run", "offset": 16"#, "state 1 (\"listen\") has the same point"),
        (address, r#""address": 16"#, "state 3: bad probe: an address needs the path"),
        (address, r#""path": "/a", "offset": 16"#, "an offset goes with a symbol only"),
        (address, r#""path": "/a", "symbol": "f", "address": 16"#, "exactly one of"),
        (address, r#""path": "/a", "syscall": "read""#, "a syscall point takes no path"),
        (address, r#""path": "server", "symbol": "f""#, "the path \"server\" has no \"/\""),
        (address, r#""symbol": "a\u0000b""#, "NUL"),
        (address, r#""symbol": "f", "offset": -1"#, "\"-1\" is not a number from 0"),
    ]);
}

#[test]
#[rustfmt::skip]
fn faults_of_an_entry_name_the_state_and_the_entry() {
    assert_refused(&[
        ("\"write\"", "\"wirte\"", r#"state 2 ("serve"), entry 4 ("wirte"): unknown syscall "wirte"; did you mean "write"?"#),
        ("\"write\"", "\"pread\"", "did you mean"),
        ("\"write\"", "\"\\u001b[2J\"", "unknown syscall \"\\u{1b}[2J\""),
        ("@exec", "@network", "unknown group \"@network\"; the choices are: @exec"),
        ("\"io_uring_setup\"", "\"@exec\"", "a group takes no"),
        ("\"io_uring_setup\"", "\"exit\"", "entry 2 (\"exit\"): this call is always allowed"),
        ("ENOSYS", "ENOSIS", "unknown errno \"ENOSIS\"; did you mean \"ENOSYS\"?"),
        ("\"ENOSYS\"", "0", "from 1 to 4095"),
        ("\"ENOSYS\"", "4096", "from 1 to 4095"),
        ("\"ENOSYS\"", "65537", "from 1 to 4095"),
        ("\"bind\"", r#"{"name": "socket", "errno": 1}"#, "socket has two errnos, 1 and 97"),
        ("\"mmap\",", r#""mmap", "errno": 1,"#, "need an entry each"),
        ("\"index\": 0", "\"index\": 6", "entry 5 (\"socket\"): there is no argument 6"),
        ("\"index\": 0", "\"index\": 256", "there is no argument 256"),
        ("\"le\"", "\"below\"", "unknown op \"below\"; the choices are: eq, ne, lt, le, gt, ge"),
        ("\"le\"", "\"masked_eq\"", "needs a \"mask\""),
        ("\"width\": 32", "\"width\": 4", "32 or 64, not 4"),
        ("\"value\": 2,", "\"value\": 4294967296,", "4294967296 does not fit in 32 bits"),
        ("\"mask\": 15", "\"mask\": 14", "the value 0x1 has bits outside the mask 0xe"),
    ]);
}

#[test]
fn sizes_have_limits() {
    let with_states = |count: usize| {
        let state = |id| State {
            probe: (id > 0).then(|| format!("point{id}").parse().unwrap()),
            ..State::default()
        };
        Policy::new(Mode::Seccomp, (0..count).map(state).collect()).err()
    };
    assert_eq!(with_states(0), Some(PolicyError::NoStates));
    assert_eq!(with_states(MAX_STATES), None);
    assert_eq!(
        with_states(MAX_STATES + 1),
        Some(PolicyError::TooManyStates(MAX_STATES + 1))
    );

    let huge = Policy::from_json(&vec![b' '; MAX_BYTES + 1]);
    assert_eq!(huge, Err(PolicyError::TooLarge));
    let many = json!({"states": [{"id": 0, "syscalls": ioctls(8193)}]});
    assert_eq!(
        error(&many.to_string()),
        PolicyError::TooManyConditionalEntries(8193)
    );
    let deep = format!("{{\"note\": {}", "[".repeat(1 << 20));
    assert!(matches!(error(&deep), PolicyError::Truncated { .. }));
}

#[test]
fn a_model_built_in_code_is_checked_too() {
    let state = State {
        syscalls: vec![Entry::Call(600)],
        ..State::default()
    };
    let error = Policy::new(Mode::Seccomp, vec![state]).unwrap_err();
    assert!(
        error.to_string().ends_with("no syscall has the number 600"),
        "{error}"
    );
}
