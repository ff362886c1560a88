//! Whether the library will be loaded into the program that an exec names.

use syscomb_symbols::{HEAD_SIZE, Image, classify};

use crate::run::run;
use crate::sys::file::{File, status_at};
use crate::sys::{Call, Errno, Text, call, memory};
use crate::thread::Thread;

/// The kernel's limit on `#!` lines that name further scripts.
const INTERPRETER_DEPTH: usize = 5;
const UNREADABLE: &str = "it cannot be read, and may be statically linked";
pub const GAINS_PRIVILEGE: &str =
    "it gains privileges, and the dynamic loader then ignores LD_PRELOAD";

#[derive(Clone, Copy)]
pub struct Target {
    pub directory: i32,
    /// The address of a C string.
    pub path: u64,
    pub flags: i32,
    /// The address of `argv`, or 0.
    pub arguments: u64,
}

impl Target {
    fn at(path: u64) -> Target {
        Target {
            directory: libc::AT_FDCWD,
            path,
            flags: 0,
            arguments: 0,
        }
    }
}

#[derive(PartialEq, Eq)]
pub enum Prospect {
    Followed,
    /// The kernel will refuse the exec, and say why.
    Fails,
    Lost(&'static str),
}

pub struct Inspection {
    pub prospect: Prospect,
    /// The program would gain some, but for our `no_new_privs`.
    pub loses_privilege: bool,
}

pub fn inspect(thread: &Thread, target: Target) -> Inspection {
    let mut is_privileged = false;
    let prospect = match inspect_file(thread, target, INTERPRETER_DEPTH, &mut is_privileged) {
        Prospect::Followed if !can_read_library(thread) => {
            Prospect::Lost("libsyscomb.so cannot be read by this user or from this root")
        }
        prospect => prospect,
    };
    Inspection {
        prospect,
        loses_privilege: is_privileged && run().plan.no_new_privs,
    }
}

/// `access` judges by the real uid and without capabilities, as things stand after an exec.
fn can_read_library(thread: &Thread) -> bool {
    let access = call!(SYS_access, run().library.as_ptr(), libc::R_OK);
    // SAFETY: the kernel only reads the path.
    !thread.may(&access) || unsafe { access.make() }.is_ok()
}

/// Sets `is_privileged` by the file that the kernel loads in the end.
fn inspect_file(
    thread: &Thread,
    target: Target,
    depth: usize,
    is_privileged: &mut bool,
) -> Prospect {
    let lookup = target.flags & (libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW);
    // First, because opening a device or a FIFO has effects.
    let status = match status_at(thread, target.directory, target.path, lookup) {
        Ok(status) => status,
        Err(Errno(libc::EPERM)) => return doubtful(UNREADABLE),
        Err(_) => return Prospect::Fails,
    };
    if status.st_mode & libc::S_IFMT != libc::S_IFREG || status.st_mode & 0o111 == 0 || depth == 0 {
        return Prospect::Fails;
    }
    *is_privileged = changes_ids(thread, &status);
    let mut head = [0; HEAD_SIZE + 1];
    let Ok((file, length)) = open(thread, target).and_then(|file| {
        file.read_at(0, &mut head[..HEAD_SIZE])
            .map(|length| (file, length))
    }) else {
        return doubtful(UNREADABLE);
    };
    let has_capabilities = gains_capabilities(thread, &file);
    *is_privileged |= has_capabilities;
    match classify(&head[..length], |offset, buffer| {
        file.read_at(offset, buffer).unwrap_or(0)
    }) {
        Image::Glibc if has_capabilities || starts_with_two_ids(thread, &status) => {
            Prospect::Lost(GAINS_PRIVILEGE)
        }
        Image::Glibc if is_loader(thread, &status) => match loaders_program(target) {
            Some(path) => inspect_file(thread, Target::at(path), depth - 1, &mut false),
            None => doubtful("with these arguments the dynamic loader may run a static program"),
        },
        Image::Glibc if lacks_address_space(thread, &status) => {
            doubtful("RLIMIT_AS may leave no room for libsyscomb.so")
        }
        Image::Glibc => Prospect::Followed,
        Image::Static => Prospect::Lost("it is statically linked"),
        Image::OtherLoader => Prospect::Lost("it does not use glibc's dynamic loader"),
        Image::Foreign => Prospect::Lost("it is not an x86-64 program"),
        // Most often ENOEXEC. If binfmt_misc runs it unseen, the collector says so.
        Image::Unknown => Prospect::Followed,
        Image::Script { interpreter } => {
            drop(file);
            head[interpreter.end] = 0;
            let path = head[interpreter.start..].as_ptr() as u64;
            inspect_file(thread, Target::at(path), depth - 1, is_privileged)
        }
    }
}

/// Hope is good enough unless the interposer is all that enforces.
fn doubtful(reason: &'static str) -> Prospect {
    match run().plan.enforcing().is_some() && !run().plan.has_kernel_layer() {
        true => Prospect::Lost(reason),
        false => Prospect::Followed,
    }
}

fn is_loader(thread: &Thread, status: &libc::stat) -> bool {
    let loader = status_at(
        thread,
        libc::AT_FDCWD,
        c"/lib64/ld-linux-x86-64.so.2".as_ptr() as u64,
        0,
    );
    loader.is_ok_and(|loader| (loader.st_dev, loader.st_ino) == (status.st_dev, status.st_ino))
}

/// The program that the loader, run as a command, is given by a path and with no option.
fn loaders_program(loader: Target) -> Option<u64> {
    let [_, program] = memory::read::<[u64; 2]>(loader.arguments).ok()?;
    let mut buffer = [0; HEAD_SIZE];
    let path = memory::read_string(program, &mut buffer).ok()?;
    (path.contains(&b'/') && !path.starts_with(b"-")).then_some(program)
}

/// The dynamic loader goes on without a preloaded library that it cannot map.
fn lacks_address_space(thread: &Thread, status: &libc::stat) -> bool {
    const MARGIN: u64 = 16 << 20;
    let mut limits = [u64::MAX; 2];
    // SAFETY: the kernel writes the two limits.
    let _ = unsafe {
        thread.spend(call!(
            SYS_prlimit64,
            0,
            libc::RLIMIT_AS,
            0,
            limits.as_mut_ptr()
        ))
    };
    limits[0] < status.st_size as u64 + MARGIN
}

fn open(thread: &Thread, target: Target) -> Result<File<'_>, Errno> {
    if memory::read::<u8>(target.path)? != 0 {
        return File::open_at(thread, target.directory, target.path, libc::O_RDONLY);
    }
    // The program's descriptor may be O_PATH, or in the middle of a read.
    let link = Text::<32>::new(format_args!("/proc/self/fd/{}", target.directory));
    File::open_at(
        thread,
        libc::AT_FDCWD,
        link.bytes().as_ptr() as u64,
        libc::O_RDONLY,
    )
}

