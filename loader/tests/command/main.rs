//! The command on its own. An empty library takes the place of libsyscomb.so,
//! and where observations are needed, the test writes them to the region.

mod inspect;
mod learn;
mod run;
mod signals;

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use memmap2::MmapRaw;
use syscomb_config::handover::{HANDOVER, Handover, REGION_FILE};
use syscomb_events::Region;
use syscomb_policy::{Policy, syscalls};
use tempfile::TempDir;

/// A directory with `bin/syscomb`, `bin/libsyscomb.so` and a policy `p.json`, and
/// a place for the library's copy in case the checkout is private.
struct Site(TempDir, TempDir);

impl Site {
    fn new() -> Site {
        let copies = TempDir::new_in("/tmp").unwrap();
        fs::set_permissions(&copies, Permissions::from_mode(0o755)).unwrap();
        let site = Site(
            TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
            copies,
        );
        site.write(
            "p.json",
            r#"{"mode": "seccomp", "states": [{"id": 0, "syscalls": [], "next": []}]}"#,
        );
        site.succeeds(&format!(
            "mkdir bin; ln '{}' bin/syscomb; cc -shared -xc /dev/null -o bin/libsyscomb.so",
            env!("CARGO_BIN_EXE_syscomb")
        ));
        site
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    fn policy(&self, name: &str) -> Policy {
        Policy::from_json(self.read(name).as_bytes()).unwrap()
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("bash");
        let path = format!("{}/bin:/usr/bin:/bin", self.0.path().display());
        shell.args(["-ec", script]).current_dir(&self.0);
        shell
            .env_clear()
            .env("PATH", path)
            .env("SYSCOMB_LIBRARY_DIR", self.1.path())
            .env("TMPDIR", self.0.path());
        shell
    }

    fn succeeds(&self, script: &str) -> String {
        self.exits(script, 0, "")
    }

    /// Checks the status and a piece of standard error, and returns standard output.
    fn exits(&self, script: &str, status: i32, message: &str) -> String {
        let output = self.shell(script).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{script}: {output:?}");
        assert!(
            text(&output.stderr).contains(message),
            "{script}: {output:?}"
        );
        text(&output.stdout)
    }

    /// `script` execs syscomb, whose command prints its pid when it is ready.
    fn start(&self, script: &str) -> Running {
        let mut shell = self.shell(script);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let mut running = Running {
            child,
            stdout,
            command: 0,
        };
        running.command = running.line().parse().unwrap();
        running
    }
}

/// A command that is ready at once, and ends when [`Running::finish`] is called.
const WAITS: &str = "sh -c 'echo $$; read line'";

struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
    command: u32,
}

impl Running {
    fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line.trim().to_owned()
    }

    /// The link to one of the files that the command was handed.
    fn file(&self, index: usize) -> String {
        let environment = fs::read(format!("/proc/{}/environ", self.command)).unwrap();
        let mut variables = environment.split(|&byte| byte == 0);
        let handover =
            Handover::decode(variables.find_map(|it| it.strip_prefix(HANDOVER)).unwrap());
        let number = handover.unwrap().descriptors[index].unwrap().number;
        format!("/proc/{}/fd/{number}", self.command)
    }

    /// Reaches the region as the library would.
    fn observe(&self, record: impl FnOnce(&Region)) {
        let file = File::options()
            .read(true)
            .write(true)
            .open(self.file(REGION_FILE));
        let mapping = MmapRaw::map_raw(&file.unwrap()).unwrap();
        // SAFETY: the file holds a `Region`, which is all atomics.
        let region = unsafe { &*Region::at(mapping.as_mut_ptr(), mapping.len()).unwrap() };
        region.begin_exec(self.command);
        region.end_exec(self.command);
        record(region);
    }

    fn observe_a_call(&self) {
        self.observe(|region| region.learned().record_call(0, call("read")));
    }

    fn send(&self, signal: libc::c_int) {
        // SAFETY: `kill` takes no pointers, and the child has not been reaped.
        let result = unsafe { libc::kill(self.child.id().cast_signed(), signal) };
        assert_eq!(result, 0);
    }

    fn type_in(&mut self, text: &str) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    fn finish(mut self, status: i32) -> Output {
        self.type_in("\n");
        self.ends_with(status)
    }

    /// Standard input stays open meanwhile.
    fn ends_with(mut self, status: i32) -> Output {
        let _input = self.child.stdin.take();
        let mut output = self.child.wait_with_output().unwrap();
        self.stdout.read_to_end(&mut output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        output
    }
}

fn call(name: &str) -> u32 {
    syscalls::number(name).unwrap()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
