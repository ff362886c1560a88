//! The preload check: whether the program that an exec starts will have the library.
//!
//! The command asks before the first exec, and the core before each later one. There this runs
//! between a syscall site and the kernel, so it neither allocates nor panics.

use core::ffi::CStr;

use libc::{EACCES, ELOOP, EPERM, S_IFMT, S_IFREG, S_ISGID, S_ISUID, S_IXGRP};
use thiserror::Error;

use crate::image::{HEAD_SIZE, Image, classify, loaded_size};

/// How many files the kernel opens for one exec: five scripts and a program.
const CHAIN_LIMIT: usize = 6;
/// With less address space beside the program's own segments, the dynamic loader may go on without
/// the library. With this much it maps it, and whatever fails later stops the program.
const ROOM_FOR_LIBRARY: u64 = 10 << 20;

/// A file that an exec involves.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    /// The one that the call names.
    Target,
    /// From a `#!` line.
    Interpreter(&'a CStr),
    /// The program that the dynamic loader is given, when it is run as a command.
    Argument(&'a CStr),
}

/// The ids that the exec is made with: the user's, then the group's. `None` if one is not known.
#[derive(Clone, Copy)]
pub struct Credentials {
    pub real: [Option<u32>; 2],
    pub effective: [Option<u32>; 2],
    pub no_new_privs: bool,
}

/// The process that is about to exec.
pub trait Host {
    type File;

    /// The mode, owner and group, or an errno. `EPERM` says that the host may not ask.
    fn status(&mut self, name: Name<'_>) -> Result<(u32, [u32; 2]), i32>;
    /// For reading. It follows [`Host::status`] of the same name.
    fn open(&self, name: Name<'_>) -> Option<Self::File>;
    /// Returns how many bytes it read.
    fn read_at(&self, file: &Self::File, offset: u64, buffer: &mut [u8]) -> usize;
    fn has_capabilities(&self, file: &Self::File) -> bool;
    fn is_on_nosuid_mount(&self, file: &Self::File) -> bool;
    /// `None` past the last, or if it does not fit.
    fn argument<'a>(&self, index: usize, buffer: &'a mut [u8]) -> Option<&'a CStr>;
    /// Whether one of the new program's variables starts so.
    fn has_variable(&self, prefix: &[u8]) -> bool;
    fn credentials(&self) -> Credentials;
    fn address_space_limit(&self) -> u64;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preload {
    Loaded,
    /// The kernel will refuse the exec, with this errno.
    ExecFails(i32),
    /// The kernel's own formats would answer `ENOEXEC`, but `binfmt_misc` may know it.
    UnknownFormat,
    /// The dynamic loader will print something and exit, as for `ldd`.
    OnlyLists,
    Ignored(Reason),
    Doubtful(Reason),
}

/// Each continues a sentence about the last file that was looked at.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Reason {
    #[error("is statically linked")]
    Static,
    #[error("uses another dynamic loader than glibc's")]
    OtherLoader,
    #[error("is not an x86-64 program")]
    Foreign,
    #[error("is setuid or setgid")]
    SetId,
    #[error("has file capabilities")]
    Capabilities,
    #[error("would start with different real and effective ids")]
    TwoIds,
    #[error("is unreadable, and may be statically linked")]
    Unreadable,
    #[error("may run a static program, given these arguments")]
    LoaderArguments,
    #[error("has too little address space under RLIMIT_AS")]
    AddressSpace,
}

pub struct Check {
    pub preload: Preload,
    /// Whether the program would gain a privilege, were it not for `no_new_privs`.
    pub asks_for_privilege: bool,
}

#[inline(never)]
pub fn check(host: &mut impl Host) -> Check {
    let mut asks_for_privilege = false;
    let preload = match follow(host, &mut asks_for_privilege) {
        Preload::Loaded if host.has_variable(b"LD_TRACE_LOADED_OBJECTS=") => Preload::OnlyLists,
        preload => preload,
    };
    Check {
        preload,
        asks_for_privilege,
    }
}

fn follow(host: &mut impl Host, asks_for_privilege: &mut bool) -> Preload {
    let mut path = [0; HEAD_SIZE + 1];
    for depth in 0..CHAIN_LIMIT {
        let name = match depth {
            0 => Name::Target,
            _ => Name::Interpreter(CStr::from_bytes_until_nul(&path).unwrap_or_default()),
        };
        let mut head = [0; HEAD_SIZE];
        let file = match read(host, name, &mut head) {
            Ok(file) => file,
            Err(preload) => return preload,
        };
        if let Image::Script { interpreter } = file.image {
            path[..interpreter.len()].copy_from_slice(&head[interpreter.clone()]);
            path[interpreter.len()] = 0;
            continue;
        }
        let secure_exec;
        (secure_exec, *asks_for_privilege) = privileges(host, &file);
        return match (&file.image, secure_exec) {
            (Image::Glibc | Image::GlibcLoader, Some(reason)) => Preload::Ignored(reason),
            (Image::GlibcLoader, None) if depth == 0 => behind_loader(host),
            // Its arguments are then the script's line and path.
            (Image::GlibcLoader, None) => Preload::Doubtful(Reason::LoaderArguments),
            _ => of_program(host, &file, &head),
        };
    }
    Preload::ExecFails(ELOOP)
}

struct Executable<File> {
    /// `None` if it may be executed, but not read.
    open: Option<File>,
    image: Image,
    mode: u32,
    owner: [u32; 2],
}

fn read<H: Host>(
    host: &mut H,
    name: Name<'_>,
    head: &mut [u8; HEAD_SIZE],
) -> Result<Executable<H::File>, Preload> {
    // First, because opening a device or a FIFO has effects.
    let (mode, owner) = host.status(name).map_err(|errno| match errno {
        EPERM => Preload::Doubtful(Reason::Unreadable),
        errno => Preload::ExecFails(errno),
    })?;
    // The dynamic loader maps its program, and so needs no right to execute it.
    let is_executable = mode & 0o111 != 0 || matches!(name, Name::Argument(_));
    if mode & S_IFMT != S_IFREG || !is_executable {
        return Err(Preload::ExecFails(EACCES));
    }
    let open = host.open(name);
    let image = open.as_ref().map_or(Image::Glibc, |file| {
        let length = host.read_at(file, 0, head);
        classify(&head[..length], |at, buffer| host.read_at(file, at, buffer))
    });
    Ok(Executable {
        open,
        image,
        mode,
        owner,
    })
}

fn of_program<H: Host>(host: &H, program: &Executable<H::File>, head: &[u8]) -> Preload {
    let Some(file) = &program.open else {
        return Preload::Doubtful(Reason::Unreadable);
    };
    let lacks_room = || {
        let limit = host.address_space_limit();
        let size = || loaded_size(head, |at, buffer| host.read_at(file, at, buffer));
        limit != u64::MAX && limit < size().saturating_add(ROOM_FOR_LIBRARY)
    };
    match program.image {
        Image::Glibc if lacks_room() => Preload::Ignored(Reason::AddressSpace),
        Image::Glibc | Image::GlibcLoader => Preload::Loaded,
        Image::Static => Preload::Ignored(Reason::Static),
        Image::OtherLoader => Preload::Ignored(Reason::OtherLoader),
        Image::Foreign => Preload::Ignored(Reason::Foreign),
        Image::Script { .. } | Image::Unknown => Preload::UnknownFormat,
    }
}

/// Why the kernel would set `AT_SECURE`, under which `LD_PRELOAD` is ignored; and
/// [`Check::asks_for_privilege`].
fn privileges<H: Host>(host: &H, program: &Executable<H::File>) -> (Option<Reason>, bool) {
    let Credentials {
        real,
        effective,
        no_new_privs,
    } = host.credentials();
    let file = program.open.as_ref();
    let set_id = |index: usize, bits| (program.mode & bits == bits).then_some(program.owner[index]);
    let mut new = [set_id(0, S_ISUID), set_id(1, S_ISGID | S_IXGRP)];
    let mut has_capabilities =
        real[0] != Some(0) && file.is_some_and(|it| host.has_capabilities(it));
    let is_special = has_capabilities || new != [None; 2];
    if is_special && file.is_some_and(|file| host.is_on_nosuid_mount(file)) {
        (new, has_capabilities) = ([None; 2], false);
    }
    let changes_id = (0..2).any(|index| new[index].is_some() && new[index] != effective[index]);
    if no_new_privs {
        new = [None; 2];
    }
    let differs = |index: usize, id: Option<u32>| id.zip(real[index]).is_some_and(|(a, b)| a != b);
    let reason = match () {
        () if has_capabilities => Some(Reason::Capabilities),
        () if (0..2).any(|index| differs(index, new[index])) => Some(Reason::SetId),
        () if (0..2).any(|index| differs(index, new[index].or(effective[index]))) => {
            Some(Reason::TwoIds)
        }
        () => None,
    };
    (reason, changes_id || has_capabilities)
}

/// Run as a command, the dynamic loader execs a static program without preloading.
#[inline(never)]
fn behind_loader(host: &mut impl Host) -> Preload {
    let mut buffer = [0; libc::PATH_MAX as usize];
    let mut index = 1;
    loop {
        let Some(argument) = host.argument(index, &mut buffer) else {
            // It prints its usage, or the path is too long to open.
            return match index {
                1 => Preload::OnlyLists,
                _ => Preload::Doubtful(Reason::LoaderArguments),
            };
        };
        index += match argument.to_bytes() {
            b"--help"
            | b"--list"
            | b"--list-diagnostics"
            | b"--list-tunables"
            | b"--verify"
            | b"--version" => return Preload::OnlyLists,
            b"--inhibit-cache" => 1,
            b"--argv0"
            | b"--audit"
            | b"--glibc-hwcaps-mask"
            | b"--glibc-hwcaps-prepend"
            | b"--inhibit-rpath"
            | b"--library-path"
            | b"--preload" => 2,
            // An option of a later glibc, or a name that it looks for among libraries.
            word if word.starts_with(b"--") || !word.contains(&b'/') => {
                return Preload::Doubtful(Reason::LoaderArguments);
            }
            _ => {
                let mut head = [0; HEAD_SIZE];
                return match read(host, Name::Argument(argument), &mut head) {
                    Ok(program) => match of_program(host, &program, &head) {
                        Preload::UnknownFormat => Preload::OnlyLists,
                        preload => preload,
                    },
                    // The exec succeeds, and the loader prints an error.
                    Err(Preload::ExecFails(_)) => Preload::OnlyLists,
                    Err(preload) => preload,
                };
            }
        };
    }
}
