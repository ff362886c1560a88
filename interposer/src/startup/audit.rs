//! The files that were opened to start this program, which an audit has not seen.

use syscomb_events::AuditEvent;

use super::loaded::LoadedFile;
use crate::audit;
use crate::code::objects::Role;
use crate::run::run;
use crate::sys::Errno;
use crate::sys::file::status_at;
use crate::thread::Thread;

/// The program comes first among `files`.
pub fn report(thread: &Thread, files: &[LoadedFile]) {
    let Some(program) = files.first().filter(|_| run().plan.audit) else {
        return;
    };
    let unseen = files.iter().skip(was_executed(thread, program).into());
    for file in unseen.filter(|file| !matches!(file.role, Role::Ourselves | Role::Vdso)) {
        audit::post(thread, AuditEvent::Loaded(&file.path));
    }
}

/// Whether the exec named it, and not a script or the dynamic loader.
fn was_executed(thread: &Thread, program: &LoadedFile) -> bool {
    // SAFETY: only reads the auxiliary vector.
    let [loader, executed] =
        [libc::AT_BASE, libc::AT_EXECFN].map(|key| unsafe { libc::getauxval(key) });
    let identity =
        |path| status_at(thread, libc::AT_FDCWD, path, 0).map(|file| (file.st_dev, file.st_ino));
    let path = [&program.path[..], b"\0"].concat();
    let is_same = match identity(path.as_ptr() as u64) {
        // Such as a memfd, which only a descriptor can have named.
        Err(Errno(libc::ENOENT)) => true,
        found => found.is_ok() && found == identity(executed),
    };
    loader != 0 && is_same
}
