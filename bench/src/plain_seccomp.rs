//! The baseline: one allow-list filter, installed without syscomb.

use std::mem::offset_of;

use anyhow::{Context, Result};
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use nix::errno::Errno;
use syscomb_policy::syscalls;

const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    let code = code as u16;
    sock_filter { code, jt, jf, k }
}

/// The list is linear, which costs nothing: the kernel caches each allowed number.
pub fn allow_only(names: &[&str]) -> Result<()> {
    let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let answer = |verdict| instruction(BPF_RET, verdict, 0, 0);
    let refuse = answer(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);

    let mut filter = vec![
        load(offset_of!(seccomp_data, arch)),
        instruction(BPF_JMP | BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0),
        refuse,
        load(offset_of!(seccomp_data, nr)),
    ];
    for name in names {
        let number = syscalls::number(name).with_context(|| format!("no syscall is {name}"))?;
        filter.push(instruction(BPF_JMP | BPF_JEQ, number, 0, 1));
        filter.push(answer(libc::SECCOMP_RET_ALLOW));
    }
    filter.push(refuse);

    let program = libc::sock_fprog {
        len: filter.len().try_into()?,
        filter: filter.as_mut_ptr(),
    };
    nix::sys::prctl::set_no_new_privs()?;
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: `program` describes `filter`, and both outlive the call.
    Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) })?;
    Ok(())
}
