//! Compiles test programs into a cache, keyed by content, which the guest reads too.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use crate::{Run, in_guest, native, product};

/// A file of this package, such as `programs/steps.c`.
pub fn source_path(relative: &str) -> PathBuf {
    let sources = env::var_os("SYSCOMB_TEST_SOURCES");
    PathBuf::from(sources.unwrap_or(env!("CARGO_MANIFEST_DIR").into())).join(relative)
}

/// Compiles one C or C++ file with the default flags.
#[track_caller]
pub fn compile(relative: &str) -> PathBuf {
    Source::new(relative).compile()
}

/// Compiles one C file as a hook.
#[track_caller]
pub fn compile_hook(relative: &str) -> PathBuf {
    Source::new(relative).shared().flags(&["-lm"]).compile()
}

/// A hook that uses libc, and makes every call itself.
pub fn forwarding_hook() -> PathBuf {
    let source = Source::new("programs/hooks/spoiling.c").shared();
    source.flags(&["-DFORWARDS", "-lm"]).compile()
}

/// How a C program is linked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    Glibc,
    Static,
    StaticPie,
    Musl,
    StaticMusl,
}

impl Build {
    /// Those that only the launcher gets into.
    pub const LAUNCHED: [Build; 4] = [
        Build::Static,
        Build::StaticPie,
        Build::Musl,
        Build::StaticMusl,
    ];
}

/// Builds the Go program in a folder of this package, stripped, as `output`.
#[track_caller]
pub fn compile_go(go: &Path, relative: &str, with_cgo: bool, output: &Path) {
    go_command(go, with_cgo)
        .args(["build", "-buildvcs=false", "-ldflags=-s -w", "-o"])
        .arg(output)
        .current_dir(source_path(relative))
        .run_within(Duration::from_secs(600))
        .assert_success();
}

/// `go`, with no network and a cache that all tests share.
pub fn go_command(go: &Path, with_cgo: bool) -> Command {
    let cache = if in_guest() { env::temp_dir() } else { cache() };
    let mut command = native(go);
    command.envs([
        ("CGO_ENABLED", if with_cgo { "1" } else { "0" }),
        ("GOPROXY", "off"),
    ]);
    command
        .env("GOCACHE", cache.join("go-cache"))
        .env("GOPATH", cache.join("go-path"));
    command
}

/// One C or C++ (`.cc`) file, built with `-O2 -g -Wall -Werror -pthread -D_GNU_SOURCE`.
#[derive(Hash)]
pub struct Source {
    relative: String,
    compiler: String,
    flags: Vec<String>,
}

impl Source {
    pub fn new(relative: &str) -> Self {
        let is_cxx = relative.ends_with(".cc");
        Self {
            relative: relative.to_owned(),
            compiler: if is_cxx { "g++" } else { "gcc" }.to_owned(),
            flags: Vec::new(),
        }
    }

    pub fn compiler(mut self, compiler: &str) -> Self {
        self.compiler = compiler.to_owned();
        self
    }

    /// Adds flags, which follow the defaults and the file.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }

    pub fn build(self, build: Build) -> Self {
        // musl comes without the kernel's headers.
        let headers = [
            "-idirafter/usr/include",
            "-idirafter/usr/include/x86_64-linux-gnu",
        ];
        match build {
            Build::Glibc => self,
            Build::Static => self.flags(&["-static"]),
            Build::StaticPie => self.flags(&["-static-pie"]),
            Build::Musl => self.compiler("musl-gcc").flags(&headers),
            Build::StaticMusl => self.build(Build::Musl).build(Build::Static),
        }
    }

    pub fn shared(self) -> Self {
        self.flags(&["-shared", "-fPIC"])
    }

    /// The compiled file, named as its source without the extension.
    #[track_caller]
    pub fn compile(&self) -> PathBuf {
        let source = source_path(&self.relative);
        let name = Path::new(&self.fingerprint(&source)).join(source.file_stem().unwrap());
        let mut output = cache().join(&name);
        if !output.exists() && in_guest() {
            // The host's cache is read-only here.
            output = env::temp_dir().join(name);
        }
        if !output.exists() {
            self.compile_to(&source, &output);
        }
        output
    }

    #[track_caller]
    fn compile_to(&self, source: &Path, output: &Path) {
        let directory = output.parent().unwrap();
        fs::create_dir_all(directory).unwrap();
        let drafts = tempfile::tempdir_in(directory).unwrap();
        let draft = drafts.path().join("draft");
        native(&self.compiler)
            .args(["-O2", "-g", "-Wall", "-Werror", "-pthread", "-D_GNU_SOURCE"])
            .arg(source)
            .args(&self.flags)
            .arg("-o")
            .arg(&draft)
            .run()
            .assert_success();
        // Policies match files by identity, so the first test to finish wins for good.
        if let Err(error) = fs::hard_link(draft, output) {
            assert!(output.exists(), "cannot create {output:?}: {error}");
        }
    }

    fn fingerprint(&self, source: &Path) -> String {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hash_with_includes(source, &mut hasher);
        format!("{:016x}", hasher.finish())
    }
}

fn hash_with_includes(file: &Path, hasher: &mut DefaultHasher) {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    text.hash(hasher);
    for line in text.lines().filter(|line| line.starts_with("#include \"")) {
        let header = line.split('"').nth(1).unwrap();
        hash_with_includes(&file.with_file_name(header), hasher);
    }
}

fn cache() -> PathBuf {
    env::var_os("SYSCOMB_TEST_CACHE")
        .map(PathBuf::from)
        .unwrap_or_else(|| product::target_directory().join("test-programs"))
}
