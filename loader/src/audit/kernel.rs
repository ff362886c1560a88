//! Capture in the kernel.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use syscomb_guard::{GuardError, Kernel};
use syscomb_policy::Action;
use syscomb_session::{Layers, Request};

use crate::failure::Failure;
use crate::supervise::parse_seconds;
use crate::target::probe_kernel;

// What an audit adds to the flags of a target.
#[derive(Args)]
#[group(skip)]
pub struct Scope {
    /// Record the tasks in this cgroup and beneath it; a command is then only waited for
    #[arg(long, value_name = "PATH", required_unless_present = "target")]
    #[arg(conflicts_with_all = ["pid", "tid", "uid"])]
    pub cgroup: Option<PathBuf>,
    /// End after this long; a command is sent SIGTERM
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub duration: Option<Duration>,
}

/// The outer error is the user's. The inner one says why this machine cannot capture in the kernel.
pub fn find() -> anyhow::Result<Result<Kernel, String>> {
    let kernel = probe_kernel()?.map_err(|why| why.to_string());
    Ok(kernel.and_then(|kernel| kernel.can_audit().map(|()| kernel)))
}

/// `auto` then leaves the library, and so its files, out of the record unless it has calls to stop.
pub fn with_guard(request: &Request) -> Request {
    let layers = match (request.layers.is_auto, request.action) {
        (false, _) => request.layers,
        (true, Some(Action::Errno | Action::Kill)) => Layers {
            interposer: true,
            seccomp: true,
            ..Layers::EBPF
        },
        (true, _) => Layers::EBPF,
    };
    Request {
        layers,
        ..request.clone()
    }
}

/// Whether the kernel turned down a guard that it seemed able to run.
pub fn is_refusal(failure: &Failure) -> bool {
    matches!(
        failure.cause.downcast_ref(),
        Some(GuardError::Failed { .. })
    )
}
