//! Seccomp filters that are installed without libsyscomb.so.

use std::ffi::OsString;
use std::fs;
use std::mem::offset_of;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data};
use nix::errno::Errno;
use syscomb_policy::seccomp::{ARCH_X86_64, Instruction, RET_ALLOW, RET_ERRNO};
use syscomb_policy::{Action, Entry, Group, Policy, seccomp, syscalls};

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> Instruction {
    let code = code as u16;
    Instruction { code, jt, jf, k }
}

pub fn load(offset: usize) -> Instruction {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0)
}

/// Skips `equal` instructions if the loaded word is `value`, or else `other`.
pub fn compare(value: u32, equal: u8, other: u8) -> Instruction {
    instruction(BPF_JMP | BPF_JEQ, value, equal, other)
}

pub fn answer(verdict: u32) -> Instruction {
    instruction(BPF_RET, verdict, 0, 0)
}

/// The list is linear, which costs a call nothing: the kernel caches each allowed number.
pub fn allow_list(names: &[&str]) -> Result<Vec<Instruction>> {
    let refuse = answer(RET_ERRNO | libc::EPERM as u32);
    let mut filter = vec![
        load(offset_of!(seccomp_data, arch)),
        compare(ARCH_X86_64, 1, 0),
        refuse,
        load(offset_of!(seccomp_data, nr)),
    ];
    for name in names {
        filter.extend([compare(syscalls::parse(name)?, 0, 1), answer(RET_ALLOW)]);
    }
    filter.push(refuse);
    Ok(filter)
}

/// Returns the kernel's answer, which is a descriptor if `flags` ask for one.
pub fn install(filter: &[Instruction], flags: libc::c_ulong) -> Result<i32> {
    let program = libc::sock_fprog {
        len: filter.len().try_into()?,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    nix::sys::prctl::set_no_new_privs()?;
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // As syscomb's own filters do, so that the comparison is of filters alone.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` describes `filter`, and the kernel only reads both.
    let answer = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) };
    Ok(Errno::result(answer).context("cannot install a filter")? as i32)
}

/// The words with which `this_program` runs a command under [`exec_flat`].
pub fn flat_launcher(this_program: &Path, policy: &Path) -> Vec<OsString> {
    vec![
        this_program.into(),
        "flat".into(),
        policy.into(),
        "--".into(),
    ]
}

/// One filter for all states. It comes before the exec, so it also allows the dynamic loader.
pub fn exec_flat(file: &Path, command: &[OsString]) -> Result<()> {
    let policy = Policy::from_json(&fs::read(file)?)?;
    let mut states = policy.states().to_vec();
    states[0].syscalls.extend([
        Entry::Group(Group::Exec),
        Entry::Call(libc::SYS_execve as u32),
    ]);
    let compiled = policy.with_states(states)?.compile();
    install(
        &seccomp::program(&compiled, 0, Action::Errno, Default::default())?,
        0,
    )?;
    let error = Command::new(&command[0]).args(&command[1..]).exec();
    Err(error).with_context(|| format!("cannot run {}", command[0].display()))
}
