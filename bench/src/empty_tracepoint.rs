//! A program on `sys_enter` that does nothing: the least that the guard could cost there.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use anyhow::{Context, Result};
use nix::errno::Errno;

const PROGRAM_LOAD: libc::c_long = 5;
const RAW_TRACEPOINT_OPEN: libc::c_long = 17;
const RAW_TRACEPOINT_PROGRAM: u64 = 17;
/// `r0 = 0; exit`
static INSTRUCTIONS: [u64; 2] = [0xb7, 0x95];

/// It stays until the result is dropped.
pub fn attach() -> Result<OwnedFd> {
    let kind_and_length = RAW_TRACEPOINT_PROGRAM | (INSTRUCTIONS.len() as u64) << 32;
    let load = [
        kind_and_length,
        INSTRUCTIONS.as_ptr() as u64,
        c"".as_ptr() as u64,
    ];
    let program = bpf(PROGRAM_LOAD, &load)?;
    bpf(
        RAW_TRACEPOINT_OPEN,
        &[c"sys_enter".as_ptr() as u64, program.as_raw_fd() as u64],
    )
}

fn bpf(command: libc::c_long, attributes: &[u64]) -> Result<OwnedFd> {
    // SAFETY: both commands only read their attributes and the statics that those point to.
    let result = unsafe {
        libc::syscall(
            libc::SYS_bpf,
            command,
            attributes.as_ptr(),
            size_of_val(attributes),
        )
    };
    let descriptor =
        Errno::result(result).context("cannot attach an empty program to sys_enter")?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}
