//! What a guard is asked to do.

use std::fmt;
use std::path::{Path, PathBuf};

use syscomb_policy::{Policy, Version};
use syscomb_session::{Plan, Purpose};

pub struct GuardConfig<'a> {
    pub plan: &'a Plan,
    pub policy: &'a Policy,
    /// Only for `status` to name.
    pub policy_file: &'a Path,
    pub subject: Subject,
    /// The state in which running tasks are taken to be.
    pub start_state: usize,
    /// Whether it captures the subject's audit events too.
    pub audits: bool,
}

impl GuardConfig<'_> {
    pub(crate) fn learns_tolerantly(&self) -> bool {
        self.plan.purpose == Purpose::Learn && self.policy.version() == Version::Two
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Whichever thread uses the [`Registration`](crate::Registration) and then executes this.
    Launch {
        /// The ELF file, after any `#!` lines.
        program: PathBuf,
        /// The uid and gid that it will have.
        ids: (u32, u32),
    },
    Process(u32),
    Thread(u32),
    /// Also the tasks that take this real uid later.
    User(u32),
    /// Each task while it is in this cgroup or beneath it. Only for a guard that audits.
    Cgroup(PathBuf),
}

impl Subject {
    pub fn is_launched(&self) -> bool {
        matches!(self, Subject::Launch { .. })
    }

    /// Whether more tasks may come when none is left.
    pub fn is_open_ended(&self) -> bool {
        matches!(self, Subject::User(_) | Subject::Cgroup(_))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Launch { program, .. } => program.display().fmt(f),
            Subject::Process(pid) => write!(f, "process {pid}"),
            Subject::Thread(tid) => write!(f, "thread {tid}"),
            Subject::User(uid) => write!(f, "uid {uid}"),
            Subject::Cgroup(path) => write!(f, "cgroup {}", path.display()),
        }
    }
}
