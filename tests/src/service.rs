//! `programs/files.c` in a folder that is laid out as a site is.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use serde_json::Value;

use crate::{Learning, Outcome, Run, Scratch, compile, enforce, json_lines, read_json, syscomb};

const FILES: [&str; 6] = [
    "key",
    "settings",
    "www/index.html",
    "www/css/site.css",
    "outside/notes",
    "logs/.keep",
];

pub struct Service {
    pub site: Scratch,
    /// Where the policy and the log are.
    pub learning: Learning,
    /// What `DATABASE` and `OTHER` stand for in a script.
    pub ports: [TcpListener; 2],
}

impl Default for Service {
    fn default() -> Service {
        let site = Scratch::new();
        FILES.iter().for_each(|name| _ = site.write(name, "old"));
        ["uploads", "spool"]
            .iter()
            .for_each(|name| std::fs::create_dir(site.path(name)).unwrap());
        let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        ports
            .iter()
            .for_each(|port| port.set_nonblocking(true).unwrap());
        Service {
            site,
            learning: Learning::new(),
            ports,
        }
    }
}

impl Service {
    pub fn expand(&self, text: &str) -> String {
        let [database, other] = self
            .ports
            .each_ref()
            .map(|it| it.local_addr().unwrap().port().to_string());
        text.replace("DATABASE", &database)
            .replace("OTHER", &other)
            .replace("SITE", self.site.root().to_str().unwrap())
    }

    /// In `script`, `~` stands for a byte that is not UTF-8.
    pub fn start(&self, launcher: &mut Command, script: &str) -> Outcome {
        let bytes = Vec::from_iter(
            self.expand(script)
                .bytes()
                .map(|byte| if byte == b'~' { 0xff } else { byte }),
        );
        let steps = bytes.split(|&byte| byte == b' ').map(OsStr::from_bytes);
        launcher
            .arg(compile("programs/files.c"))
            .args(steps)
            .current_dir(self.site.root())
            .run()
    }

    #[track_caller]
    pub fn learn(&self, options: &[&str], script: &str) -> Outcome {
        let outcome = self.start(&mut self.learning.learn(options), script);
        outcome.assert_success();
        outcome
    }

    /// Takes a policy that is written out.
    pub fn adopt(&self, policy: &str) {
        std::fs::write(self.learning.path(), self.expand(policy)).unwrap();
    }

    pub fn run(&self, options: &[&str], script: &str) -> Outcome {
        self.start(&mut enforce(&self.learning.path(), options), script)
    }

    /// Returns the violations too.
    pub fn run_logging(&self, options: &[&str], script: &str) -> (Outcome, Vec<Value>) {
        let log = self.learning.scratch.path("log");
        let _ = std::fs::remove_file(&log);
        (
            self.run(
                &[options, &["--log", log.to_str().unwrap()]].concat(),
                script,
            ),
            json_lines(&log),
        )
    }

    /// Runs a command of syscomb's where the policy is `learned.json`.
    pub fn command(&self, line: &str) -> Outcome {
        syscomb()
            .args(line.split(' '))
            .current_dir(self.learning.scratch.root())
            .run()
    }

    /// A list of the last state's, with `SITE` for the folder.
    pub fn listed(&self, key: &str, access: &str) -> String {
        let policy = read_json(self.learning.path());
        let list = &policy["states"].as_array().unwrap().last().unwrap()[key][access];
        list.to_string()
            .replace(self.site.root().to_str().unwrap(), "SITE")
            .replace(['"', '[', ']'], "")
            .replace(',', " ")
    }
}
