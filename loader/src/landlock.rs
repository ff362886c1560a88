//! Landlock, for the command: asking for its ABI, and holding a program that runs under the guard alone.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;
use syscalls::Sysno;
use syscomb_config::landlock::{ASK_ABI, Ruleset};
use syscomb_config::resources::{Access, Allowed};
use syscomb_policy::Policy;
use syscomb_session::Paths;

use crate::child::in_child;

fn make(call: Sysno, [first, second, third]: [u64; 3]) -> Result<u64, syscalls::Errno> {
    // SAFETY: the kernel only reads what the arguments point to, which outlives the call.
    let result = unsafe { libc::syscall(call as libc::c_long, first, second, third, 0) };
    Errno::result(result)
        .map(|value| value as u64)
        .map_err(|errno| syscalls::Errno::new(errno as i32))
}

fn ask() -> nix::Result<u64> {
    make(Sysno::landlock_create_ruleset, ASK_ABI).map_err(|errno| Errno::from_raw(errno.into_raw()))
}

/// The error is why there is no Landlock here.
pub fn abi() -> Result<u32, String> {
    // A service manager's filter may kill whoever asks.
    // SAFETY: the call takes no pointer.
    if unsafe { libc::prctl(libc::PR_GET_SECCOMP) } != 0
        && let Err(why) = in_child(|| ask().map(drop))
    {
        return Err(format!(
            "this kernel has no Landlock, or a filter such as SystemCallFilter= refuses its three calls ({why})"
        ));
    }
    ask()
        .map(|abi| abi as u32)
        .map_err(|errno| format!("this kernel has no Landlock ({})", errno.desc()))
}

/// The files and ports of all the states that the start reaches.
pub struct WholePolicy {
    abi: u32,
    allowed: Allowed,
    paths: Vec<CString>,
}

impl WholePolicy {
    /// It also allows executing `program`'s files, which the policy comes after.
    pub fn new(policy: &Policy, abi: u32, program: &[PathBuf]) -> WholePolicy {
        const LOADERS: [&str; 2] = ["/lib/ld-musl-x86_64.so.1", "/lib64/ld-linux-x86-64.so.2"];
        let files = program
            .iter()
            .map(|path| path.as_os_str().as_bytes().to_vec());
        let paths = Paths::of(policy, files.chain(LOADERS.map(Vec::from)).collect());
        let allowed = paths.allowed(
            &policy.compile().states[0].reachable_resources,
            &[Access::Read, Access::Execute],
        );
        WholePolicy {
            abi,
            allowed,
            paths: paths.all,
        }
    }

    /// For good.
    pub fn restrict(&self) -> anyhow::Result<()> {
        let restrict =
            |ruleset: Ruleset<_>| make(Sysno::landlock_restrict_self, [ruleset.descriptor, 0, 0]);
        nix::sys::prctl::set_no_new_privs()?;
        let ruleset = Ruleset::new(make, self.abi, &self.allowed, &self.paths, |_, _| false);
        ruleset
            .and_then(|it| it.map_or(Ok(0), restrict))
            .map_err(|errno| Errno::from_raw(errno.into_raw()))?;
        Ok(())
    }
}
