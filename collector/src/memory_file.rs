//! Files without a name, which cross exec as descriptors.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Write};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The hard limit on a file's size, which holds for these too.
pub(crate) fn size_limit() -> u64 {
    getrlimit(Resource::RLIMIT_FSIZE).map_or(u64::MAX, |(_, hard)| hard)
}

/// Runs `grow`, which makes a file `size` bytes long. Past the limit that would raise SIGXFSZ.
pub(crate) fn growing(size: usize, grow: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_FSIZE)?;
    if size as u64 <= soft {
        return grow();
    } else if size as u64 > hard {
        return Err(io::Error::other(format!(
            "it takes {size} bytes, but the file size limit (ulimit -f) is {hard} bytes"
        )));
    }
    setrlimit(Resource::RLIMIT_FSIZE, hard, hard)?;
    let result = grow();
    setrlimit(Resource::RLIMIT_FSIZE, soft, hard)?;
    result
}

fn create(name: &CStr, flags: MFdFlags) -> nix::Result<File> {
    Ok(memfd_create(
        name,
        flags | MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING,
    )?
    .into())
}

fn seal(file: File, more: SealFlag) -> io::Result<File> {
    let size = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW;
    fcntl(
        &file,
        FcntlArg::F_ADD_SEALS(size | more | SealFlag::F_SEAL_SEAL),
    )?;
    Ok(file)
}

/// Zeros that can be written to, but never cut off.
pub(crate) fn of_size(name: &CStr, size: usize) -> io::Result<File> {
    seal(blank_file(name, size)?, SealFlag::empty())
}

/// Zeros, for [`fill_and_seal`].
pub fn blank_file(name: &CStr, size: usize) -> io::Result<File> {
    let file = create(name, MFdFlags::empty())?;
    growing(size, || file.set_len(size as u64)).map(|()| file)
}

/// A file that nobody can change.
pub fn sealed_file(name: &CStr, contents: &[u8]) -> io::Result<File> {
    fill_and_seal(create(name, MFdFlags::empty())?, contents)
}

/// The same, to be executed. `None` where `vm.memfd_noexec` forbids that.
pub fn sealed_program(name: &CStr, contents: &[u8]) -> io::Result<Option<File>> {
    match create(name, MFdFlags::from_bits_retain(libc::MFD_EXEC)) {
        Err(Errno::EACCES) => Ok(None),
        // Before Linux 6.3 each can be executed.
        Err(Errno::EINVAL) => sealed_file(name, contents).map(Some),
        file => fill_and_seal(file?, contents).map(Some),
    }
}

pub fn fill_and_seal(mut file: File, contents: &[u8]) -> io::Result<File> {
    growing(contents.len(), || file.write_all(contents))?;
    seal(file, SealFlag::F_SEAL_WRITE)
}
