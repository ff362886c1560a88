//! The classic ways to intercept a syscall, each with the least work that gives a
//! verdict. Those that raise a signal are here.

use std::ffi::c_void;
use std::mem::{self, offset_of};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use anyhow::{Context, Result};
use libc::{REG_R8, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RSI, seccomp_data};
use nix::errno::Errno;
use nix::sys::mman::{ProtFlags, mprotect};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use syscomb_policy::seccomp::{Instruction, RET_ALLOW};

use super::monitors;
use super::proof::{GETPID_CODE, getpid_site, refuses};
use crate::contender::Mechanism;
use crate::filter::{self, answer, compare, load};

const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;
const PAGE: usize = 4096;
/// In the sixth register, it takes the handler's own call past the filter.
const PASS: u32 = 0x9a55_9a55;

/// Syscall User Dispatch traps while this is 1.
static SELECTOR: AtomicU8 = AtomicU8::new(1);

impl Mechanism {
    /// The caller has one thread.
    pub(super) fn arm(self) -> Result<()> {
        match self {
            Self::Int3 => handle(Signal::SIGTRAP).and_then(|()| set_breakpoint()),
            Self::Dispatch => handle(Signal::SIGSYS).and_then(|()| turn_dispatch_on()),
            Self::SeccompTrap => {
                handle(Signal::SIGSYS)?;
                filter::install(&on_getpid(libc::SECCOMP_RET_TRAP), 0).map(drop)
            }
            Self::Notification => monitors::notify(&on_getpid(libc::SECCOMP_RET_USER_NOTIF)),
            Self::Ptrace => monitors::trace(),
        }
    }
}

extern "C" fn check_and_run(_: i32, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes an SA_SIGINFO handler the interrupted context.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let [number, a, b, c, d, e] =
        [REG_RAX, REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8].map(|name| registers[name as usize]);
    SELECTOR.store(0, Relaxed);
    registers[REG_RAX as usize] = if refuses(number, a as u64) {
        (-libc::EPERM).into()
    } else {
        // SAFETY: it is the worker's own call, and none of those has a sixth argument.
        match unsafe { libc::syscall(number, a, b, c, d, e, u64::from(PASS)) } {
            -1 => (-Errno::last_raw()).into(),
            result => result,
        }
    };
    SELECTOR.store(1, Relaxed);
}

fn handle(signal: Signal) -> Result<()> {
    let action = SigAction::new(
        SigHandler::SigAction(check_and_run),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the signal is synchronous, and the handler only makes the interrupted call.
    unsafe { sigaction(signal, &action) }?;
    Ok(())
}

fn set_breakpoint() -> Result<()> {
    let code = getpid_site().context("getpid has no syscall instruction")?;
    let site = code.wrapping_add(GETPID_CODE.len() - 2).cast_mut();
    let page = NonNull::new(site.map_addr(|address| address & !(PAGE - 1))).context("no page")?;
    let all = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE | ProtFlags::PROT_EXEC;
    // SAFETY: `int3; nop` replaces the whole instruction, which no thread is running.
    unsafe {
        mprotect(page.cast(), site.addr() + 2 - page.addr().get(), all)?;
        site.cast::<[u8; 2]>().write_volatile([0xcc, 0x90]);
    }
    Ok(())
}

/// Only libc's return from a handler is exempt.
fn turn_dispatch_on() -> Result<()> {
    // SAFETY: an action is plain data, which the call fills in.
    let action = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSYS, ptr::null(), &raw mut action);
        action
    };
    let restorer = action.sa_restorer.context("libc set no restorer")? as usize;
    arm_dispatch(restorer..restorer + 16)
}

pub(super) fn arm_dispatch(exempt: Range<usize>) -> Result<()> {
    let (option, selector) = (PR_SET_SYSCALL_USER_DISPATCH, SELECTOR.as_ptr());
    // SAFETY: the selector is static.
    Errno::result(unsafe { libc::prctl(option, 1_u64, exempt.start, exempt.len(), selector) })?;
    Ok(())
}

fn on_getpid(verdict: u32) -> [Instruction; 6] {
    [
        load(offset_of!(seccomp_data, nr)),
        compare(libc::SYS_getpid as u32, 0, 3),
        load(offset_of!(seccomp_data, args) + 5 * size_of::<u64>()),
        compare(PASS, 1, 0),
        answer(verdict),
        answer(RET_ALLOW),
    ]
}
