//! Having the next program's dynamic loader load the library.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::handover::{CONFIG_FILE, Descriptor, Handover};

use super::check::Exec;
use super::environment::{Additions, with_handover};
use crate::policy::landlock::HAS_OWN_RULESET;
use crate::signals::perform;
use crate::state::Thread;
use crate::state::file::{File, status_at};
use crate::state::run::run;
use crate::sys::{Errno, SyscallResult, Text, call, failure};

/// How `LD_PRELOAD` can name the library.
pub enum Library {
    Path,
    Link(Text<32>),
    /// By its path, at which there seems to be another file by now.
    Replaced,
}

impl Library {
    /// By its descriptor if an upgrade has replaced the file, or its folder is out of reach.
    pub fn find(thread: &Thread, file: Option<Descriptor>) -> Option<Library> {
        // `access` goes by the real uid and without capabilities, as things stand after an exec.
        // But only an open asks Landlock.
        let can_read = |path: *const u8| {
            let access = call!(SYS_access, path, libc::R_OK);
            let open = || File::open_at(thread, libc::AT_FDCWD, path as u64, libc::O_RDONLY);
            let is_refused =
                || HAS_OWN_RULESET.load(SeqCst) && open().err() == Some(Errno(libc::EACCES));
            // SAFETY: the kernel only reads the path.
            thread
                .may_make(&access)
                .then(|| unsafe { access.make() }.is_ok() && !is_refused())
        };
        let path = run().library.as_ptr().cast();
        let has_path = can_read(path) != Some(false);
        let Some(library) = file else {
            return has_path.then_some(Library::Path);
        };
        let found = status_at(thread, libc::AT_FDCWD, path as u64, 0);
        if has_path && found.is_ok_and(|it| (it.st_dev, it.st_ino) == library.file) {
            return Some(Library::Path);
        }
        let link = File::borrowed(thread, library.number as u64).link();
        match can_read(link.bytes().as_ptr()) {
            Some(true) => Some(Library::Link(link)),
            _ => {
                (has_path && found.err() != Some(Errno(libc::ENOENT))).then_some(Library::Replaced)
            }
        }
    }

    pub fn exec(&self, thread: &Thread, exec: &Exec, handover: Handover) -> SyscallResult {
        let (path, variable) = (run().library.as_bytes(), handover.encode());
        let (library, replaces) = match self {
            Library::Path | Library::Replaced => (path, None),
            Library::Link(link) => (link.bytes(), Some(path)),
        };
        let attempt = |config| {
            let additions = Additions {
                library,
                replaces,
                config,
                handover: &variable,
            };
            with_handover(thread, exec.environment, additions, |address| {
                perform(
                    thread,
                    exec.real_call().with(exec.environment_index, address),
                )
            })
        };
        let copy = &run().config_variables[..];
        let may_omit = !copy.is_empty() && handover.descriptors[CONFIG_FILE].is_some();
        match attempt(copy) {
            result if result == Err(failure(libc::E2BIG)) && may_omit => attempt(&[]),
            result => result,
        }
    }
}
