//! The first exec in a container, as [`syscomb_config::container`] describes it.

use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;
use core::convert::Infallible;
use core::ffi::CStr;

use libc::{EACCES, ENOENT, ENOTDIR, RLIMIT_NOFILE};
use syscomb_config::container::Greeting;
use syscomb_config::handover::{DESCRIPTORS_END, HANDOVER, Handover, PROGRAM_FILE};

use super::stack::Stack;
use crate::emulation::exec::{self, NotStarted};
use crate::entry::start::{Inheritance, failed, join_without_program};
use crate::policy::landlock;
use crate::state::Thread;
use crate::sys::{self, Errno, call, standard_error};

/// What `sendmsg` takes to pass the run's descriptors.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    numbers: [i32; PROGRAM_FILE],
}

/// `library` is that file's descriptor. The error is syscomb's own.
pub fn exec_command(stack: &Stack, library: i32) -> Result<Infallible, String> {
    let handover = ask_for_run(library + 1)?;
    // SAFETY: nothing else knows these three.
    (library - 1..=library + 1).for_each(|number| _ = unsafe { call!(SYS_close, number).make() });
    let caller = Thread::new();
    join_without_program(&caller, Inheritance::by_descriptor(handover)?)?;

    let (name, arguments, variables) = stack.command().ok_or("the container has no command")?;
    let mut obstacle = NotStarted::Refused(Errno(ENOENT));
    for path in candidates(name, stack.environment.get("PATH").unwrap_or_default()) {
        match exec::first(
            &caller,
            call!(SYS_execve, path.as_ptr(), arguments, variables),
            handover,
        ) {
            NotStarted::Refused(Errno(ENOENT | ENOTDIR)) => {}
            denied @ NotStarted::Refused(Errno(EACCES)) => obstacle = denied,
            other => {
                obstacle = other;
                break;
            }
        }
    }
    standard_error::say(format_args!("cannot run {name:?}: {obstacle}"), |_| true);
    // As a shell has it.
    sys::exit_process(if matches!(obstacle, NotStarted::Refused(Errno(ENOENT))) {
        127
    } else {
        126
    })
}

fn candidates(name: &CStr, folders: &[u8]) -> Vec<CString> {
    if name.to_bytes().contains(&b'/') {
        return [name.into()].into();
    }
    let folders = folders
        .split(|&byte| byte == b':')
        .filter(|it| !it.is_empty());
    Vec::from_iter(
        folders.flat_map(|folder| CString::new([folder, b"/", name.to_bytes()].concat())),
    )
}

fn ask_for_run(socket: i32) -> Result<Handover, String> {
    let (mut needs_landlock, mut text) = (0u8, [0u8; 4096]);
    // SAFETY: all zeros is valid for both. Each call writes no more than the size that it is given.
    let (length, rights) = unsafe {
        let (mut message, mut rights): (libc::msghdr, Rights) = core::mem::zeroed();
        let mut part = libc::iovec {
            iov_base: text.as_mut_ptr().cast(),
            iov_len: text.len(),
        };
        (message.msg_iov, message.msg_iovlen) = (&raw mut part, 1);
        (message.msg_control, message.msg_controllen) =
            ((&raw mut rights).cast(), size_of::<Rights>());
        let mut converse = || {
            call!(SYS_read, socket, &raw mut needs_landlock, 1).make()?;
            let greeting = Greeting {
                pid: call!(SYS_getpid).make()? as u32,
                landlock: if needs_landlock == 0 {
                    Ok(0)
                } else {
                    landlock::abi()
                },
            };
            let greeting = greeting.encode();
            call!(
                SYS_sendto,
                socket,
                greeting.as_ptr(),
                greeting.len(),
                libc::MSG_NOSIGNAL
            )
            .make()?;
            call!(SYS_recvmsg, socket, &raw mut message).make()
        };
        (
            converse().map_err(failed("reach syscomb's monitor on the host"))?,
            rights,
        )
    };
    let text = &text[..length as usize];
    if rights.header.cmsg_len != size_of::<Rights>() {
        return Err(match text.starts_with(HANDOVER) || text.is_empty() {
            true => "syscomb's monitor on the host has not handed the policy over".into(),
            false => String::from_utf8_lossy(text).into_owned(),
        });
    }
    let value = CStr::from_bytes_until_nul(text)
        .ok()
        .and_then(|it| it.to_bytes().strip_prefix(HANDOVER));
    let mut handover = value
        .and_then(Handover::decode)
        .ok_or("the handover is damaged")?;
    let numbers = move_up(rights.numbers).map_err(failed("make room for syscomb's descriptors"))?;
    (handover.descriptors.iter_mut().flatten().zip(numbers))
        .for_each(|(descriptor, number)| descriptor.number = number);
    Ok(handover)
}

/// To where the command puts them on the host.
fn move_up(mut numbers: [i32; PROGRAM_FILE]) -> Result<[i32; PROGRAM_FILE], Errno> {
    let mut limits = [0u64; 2];
    // SAFETY: the kernel reads or writes two limits, and only our own descriptors are closed.
    unsafe {
        call!(SYS_prlimit64, 0, RLIMIT_NOFILE, 0, limits.as_mut_ptr()).make()?;
        let end = limits[1].min(DESCRIPTORS_END);
        call!(
            SYS_prlimit64,
            0,
            RLIMIT_NOFILE,
            [limits[0].max(end), limits[1]].as_ptr()
        )
        .make()?;
        for number in &mut numbers {
            let lowest = end.saturating_sub(PROGRAM_FILE as u64);
            let moved = call!(SYS_fcntl, *number, libc::F_DUPFD, lowest).make()?;
            call!(SYS_close, core::mem::replace(number, moved as i32)).make()?;
        }
        call!(SYS_prlimit64, 0, RLIMIT_NOFILE, limits.as_ptr()).make()?;
    }
    Ok(numbers)
}
