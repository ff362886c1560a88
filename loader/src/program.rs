//! Finding the first program as `execvp` would, and whether it will load the library.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, ptr};

use anyhow::anyhow;
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::statvfs::{FsFlags, fstatvfs};
use nix::unistd::{AccessFlags, eaccess, getegid, geteuid, getgid, getuid};
use syscomb_symbols::{GLIBC_LOADER, HEAD_SIZE, Image, classify};

use crate::console;
use crate::failure::Failure;

const DEFAULT_PATH: &str = "/bin:/usr/bin";
const SHELL: &str = "/bin/sh";
const SETUID: &str = "is setuid or setgid";
/// How many files the kernel opens for one exec: five scripts and a program.
const CHAIN_LIMIT: usize = 6;

pub struct Program {
    pub path: PathBuf,
    pub arguments: Vec<OsString>,
    /// The file that the kernel loads, after any `#!` lines.
    pub elf: PathBuf,
    /// Why the library would not be loaded, as a sentence about the file at fault.
    pub obstacle: Option<String>,
    /// It is setuid or setgid, and would lose the library if that took effect.
    pub needs_no_new_privs: bool,
}

impl Program {
    /// `no_new_privs` says whether that flag can be set before the exec, and
    /// `new_ids` are the uid and gid that it will be made with, if not our own.
    pub fn find(
        command: Vec<OsString>,
        no_new_privs: bool,
        new_ids: Option<(u32, u32)>,
    ) -> Result<Program, Failure> {
        let name = Path::new(&command[0]);
        let path = search(name).map_err(|cause| Failure::cannot_run(name, cause))?;
        let mut program = Program {
            path,
            arguments: command,
            elf: PathBuf::new(),
            obstacle: None,
            needs_no_new_privs: false,
        };
        let mut last = follow_scripts(&program.path)?;
        // Decided here and not by trying, or binfmt_misc could start a program we never saw.
        if last.image == Some(Image::Unknown) {
            let script = std::mem::replace(&mut program.path, SHELL.into());
            program.arguments.splice(..1, [SHELL.into(), script.into()]);
            last = follow_scripts(&program.path)?;
        }
        let mut obstacle = last.obstacle(new_ids)?;
        if no_new_privs && obstacle == Some(SETUID) {
            (obstacle, program.needs_no_new_privs) = (None, true);
            console::say(format_args!(
                "{:?} {SETUID}, but gains no privilege: the seccomp layer sets no_new_privs",
                last.path
            ));
        }
        let obstacle = obstacle.map(|reason| unloadable(&last.path, reason));
        program.elf = last.path;
        program.obstacle = obstacle.or_else(|| program.static_behind_loader());
        Ok(program)
    }

    /// Refuses a program that would run without the library.
    pub fn require_library(self, verb: &str) -> Result<Program, Failure> {
        match &self.obstacle {
            Some(obstacle) => Err(anyhow!("cannot {verb}: {obstacle}").into()),
            None => Ok(self),
        }
    }

    /// Run as a command, the dynamic loader execs a static program without preloading.
    fn static_behind_loader(&self) -> Option<String> {
        const OPTIONS_WITH_VALUES: [&str; 7] = [
            "--argv0",
            "--audit",
            "--glibc-hwcaps-mask",
            "--glibc-hwcaps-prepend",
            "--inhibit-rpath",
            "--library-path",
            "--preload",
        ];
        if !fs::canonicalize(&self.path).ok()?.ends_with(GLIBC_LOADER) {
            return None;
        }
        let mut arguments = self.arguments.iter().skip(1);
        let path = loop {
            match arguments.next()? {
                option if OPTIONS_WITH_VALUES.iter().any(|known| option == known) => {
                    arguments.next();
                }
                option if option.as_bytes().starts_with(b"--") => {}
                path => break Path::new(path),
            }
        };
        let (image, _) = read_image(&File::open(path).ok()?).ok()?;
        (image == Image::Static).then(|| unloadable(path, "is statically linked"))
    }
}

