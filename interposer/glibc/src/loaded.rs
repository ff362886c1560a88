//! The files that the dynamic loader has mapped before the constructor runs.

use std::ffi::{CStr, c_int, c_void};

use libc::{Elf64_Phdr, dl_phdr_info};
use syscomb_core::{Auxiliary, MappedFile, Role};
use syscomb_trampoline::label;

fn value(key: libc::c_ulong) -> u64 {
    // SAFETY: only reads the auxiliary vector.
    unsafe { libc::getauxval(key) }
}

pub fn auxiliary() -> Auxiliary {
    Auxiliary {
        features: value(libc::AT_HWCAP2),
        // Without a base the loader was run as a command, and the link names the loader.
        program_link: (value(libc::AT_BASE) != 0).then(|| c"/proc/self/exe".into()),
        entry_point: value(libc::AT_ENTRY),
        // SAFETY: the kernel always gives this name.
        executed: unsafe { CStr::from_ptr(value(libc::AT_EXECFN) as _) },
    }
}

pub fn files() -> Vec<MappedFile> {
    unsafe extern "C" fn collect(info: *mut dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader describes a file that it never unloads, and `files` is ours.
        let (info, files) = unsafe { (&*info, &mut *files.cast::<Vec<MappedFile>>()) };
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
            () if holds(value(libc::AT_SYSINFO_EHDR)) => Role::Vdso,
            () if path.ends_with(b"/ld-linux-x86-64.so.2") || holds(value(libc::AT_BASE)) => {
                Role::Loader
            }
            () => Role::Program,
        };
        files.push(MappedFile {
            path: path.to_vec(),
            bias: info.dlpi_addr,
            role,
            headers,
            eh_frame: None,
        });
        0
    }
    let mut files = Vec::new();
    // SAFETY: `collect` is given what it expects.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut files).cast()) };
    files
}
