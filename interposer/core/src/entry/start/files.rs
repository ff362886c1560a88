//! The files that were mapped before the core started.

use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::ops::Range;

use libc::Elf64_Phdr;
use syscomb_config::handover::Lineage;
use syscomb_config::resources::{Access, name_of};
use syscomb_events::AuditNote;
use syscomb_symbols::LoadedFile;

use crate::emulation::loading;
use crate::events::{audit, learning};
use crate::patching::objects::{self, Role};
use crate::patching::{Code, go};
use crate::policy::{points, resources};
use crate::state::Thread;
use crate::state::file::{linked_path, status_at};
use crate::state::process::PROGRAM;
use crate::state::run::{self, run};
use crate::sys::Errno;

/// From the auxiliary vector.
pub struct Auxiliary {
    /// `AT_HWCAP2`
    pub features: u64,
    /// The link in `/proc` that leads to the program's file, or for a script to its interpreter's.
    pub program_link: Option<CString>,
    /// `AT_ENTRY`
    pub entry_point: u64,
    /// `AT_EXECFN`
    pub executed: &'static CStr,
}

pub struct MappedFile {
    /// Empty for the program.
    pub path: Vec<u8>,
    pub bias: u64,
    pub role: Role,
    pub headers: &'static [Elf64_Phdr],
    /// Where that section is mapped, if the file has no index of it.
    pub eh_frame: Option<Range<u64>>,
}

impl MappedFile {
    /// The pages from its first segment to its last.
    pub fn span(&self) -> Range<u64> {
        let segments = self.headers.iter().filter(|it| it.p_type == libc::PT_LOAD);
        let span = (segments.map(|it| it.p_vaddr..it.p_vaddr + it.p_memsz))
            .reduce(|span, next| span.start.min(next.start)..span.end.max(next.end))
            .unwrap_or_default();
        objects::pages_of(&(self.bias.wrapping_add(span.start)..self.bias.wrapping_add(span.end)))
    }
}

/// Places the points of `files`, of which the program is the first. Returns those that failed.
pub fn adopt(
    thread: &Thread,
    code: &mut Code,
    mut files: Vec<MappedFile>,
    auxiliary: &Auxiliary,
) -> Vec<(usize, String)> {
    let (link, mut exe) = (auxiliary.program_link.as_deref(), None);
    for (index, file) in files.iter_mut().enumerate() {
        file.path = match file.role {
            Role::Vdso => file.path.clone(),
            _ if file.path.is_empty() => (link
                .and_then(|link| linked_path(thread, link.as_ptr().cast()))
                .inspect(|_| exe = Some(index)))
            .unwrap_or_else(|| loading::absolute(thread, auxiliary.executed.to_bytes())),
            _ => loading::absolute(thread, &file.path),
        };
        objects::register(
            &file.path,
            file.role,
            file.bias,
            file.headers,
            file.eh_frame.clone(),
        );
    }
    files
        .first()
        .inspect(|program| go::adopt(program.bias, program.headers));
    name_program(
        thread,
        files.first().map_or(&[], |file| &file.path),
        auxiliary,
    );
    report_to_audit(thread, &files, auxiliary);
    for (index, file) in files.iter().enumerate().filter(|_| run::has_started()) {
        match file.role {
            Role::Program if index != 0 => resources::note_loaded(thread, Access::Read, &file.path),
            Role::Program | Role::Loader | Role::LoaderAndLibc => {
                resources::note_loaded(thread, Access::Execute, &file.path)
            }
            _ => {}
        }
    }
    let place = |(index, file): (usize, &MappedFile)| {
        let path = &file.path[..];
        let handle = link
            .filter(|_| exe == Some(index))
            .map_or(path, CStr::to_bytes);
        let loaded = LoadedFile::new(path, handle, file.headers);
        points::place_in(thread, code, loaded, file.bias, file.role, None)
    };
    files.iter().enumerate().flat_map(place).collect()
}

/// A process that has come to run another `executable` is no longer its parent's worker.
fn name_program(thread: &Thread, executable: &[u8], auxiliary: &Auxiliary) {
    let executed = auxiliary.executed.to_bytes();
    let is_by_link = executed.starts_with(b"/proc/") || executed.starts_with(b"/dev/fd/");
    let path = if is_by_link { executable } else { executed };
    PROGRAM.call_once(|| name_of(path).to_vec());
    let (lineage, executable) = (thread.process().lineage(), learning::hash(executable));
    if lineage.executable != executable {
        thread.process().set_lineage(Lineage {
            history: lineage.history,
            is_traced: lineage.is_traced,
            executable,
            ..Lineage::default()
        });
    }
}

/// They were opened to start this program, which an audit has not seen.
fn report_to_audit(thread: &Thread, files: &[MappedFile], auxiliary: &Auxiliary) {
    let Some(program) = files.first().filter(|_| run().config.audit) else {
        return;
    };
    let unseen = (files.iter()).skip(was_executed(thread, program, auxiliary).into());
    for file in unseen.filter(|file| !matches!(file.role, Role::Ourselves | Role::Vdso)) {
        audit::post(thread, AuditNote::Loaded(&file.path));
    }
}

/// Whether the exec named it, and not a script or the dynamic loader.
fn was_executed(thread: &Thread, program: &MappedFile, auxiliary: &Auxiliary) -> bool {
    let identity =
        |path| status_at(thread, libc::AT_FDCWD, path, 0).map(|file| (file.st_dev, file.st_ino));
    let path = [&program.path[..], b"\0"].concat();
    let is_same = match identity(path.as_ptr() as u64) {
        // Such as a memfd, which only a descriptor can have named.
        Err(Errno(libc::ENOENT)) => true,
        found => found.is_ok() && found == identity(auxiliary.executed.as_ptr() as u64),
    };
    auxiliary.program_link.is_some() && is_same
}
