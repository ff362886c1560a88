//! A run under bare `LD_PRELOAD`, which the library's constructor starts.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use syscomb_collector::Diagnostics;

use crate::{KernelFacts, NoDecision, Plan, Request, Session, SessionError, TargetFacts, decide};

const NO_GUARD: &str = "SYSCOMB_LAYERS: the library cannot load the ebpf layer; use `syscomb run`";

impl Request {
    /// Starts a run in the calling process. If nothing was asked for, this makes no syscall.
    pub fn start(
        self,
        library: PathBuf,
        landlock_abi: fn() -> Result<u32, i32>,
    ) -> Result<Plan, SessionError> {
        let mut target = TargetFacts::default();
        if !self.output_files().is_empty() {
            // A script is among its interpreter's arguments.
            let line = fs::read("/proc/self/cmdline").unwrap_or_default();
            let words = line.split(|&byte| byte == 0).map(OsStr::from_bytes);
            target.arguments.extend(words.map(OsStr::to_owned));
            target.files.push("/proc/self/exe".into());
        }
        let mut kernel = KernelFacts::new(Err(NO_GUARD.into()));
        if self.needs_landlock() {
            kernel.landlock = landlock_abi().map_err(|errno| {
                format!(
                    "this kernel has no Landlock ({})",
                    std::io::Error::from_raw_os_error(errno)
                )
            });
        }
        let decision = match decide(&self, &target, Some(&kernel)) {
            Ok(decision) => decision,
            Err(NoDecision::Refused(why)) => return Err(SessionError::Refused(why)),
            Err(NoDecision::NeedsKernel) => unreachable!("its facts are given"),
        };
        let session = Session::new(self, &target, &decision, library)?;
        for notice in decision.notices {
            let mut diagnostics = Diagnostics::open();
            diagnostics.say(notice);
            diagnostics.close();
        }
        session.detach(None)
    }
}
