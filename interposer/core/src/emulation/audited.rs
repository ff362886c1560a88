//! Makes an audited call, and finds out what its arguments and result alone do not tell.
//!
//! Each way of finding out is taken only if the state allows it, and none changes what the
//! program sees.

use core::mem::MaybeUninit;

use libc::{
    O_CREAT, O_EXCL, O_PATH, O_TRUNC, O_WRONLY, SYS_accept, SYS_accept4, SYS_bind, SYS_close,
    SYS_creat, SYS_fcntl, SYS_open, SYS_openat, SYS_wait4, SYS_waitid,
};
use syscomb_events::Outcome;

use crate::events::audit;
use crate::events::calls::{outcome_of, post_call};
use crate::signals::perform;
use crate::state::Thread;
use crate::sys::{Errno, Failure, Syscall, SyscallResult, call, memory};

const ADDRESS_SIZE: usize = size_of::<libc::sockaddr_storage>();

#[expect(non_upper_case_globals)]
#[inline(never)]
pub fn make(thread: &Thread, call: Syscall) -> SyscallResult {
    let [first, second, ..] = call.args;
    match call.number.into() {
        SYS_open => open(thread, call, call, 1),
        SYS_openat => open(thread, call, call, 2),
        SYS_creat => {
            let flags = O_CREAT | O_WRONLY | O_TRUNC;
            let same = call!(SYS_openat, libc::AT_FDCWD, first, flags, second);
            open(thread, call, same, 2)
        }
        SYS_accept | SYS_accept4 => accept(thread, call),
        SYS_bind => bind(thread, call),
        SYS_wait4 => wait4(thread, call),
        SYS_waitid => waitid(thread, call),
        SYS_close => {
            // First, as another thread may be given the number the moment that it is free.
            post_call(thread, &call, Outcome::Returned(0), None);
            perform(thread, call)
        }
        SYS_fcntl
            if !matches!(
                second as i32,
                libc::F_DUPFD | libc::F_DUPFD_CLOEXEC | libc::F_SETFD
            ) =>
        {
            perform(thread, call)
        }
        _ => {
            let answer = perform(thread, call);
            outcome_of(answer).inspect(|&outcome| audit::record(thread, &call, outcome));
            answer
        }
    }
}

fn told(
    thread: &Thread,
    call: Syscall,
    answer: SyscallResult,
    created: Option<bool>,
) -> SyscallResult {
    outcome_of(answer).inspect(|&outcome| post_call(thread, &call, outcome, created));
    answer
}

/// Tries with `O_EXCL` first, which succeeds only in making the file. `same` does what `call`
/// does, and has its flags in argument `index`.
fn open(thread: &Thread, call: Syscall, same: Syscall, index: usize) -> SyscallResult {
    let flags = same.args[index];
    let exclusive = same.with(index, flags | O_EXCL as u64);
    let mut created = None;
    if flags as i32 & (O_CREAT | O_EXCL | O_PATH) == O_CREAT && thread.may_make(&exclusive) {
        match perform(thread, exclusive) {
            Err(Failure::Errno(Errno(libc::EEXIST))) => created = is_dangling(thread, same, index),
            Err(Failure::Errno(errno)) if errno.0 != libc::EINTR => {}
            answer => return told(thread, call, answer, Some(true)),
        }
    }
    told(thread, call, perform(thread, call), created)
}

/// `O_EXCL` stops at a symbolic link, where the real call goes on and makes what it leads to.
fn is_dangling(thread: &Thread, open: Syscall, index: usize) -> Option<bool> {
    if open.args[index] as i32 & libc::O_NOFOLLOW != 0 {
        return Some(false);
    }
    let directory = (index.checked_sub(2)).map_or(libc::AT_FDCWD as u64, |at| open.args[at]);
    let (path, mut status) = (open.args[index - 1], MaybeUninit::<libc::stat>::uninit());
    let ask = call!(SYS_newfstatat, directory, path, status.as_mut_ptr(), 0);
    // SAFETY: the kernel writes within `status`.
    match unsafe { thread.syscall(ask) } {
        Ok(_) => Some(false),
        Err(errno) => (errno.0 == libc::ENOENT).then_some(true),
    }
}

/// Asks for the peer's address if the program does not, and tells none that was cut short.
fn accept(thread: &Thread, call: Syscall) -> SyscallResult {
    let tell = |call, answer| match answer {
        // An event loop ends each round with one of these.
        Err(Failure::Errno(Errno(libc::EAGAIN))) => answer,
        _ => told(thread, call, answer, None),
    };
    let (mut peer, mut length) = ([0u8; ADDRESS_SIZE], ADDRESS_SIZE as u32);
    let asking = (call.with(1, peer.as_mut_ptr() as u64)).with(2, &raw mut length as u64);
    if call.args[1] == 0 && thread.may_make(&asking) {
        match perform(thread, asking) {
            // A family without peers, such as `AF_ALG`, fails only because it was asked for one.
            Err(Failure::Errno(Errno(libc::ECONNABORTED))) => {}
            answer => return tell(asking, answer),
        }
    }
    let read_length = || (call.args[1] != 0).then(|| memory::read::<u32>(call.args[2]).ok());
    let room = read_length();
    let answer = perform(thread, call);
    match answer.is_ok() && read_length() > room {
        true => tell(call.with(1, 0), answer),
        false => tell(call, answer),
    }
}

/// Tells the address that the socket got, as the kernel may have chosen the port or the name.
fn bind(thread: &Thread, call: Syscall) -> SyscallResult {
    let answer = perform(thread, call);
    let (mut address, mut length) = ([0u8; ADDRESS_SIZE], ADDRESS_SIZE as u32);
    let ask = call!(
        SYS_getsockname,
        call.args[0],
        address.as_mut_ptr(),
        &raw mut length
    );
    // SAFETY: the kernel writes within the two locals.
    let call = match answer.is_ok() && unsafe { thread.syscall(ask) }.is_ok() {
        true => call.with(1, address.as_ptr() as u64).with(2, length.into()),
        false => call,
    };
    told(thread, call, answer, None)
}

/// Asks how the child ended if the program does not.
fn wait4(thread: &Thread, call: Syscall) -> SyscallResult {
    let mut status = 0u32;
    let call = asking(thread, call, 1, &raw mut status as u64);
    match perform(thread, call) {
        answer @ Ok(1..) => told(thread, call, answer, None),
        answer => answer,
    }
}

/// Tells of a child's end as `wait4` would.
fn waitid(thread: &Thread, call: Syscall) -> SyscallResult {
    let mut info = [0u32; size_of::<libc::siginfo_t>() / 4];
    let call = asking(thread, call, 2, info.as_mut_ptr() as u64);
    let result = perform(thread, call)?;
    let [_, _, code, _, child, _, status] =
        memory::read::<[u32; 7]>(call.args[2]).unwrap_or_default();
    let status = match code as i32 {
        libc::CLD_EXITED => status << 8,
        libc::CLD_KILLED | libc::CLD_DUMPED => status,
        _ => return Ok(result),
    };
    let same = call!(SYS_wait4, child, &raw const status);
    post_call(thread, &same, Outcome::Returned(child.into()), None);
    Ok(result)
}

/// `call`, with `buffer` for an argument in which it declines a result.
fn asking(thread: &Thread, call: Syscall, index: usize, buffer: u64) -> Syscall {
    let asking = call.with(index, buffer);
    if call.args[index] == 0 && thread.may_make(&asking) {
        asking
    } else {
        call
    }
}
