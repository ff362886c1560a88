//! The classic mechanisms that give the verdict in another process, on the same processor.

use std::{mem, process};

use anyhow::{Result, bail};
use nix::errno::Errno;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::ptrace;
use nix::sys::signal::{Signal, raise};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use syscomb_policy::seccomp::Instruction;

use super::proof::refuses;
use crate::filter;

/// Returns in the traced child; the parent ends as that does.
pub fn trace() -> Result<()> {
    // SAFETY: the caller has one thread.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        ptrace::traceme()?;
        return Ok(raise(Signal::SIGSTOP)?);
    };
    waitpid(child, None)?;
    ptrace::setoptions(
        child,
        ptrace::Options::PTRACE_O_TRACESYSGOOD | ptrace::Options::PTRACE_O_EXITKILL,
    )?;
    let mut is_entry = true;
    loop {
        ptrace::syscall(child, None)?;
        match waitpid(child, None)? {
            WaitStatus::PtraceSyscall(_) if is_entry => {
                let mut registers = ptrace::getregs(child)?;
                if refuses(registers.orig_rax as i64, registers.rdi) {
                    registers.orig_rax = u64::MAX;
                    registers.rax = -libc::EPERM as u64;
                    ptrace::setregs(child, registers)?;
                }
            }
            WaitStatus::PtraceSyscall(_) => {}
            WaitStatus::Exited(_, status) => process::exit(status),
            other => bail!("the traced worker did not expect {other:?}"),
        }
        is_entry = !is_entry;
    }
}

/// Returns in the parent; the child answers until that ends.
pub fn notify(filter: &[Instruction]) -> Result<()> {
    let listener = filter::install(filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
    // SAFETY: the caller has one thread.
    if unsafe { fork() }?.is_parent() {
        // Without its listener, a call fails where it would hang.
        return Ok(nix::unistd::close(listener)?);
    }
    set_pdeathsig(Signal::SIGKILL)?;
    loop {
        // SAFETY: a request is plain data, which the kernel wants zeroed and fills in.
        let request = unsafe {
            let mut request: libc::seccomp_notif = mem::zeroed();
            Errno::result(libc::ioctl(
                listener,
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &raw mut request,
            ))?;
            request
        };
        let (error, flags) = match refuses(request.data.nr.into(), request.data.args[0]) {
            true => (-libc::EPERM, 0),
            false => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let response = libc::seccomp_notif_resp {
            id: request.id,
            val: 0,
            error,
            flags,
        };
        // SAFETY: the kernel only reads the response.
        Errno::result(unsafe {
            libc::ioctl(
                listener,
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &raw const response,
            )
        })?;
    }
}
