//! One variant for each reason not to start a program.

use std::io;
use std::path::PathBuf;

use syscomb_collector::CollectorError;
use syscomb_policy::PolicyError;
use thiserror::Error;

use crate::ResolveError;

/// Each message is complete: it holds its cause.
#[derive(Debug, Error)]
pub enum SessionError {
    #[error("{name}: {problem}")]
    Variable { name: &'static str, problem: String },
    #[error("{0} is set without SYSCOMB_POLICY, so nothing would be enforced or reported")]
    WithoutPolicy(&'static str),
    #[error("cannot load the hook {path:?}: {cause}")]
    Hook { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Refused(String),
    #[error("cannot read the policy {path:?}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{path:?}: {cause}")]
    Invalid {
        path: PathBuf,
        cause: Box<PolicyError>,
    },
    #[error("{}", lines(.policy.as_ref(), .causes))]
    Unresolved {
        policy: Option<PathBuf>,
        causes: Vec<ResolveError>,
    },
    #[error("cannot make the path {path:?} absolute: {cause}")]
    Relative { path: PathBuf, cause: io::Error },
    #[error("writing to {path:?} would destroy {kind}")]
    OverwriteProgram { path: PathBuf, kind: &'static str },
    #[error(
        "{path:?} cannot be both the {role} and the {other}; writing it would destroy the {other}"
    )]
    Overwrite {
        path: PathBuf,
        role: String,
        other: String,
    },
    #[error("cannot hand the policy over to the program: {0}")]
    Handover(io::Error),
    #[error(
        "the program needs the launcher, which is a memory file, and vm.memfd_noexec forbids executing one"
    )]
    NoLauncher,
    #[error(transparent)]
    Filter(#[from] syscomb_policy::seccomp::TooLong),
    #[error(transparent)]
    Collector(#[from] CollectorError),
}

fn lines(policy: Option<&PathBuf>, causes: &[ResolveError]) -> String {
    let file = policy.map_or(String::new(), |path| format!("{path:?}: "));
    let lines: Vec<_> = causes
        .iter()
        .map(|cause| format!("{file}{cause}"))
        .collect();
    lines.join("\n")
}
