//! The files that the dynamic loader has mapped before the constructor runs.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libc::{Elf64_Phdr, dl_phdr_info};
use syscomb_session::locate;
use syscomb_trampoline::label;

use super::Refusal;
use crate::code::objects::{self, Role};
use crate::code::{Code, loading};
use crate::sys::call;
use crate::thread::Thread;

const EXE: &CStr = c"/proc/self/exe";

pub struct LoadedFile {
    pub path: Vec<u8>,
    pub bias: u64,
    pub role: Role,
    /// The kernel's link leads to it.
    is_exe: bool,
    headers: &'static [Elf64_Phdr],
}

impl LoadedFile {
    pub fn as_loaded(&self) -> locate::LoadedFile<'_> {
        locate::LoadedFile {
            path: &self.path,
            handle: if self.is_exe {
                EXE.to_bytes()
            } else {
                &self.path
            },
        }
    }
}

fn auxiliary(key: libc::c_ulong) -> u64 {
    // SAFETY: only reads the auxiliary vector.
    unsafe { libc::getauxval(key) }
}

pub fn entry_point() -> u64 {
    auxiliary(libc::AT_ENTRY)
}

fn files() -> Vec<LoadedFile> {
    unsafe extern "C" fn collect(info: *mut dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader describes a file that it never unloads, and `files` is ours.
        let (info, files) = unsafe { (&*info, &mut *files.cast::<Vec<LoadedFile>>()) };
        // SAFETY: as above.
        let (path, headers) = unsafe {
            (
                CStr::from_ptr(info.dlpi_name).to_bytes(),
                std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            )
        };
        let holds = |address: u64| {
            let offset = |header: &Elf64_Phdr| {
                address
                    .wrapping_sub(info.dlpi_addr)
                    .wrapping_sub(header.p_vaddr)
            };
            headers
                .iter()
                .any(|header| header.p_type == libc::PT_LOAD && offset(header) < header.p_memsz)
        };
        let role = match () {
            () if holds(label::gate()) => Role::Ourselves,
            () if holds(auxiliary(libc::AT_SYSINFO_EHDR)) => Role::Vdso,
            () if path.ends_with(b"/ld-linux-x86-64.so.2") || holds(auxiliary(libc::AT_BASE)) => {
                Role::Loader
            }
            () => Role::Program,
        };
        files.push(LoadedFile {
            path: path.to_vec(),
            bias: info.dlpi_addr,
            role,
            is_exe: false,
            headers,
        });
        0
    }
    let mut files = Vec::new();
    // SAFETY: `collect` is given what it expects.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut files).cast()) };
    files
}

pub fn own_path() -> Result<PathBuf, Refusal> {
    let file = files()
        .into_iter()
        .find(|file| file.role == Role::Ourselves)
        .ok_or("cannot find libsyscomb.so")?;
    Ok(std::path::absolute(OsStr::from_bytes(&file.path))?)
}

pub fn register_all(thread: &Thread, code: &mut Code) -> Vec<LoadedFile> {
    let mut files = files();
    for file in &mut files {
        match file.role {
            Role::Vdso => {}
            _ if file.path.is_empty() => (file.path, file.is_exe) = program_path(thread),
            _ => file.path = loading::absolute(thread, &file.path),
        }
        objects::register(code, &file.path, file.role, file.bias, file.headers);
    }
    files
}

/// For a script this is its interpreter, unless /proc is missing. Also says whether [`EXE`] named it.
fn program_path(thread: &Thread) -> (Vec<u8>, bool) {
    let mut path = [0; libc::PATH_MAX as usize];
    let read_link = call!(SYS_readlink, EXE.as_ptr(), path.as_mut_ptr(), path.len());
    // Without a base the loader was run as a command, and the link names the loader.
    // SAFETY: the kernel writes within `path`.
    match (auxiliary(libc::AT_BASE) != 0).then(|| unsafe { thread.spend(read_link) }) {
        Some(Ok(length)) => {
            let path = &path[..length as usize];
            let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
            (path.to_vec(), true)
        }
        _ => {
            // SAFETY: the kernel always gives this name.
            let name = unsafe { CStr::from_ptr(auxiliary(libc::AT_EXECFN) as _) };
            (loading::absolute(thread, name.to_bytes()), false)
        }
    }
}