/// The answer to a call that writes no memory, if the state allows it.
fn ask(thread: &Thread, call: Call) -> Option<u64> {
    // SAFETY: only ids, and an attribute's size, are asked for.
    unsafe { thread.spend(call) }.ok()
}

/// The effective uid and gid that the file's mode asks for.
fn ids_of(status: &libc::stat) -> [Option<u64>; 2] {
    let has = |bits| status.st_mode & bits == bits;
    [
        has(libc::S_ISUID).then_some(status.st_uid.into()),
        has(libc::S_ISGID | libc::S_IXGRP).then_some(status.st_gid.into()),
    ]
}

/// Also where the state cannot ask for its own ids.
fn changes_ids(thread: &Thread, status: &libc::stat) -> bool {
    let own = [call!(SYS_geteuid), call!(SYS_getegid)];
    let mut ids = ids_of(status).into_iter().zip(own);
    ids.any(|(new, own)| new.is_some() && new != ask(thread, own))
}

/// With these, or with file capabilities, the kernel sets `AT_SECURE`.
fn starts_with_two_ids(thread: &Thread, status: &libc::stat) -> bool {
    let own = [
        (call!(SYS_getuid), call!(SYS_geteuid)),
        (call!(SYS_getgid), call!(SYS_getegid)),
    ];
    let mut ids = ids_of(status).into_iter().zip(own);
    ids.any(|(new, (real, effective))| {
        let new = new.filter(|_| !run().plan.no_new_privs);
        let effective = new.or_else(|| ask(thread, effective));
        (ask(thread, real).zip(effective)).is_some_and(|(real, effective)| real != effective)
    })
}

fn gains_capabilities(thread: &Thread, file: &File) -> bool {
    let name = c"security.capability".as_ptr();
    ask(thread, call!(SYS_fgetxattr, file.descriptor, name)).is_some()
        && ask(thread, call!(SYS_getuid)) != Some(0)
}
