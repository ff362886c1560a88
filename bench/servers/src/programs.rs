//! Finds servers and their clients, and runs the clients.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// Where packages were unpacked, or else the machine's own root.
pub fn tree() -> PathBuf {
    env::var_os("SYSCOMB_SERVERS").map_or_else(|| "/".into(), PathBuf::from)
}

pub fn find(program: &str) -> Result<PathBuf> {
    let mut directories = Vec::new();
    for root in [tree(), "/".into()] {
        // Debian's /usr/bin holds only wrappers of PostgreSQL's programs.
        let versions = fs::read_dir(root.join("usr/lib/postgresql"))
            .into_iter()
            .flatten();
        directories.extend(versions.flatten().map(|version| version.path().join("bin")));
        directories.extend(["usr/sbin", "usr/bin", "bin"].map(|place| root.join(place)));
    }
    directories.push(tree().join("opt/mongodb/bin"));
    directories.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let mut candidates = directories.iter().map(|place| place.join(program));
    candidates.find(|path| path.is_file()).with_context(|| {
        format!(
            "{program} is missing; run `cargo xtask servers unpack TREE` and set SYSCOMB_SERVERS"
        )
    })
}

/// None of the caller's settings, such as a proxy or a database's address, reach the program.
pub fn isolate(command: &mut Command) {
    command.env_clear().stdin(Stdio::null());
    command.envs([("PATH", "/usr/sbin:/usr/bin"), ("LC_ALL", "C.UTF-8")]);
    let libraries = tree().join("usr/lib/x86_64-linux-gnu");
    if tree().parent().is_some() {
        command.env("LD_LIBRARY_PATH", libraries);
    }
}

/// The standard output of a command that must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output();
    let output = output.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let [text, messages] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        output.status.success(),
        "{:?} failed ({}): {messages}{text}",
        Vec::from_iter(command.get_args()),
        output.status
    );
    Ok(text.into_owned())
}

pub fn expect(text: &str, part: &str) -> Result<()> {
    ensure!(text.contains(part), "expected {part:?} in {text:.2000}");
    Ok(())
}

/// For a request that must be refused with these words.
pub fn expect_refusal<T>(result: Result<T>, part: &str) -> Result<()> {
    let error = result.err().with_context(|| format!("expected {part:?}"))?;
    expect(&format!("{error:#}"), part)
}
