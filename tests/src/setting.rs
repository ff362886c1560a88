//! Where the tests are running, and what to say when one can't.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| value == "1")
}

/// Whether this is root in the QEMU guest, where page zero can be mapped.
pub fn in_guest() -> bool {
    is_set("SYSCOMB_TEST_GUEST")
}

/// Whether every case of a matrix is wanted, as under `cargo xtask test --all`. The everyday
/// suite takes a sample.
pub fn whole_matrix() -> bool {
    is_set("SYSCOMB_TEST_ALL") || full_length()
}

/// Whether the long form of a test is wanted, as under `cargo xtask suites`.
pub fn full_length() -> bool {
    is_set("SYSCOMB_TEST_FULL")
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// Says that the test lacks something installable; the caller then returns.
/// Under `cargo xtask`, which installs everything, this is a failure.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(!is_set("SYSCOMB_TEST_STRICT"), "cannot run: {reason}");
    announce("SKIPPED", reason);
}

/// Says that the test, or a part of it, belongs to another pass (root, an ordinary user or the
/// guest); the caller then returns. `cargo xtask test --all` fails unless one pass runs the test
/// without this call. It must come from the test's own thread, whose name is the test's.
pub fn runs_elsewhere(reason: &str) {
    announce("NOT RUN HERE", reason);
}

fn announce(label: &str, reason: &str) {
    let thread = std::thread::current();
    let line = format!("{label} {}: {reason}\n", thread.name().unwrap_or("test"));
    // libtest captures `eprintln!`, but not the stream itself.
    io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Finds a program, or calls [`skip`]. The copy that `cargo xtask test` has unpacked comes first,
/// and the distribution's before `PATH`, which may lead to a version manager's shim.
#[track_caller]
pub fn tool(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = (env::var_os("SYSCOMB_TEST_TOOLS").into_iter())
        .chain(["/usr/bin".into(), "/usr/sbin".into()])
        .map(PathBuf::from)
        .chain(env::split_paths(&path))
        .map(|directory| directory.join(name))
        .find(|candidate| candidate.is_file());
    if found.is_none() {
        skip(&format!("{name} is not installed"));
    }
    found
}
