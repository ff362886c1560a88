//! `/proc/PID/exe`, where that leads to the launcher. A call that names it is given the link of a
//! descriptor for the program's file instead, which reads, opens and executes alike.

use libc::*;
use syscomb_config::handover::{LAUNCHER_FILE, PROGRAM_FILE};

use super::file::status_at;
use super::run::run;
use super::{Thread, descriptors};
use crate::sys::{Syscall, Text, memory};

/// Longer than any plain way to spell it.
const PATH_SIZE: usize = 64;

pub type Link = Text<{ PATH_SIZE + 16 }>;

/// Which argument of a call that follows or reads a link is its path. The one before it, if there
/// is one, is the directory.
#[expect(non_upper_case_globals)]
#[rustfmt::skip]
fn path_index(number: u32) -> Option<usize> {
    match number.into() {
        SYS_readlink | SYS_open | SYS_stat | SYS_access | SYS_statfs | SYS_getxattr | SYS_mount => Some(0),
        SYS_readlinkat | SYS_openat | SYS_openat2 | SYS_newfstatat | SYS_statx | SYS_faccessat
        | SYS_faccessat2 | SYS_linkat => Some(1),
        _ => None,
    }
}

/// Whether calls with this number must come to Rust.
pub fn watches(thread: &Thread, number: u32) -> bool {
    is_emulated(thread) && path_index(number).is_some()
}

fn is_emulated(thread: &Thread) -> bool {
    descriptors::numbers(thread)[PROGRAM_FILE] != descriptors::NONE
}

/// What to look up in place of the C string at `path`, if that is the launcher's link.
#[inline(never)]
pub fn link_for(thread: &Thread, directory: i32, path: u64) -> Option<Link> {
    is_emulated(thread).then_some(())?;
    let mut buffer = [0; PATH_SIZE];
    let text = memory::read_string(path, &mut buffer).ok()?;
    let folder = text.strip_suffix(b"exe").filter(|_| text.len() < PATH_SIZE);
    let folder = folder.filter(|folder| matches!(folder, [] | [.., b'/']))?;
    let leads_to_launcher = || {
        let found = status_at(thread, directory, path, 0).ok()?;
        Some((found.st_dev, found.st_ino) == run().descriptors[LAUNCHER_FILE]?.file)
    };
    (folder == b"/proc/self/" || leads_to_launcher()?).then_some(())?;
    let (folder, number) = (
        str::from_utf8(folder).ok()?,
        descriptors::numbers(thread)[PROGRAM_FILE],
    );
    Some(Text::new(format_args!("{folder}fd/{number}")))
}

/// The same for a call, with the place of its path.
pub fn link_in(thread: &Thread, call: &Syscall) -> Option<(usize, Link)> {
    let index = is_emulated(thread).then(|| path_index(call.number))??;
    let directory = if index == 0 {
        AT_FDCWD
    } else {
        call.args[0] as i32
    };
    Some((index, link_for(thread, directory, call.args[index])?))
}