fn search(name: &Path) -> io::Result<PathBuf> {
    if name.as_os_str().is_empty() || name.as_os_str().as_bytes().contains(&b'/') {
        return executable(name).map(|()| name.to_owned());
    }
    let mut failure = io::Error::from(Errno::ENOENT);
    for directory in env::split_paths(&env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())) {
        let candidate = directory.join(name);
        match executable(&candidate) {
            Ok(()) => return Ok(candidate),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

fn executable(path: &Path) -> io::Result<()> {
    if !fs::metadata(path)?.is_file() {
        return Err(Errno::EACCES.into());
    }
    Ok(eaccess(path, AccessFlags::X_OK)?)
}

/// The file at the end of a chain of `#!` lines.
struct Last {
    path: PathBuf,
    /// Both are absent for a file that may be executed but not read.
    file: Option<File>,
    image: Option<Image>,
}

fn follow_scripts(first: &Path) -> Result<Last, Failure> {
    let mut path = first.to_owned();
    for _ in 0..CHAIN_LIMIT {
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
            opened => Some(opened.map_err(|cause| Failure::cannot_run(&path, cause))?),
        };
        let read = file.as_ref().map(read_image).transpose();
        match read.map_err(|cause| Failure::cannot_run(&path, cause))? {
            Some((Image::Script { interpreter }, head)) => {
                let interpreter = Path::new(OsStr::from_bytes(&head[interpreter]));
                executable(interpreter).map_err(|cause| {
                    let message = format!("its interpreter {interpreter:?}: {cause}");
                    Failure::cannot_run(&path, io::Error::new(cause.kind(), message))
                })?;
                path = interpreter.to_owned();
            }
            read => {
                let image = read.map(|(image, _)| image);
                return Ok(Last { path, file, image });
            }
        }
    }
    Err(Failure::cannot_run(first, Errno::ELOOP.into()))
}

fn read_image(file: &File) -> io::Result<(Image, Vec<u8>)> {
    let mut head = Vec::new();
    file.take(HEAD_SIZE as u64).read_to_end(&mut head)?;
    let image = classify(&head, |offset, buffer| {
        file.read_at(buffer, offset).unwrap_or(0)
    });
    Ok((image, head))
}

impl Last {
    fn obstacle(&self, new_ids: Option<(u32, u32)>) -> anyhow::Result<Option<&'static str>> {
        Ok(match (&self.image, &self.file) {
            (Some(Image::Glibc), Some(file)) => self.secure_exec(file, new_ids)?,
            (Some(Image::Static), _) => Some("is statically linked"),
            (Some(Image::OtherLoader), _) => Some("uses another dynamic loader than glibc's"),
            (Some(_), _) => return Err(anyhow!("{:?} is not an x86-64 program", self.path)),
            (None, _) => Some("is unreadable, and may be statically linked"),
        })
    }

    /// Why the kernel would set `AT_SECURE`, under which `LD_PRELOAD` is dropped.
    fn secure_exec(
        &self,
        file: &File,
        new_ids: Option<(u32, u32)>,
    ) -> io::Result<Option<&'static str>> {
        let (uid, gid) = new_ids.unwrap_or((getuid().as_raw(), getgid().as_raw()));
        if new_ids.is_none() && (geteuid() != getuid() || getegid() != getgid()) {
            return Ok(Some("would start with different real and effective ids"));
        }
        if fstatvfs(file)?.flags().contains(FsFlags::ST_NOSUID) {
            return Ok(None);
        }
        if has_capabilities(file) && uid != 0 {
            return Ok(Some("has file capabilities"));
        }
        let metadata = file.metadata()?;
        let has = |bits| metadata.mode() & bits == bits;
        let changes_id = (has(libc::S_ISUID) && metadata.uid() != uid)
            || (has(libc::S_ISGID | libc::S_IXGRP) && metadata.gid() != gid);
        Ok((changes_id && !prctl::get_no_new_privs()?).then_some(SETUID))
    }
}

fn has_capabilities(file: &File) -> bool {
    let name = c"security.capability".as_ptr();
    // SAFETY: with a size of zero, the call only measures the value.
    unsafe { libc::fgetxattr(file.as_raw_fd(), name, ptr::null_mut(), 0) > 0 }
}

fn unloadable(path: &Path, reason: &str) -> String {
    format!("{path:?} {reason}, so it cannot be given libsyscomb.so")
}
