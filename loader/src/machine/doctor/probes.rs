//! Small experiments. Each runs in a child of its own, since some cannot be undone.

use std::ptr;

use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
use nix::errno::Errno;
use nix::sys::prctl;
use syscomb_policy::seccomp::{Instruction, RET_ALLOW};

use crate::launch::add_filter;

const PAGE: usize = 4096;
const PR_SET_SYSCALL_USER_DISPATCH: libc::c_long = 59;
const PR_SYS_DISPATCH_ON: libc::c_long = 1;
const HWCAP2_FSGSBASE: u64 = 1 << 1;

pub fn syscall_user_dispatch() -> nix::Result<()> {
    static LET_CALLS_THROUGH: u8 = 0;
    let (option, mode) = (PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON);
    // SAFETY: the selector is static and never asks for a trap.
    let result = unsafe {
        libc::syscall(
            libc::SYS_prctl,
            option,
            mode,
            0usize,
            0usize,
            &LET_CALLS_THROUGH,
        )
    };
    Errno::result(result).map(drop)
}

pub fn fsgsbase() -> Result<(), String> {
    // SAFETY: `getauxval` takes no pointers.
    match unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE {
        0 => Err("not enabled".to_owned()),
        _ => Ok(()),
    }
}

pub fn seccomp_filter() -> nix::Result<()> {
    prctl::set_no_new_privs()?;
    add_filter(&[Instruction {
        code: (libc::BPF_RET | libc::BPF_K) as u16,
        jt: 0,
        jf: 0,
        k: RET_ALLOW,
    }])
}

pub fn page_zero() -> nix::Result<()> {
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    // SAFETY: the flags replace no mapping.
    let page = unsafe { libc::mmap(ptr::null_mut(), PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) };
    if page.is_null() {
        Ok(())
    } else {
        Err(Errno::last())
    }
}

pub fn protection_keys() -> nix::Result<()> {
    // SAFETY: a new key changes no mapping.
    match Errno::result(unsafe { libc::syscall(libc::SYS_pkey_alloc, 0usize, 0usize) }) {
        // How the kernel says that the CPU has none.
        Err(Errno::ENOSPC | Errno::EINVAL) => Err(Errno::ENOSYS),
        result => result.map(drop),
    }
}

/// Does to one page of our own code what patching a site does.
pub fn writable_code() -> nix::Result<()> {
    let page = (writable_code as *mut u8).map_addr(|address| address & !(PAGE - 1));
    // SAFETY: the page stays executable, and the byte gets the value that it had.
    unsafe {
        Errno::result(libc::mprotect(
            page.cast(),
            PAGE,
            PROT_READ | PROT_WRITE | PROT_EXEC,
        ))?;
        page.write_volatile(page.read_volatile());
        Errno::result(libc::mprotect(page.cast(), PAGE, PROT_READ | PROT_EXEC)).map(drop)
    }
}
