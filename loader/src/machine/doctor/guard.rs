//! What `doctor` says of the eBPF layer.

use std::env;
use std::path::PathBuf;

use nix::unistd::{getgid, getuid};
use syscomb_guard::{Guard, GuardConfig, Kernel, Strength, Subject, pinning};
use syscomb_policy::Action;
use syscomb_session::{ActiveLayers, Decision, Method, Purpose, Request, Session, TargetFacts};

use super::facility::{Facility, Rating};
use crate::setup::{one_empty_state, probe_kernel};

const OVERRIDE_REMEDY: &str =
    "use a kernel with CONFIG_BPF_KPROBE_OVERRIDE, such as Ubuntu's, Arch's or Amazon Linux's";
const LSM_REMEDY: &str =
    "use a kernel with CONFIG_BPF_LSM, and add bpf to its lsm= parameter; kprobes make it needless";
const SKIPPING_REMEDY: &str =
    "boot with preempt=voluntary or preempt=none; it matters only to kprobes";
const PINNING_REMEDY: &str =
    "run `mount -t bpf bpf /sys/fs/bpf`, or the layer ends with its holder";
const GUARD_REMEDY: &str =
    "build with clang, and run as root on Linux 6.2 or later with BTF, uprobes and tracepoints";

pub struct Findings {
    pub facilities: Vec<Facility>,
    /// For `errno`, `kill` and `log`, if the layer works.
    pub ratings: Option<[Rating; 3]>,
    /// The error is why an audit cannot be captured in the kernel.
    pub audit: Result<(), String>,
}

pub fn examine() -> anyhow::Result<Findings> {
    let kernel = probe_kernel(true)?.map_err(anyhow::Error::from);
    let kernel =
        kernel.and_then(|kernel| dry_run(&kernel, Purpose::Apply(Action::Kill)).map(|()| kernel));
    let found = kernel.as_ref().map(drop).map_err(|why| why.to_string());
    let mut facilities = vec![Facility::new("eBPF programs", found, GUARD_REMEDY)];
    let kernel = match kernel {
        Ok(kernel) => kernel,
        Err(why) => {
            return Ok(Findings {
                facilities,
                ratings: None,
                audit: Err(why.to_string()),
            });
        }
    };
    facilities.extend([
        Facility::new(
            "kprobes with override",
            kernel.override_return.clone(),
            OVERRIDE_REMEDY,
        ),
        Facility::new(
            "kprobes never skipped",
            kernel.no_skipping.clone(),
            SKIPPING_REMEDY,
        ),
        Facility::new(
            "BPF security hooks",
            kernel.security_hooks.clone(),
            LSM_REMEDY,
        ),
        Facility::new("pinning", pinning().map_err(str::to_owned), PINNING_REMEDY),
    ]);
    let dry_run_audit = |()| dry_run(&kernel, Purpose::Observe).map_err(|why| why.to_string());
    Ok(Findings {
        facilities,
        ratings: Some(ratings(&kernel)),
        audit: kernel.can_audit().and_then(dry_run_audit),
    })
}

/// Attaches all that a policy which allows nothing needs, or an audit, and follows no task with it.
fn dry_run(kernel: &Kernel, purpose: Purpose) -> anyhow::Result<()> {
    let policy = one_empty_state();
    let request = Request {
        purpose,
        policy: Some((policy.clone(), PathBuf::new())),
        ..Request::from_tuning_variables(|_| None)?
    };
    let decision = Decision {
        landlock: None,
        layers: ActiveLayers::Guard,
        capture: None,
        no_new_privs: false,
        notices: Vec::new(),
    };
    let session = Session::new(request, &TargetFacts::default(), &decision, PathBuf::new())?;
    let subject = Subject::Launch {
        program: env::current_exe()?,
        ids: (getuid().as_raw(), getgid().as_raw()),
    };
    let config = GuardConfig {
        plan: session.plan(),
        policy: &policy,
        policy_file: "doctor".as_ref(),
        subject,
        start_state: 0,
        audits: purpose == Purpose::Observe,
    };
    Ok(Guard::dry_run(kernel, &config)?)
}

fn ratings(kernel: &Kernel) -> [Rating; 3] {
    let strength = kernel.strength(true);
    let why = match (kernel.method, strength) {
        (Method::Detect, _) => "the call runs, and the process is killed just after it",
        (Method::Lsm, _) => {
            "a security hook fails the call; one that passes none runs, and kills the process"
        }
        (_, Strength::Prevents) => {
            "a kprobe fails the call; best-effort for attached tasks, which can use int 0x80"
        }
        _ => "a kprobe fails the call; if it was skipped, the process is killed afterwards",
    };
    let kill = Rating(Some(strength), why);
    let errno = match kernel.method {
        Method::Detect => Rating(
            None,
            "nothing here can make a call fail; kprobes or security hooks would",
        ),
        _ => kill,
    };
    [
        errno,
        kill,
        Rating(
            Some(Strength::Detects),
            "every call is seen, and none is stopped",
        ),
    ]
}
