//! A run in which nothing is intercepted must fail, not look fast.

use std::hint::black_box;
use std::io::ErrorKind;
use std::process::Command;
use std::{fs, mem};

use anyhow::{Result, ensure};

use super::points;
use crate::contender::Contender;
use crate::workload::{Job, Operation};

/// The mechanisms that are written here refuse a getpid with this in its first register.
pub const MARK: u64 = 0x5ca1_ab1e_0dd5_eed5;

/// `mov $39, %eax; syscall`
pub const GETPID_CODE: [u8; 7] = [0xb8, 39, 0, 0, 0, 0x0f, 0x05];

pub(super) fn refuses(number: i64, first_argument: u64) -> bool {
    number == libc::SYS_getpid && first_argument == MARK
}

/// Runs in the last state.
pub fn check(job: &Job) -> Result<()> {
    let contender = &job.contender;
    // It comes first, as a lazy rewriter needs to have met the site.
    let is_refused = marked_getpid_is_refused();
    let is_rewritten = getpid_site().is_none();
    let sees_getpid = match contender {
        Contender::Native => !is_refused && !is_rewritten,
        Contender::Interposer | Contender::Both => is_rewritten,
        Contender::Hooked(hook) => is_rewritten && is_refused == hook.wants_getpid,
        Contender::Classic(_) => is_refused,
        Contender::Preloaded(_) => is_refused || is_rewritten,
        _ => !is_rewritten,
    };
    ensure!(sees_getpid, "getpid does not take this contender's path");
    check_mkdir(contender)?;

    match job.workload.operation {
        Operation::Fork | Operation::ForkExec | Operation::Python => {
            let output = Command::new("/bin/mkdir")
                .arg(".")
                .env("LC_ALL", "C")
                .output()?;
            let is_denied = String::from_utf8_lossy(&output.stderr).contains("not permitted");
            ensure!(
                is_denied == contender.filters(),
                "a child's mkdir got a wrong verdict"
            );
        }
        Operation::Switch if contender.is_interposer() => {
            let allowed = [job.workload.states, job.workload.states - 1].map(|state| {
                points::of_state(state)();
                nix::unistd::getppid().as_raw() >= 0
            });
            ensure!(allowed == [true, false], "the state does not change");
        }
        _ => {}
    }
    Ok(())
}

pub fn check_mkdir(contender: &Contender) -> Result<()> {
    ensure!(
        contender.is_guard() || mkdir_is_denied() == contender.filters(),
        "mkdir got a wrong verdict"
    );
    Ok(())
}

/// If the call reaches the kernel, it fails with EEXIST instead.
pub fn mkdir_is_denied() -> bool {
    fs::create_dir(".").is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

fn getpid() -> *const u8 {
    black_box(libc::getpid as *const u8)
}

fn marked_getpid_is_refused() -> bool {
    // SAFETY: in this ABI a function ignores the argument registers that it has no use for.
    let marked = unsafe { mem::transmute::<*const u8, extern "C" fn(u64) -> i32>(getpid()) };
    let is_refused = marked(MARK) == -libc::EPERM;
    // The mark must not linger in its register.
    is_refused && marked(0) > 0
}

/// The address of [`GETPID_CODE`] in getpid, unless that has been patched or replaced.
pub fn getpid_site() -> Option<*const u8> {
    // SAFETY: code is readable, and other code or padding follows this function.
    let code = unsafe { getpid().cast::<[u8; 16]>().read_volatile() };
    let offset = code
        .windows(GETPID_CODE.len())
        .position(|bytes| bytes == GETPID_CODE)?;
    Some(getpid().wrapping_add(offset))
}
