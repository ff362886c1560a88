//! Finding libsyscomb.so.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use syscomb_symbols::{HostFiles, is_shared_library};

/// The library beside the real executable, once it is sure to load: the dynamic
/// loader only warns of one that does not, and runs the program unprotected.
pub fn locate() -> anyhow::Result<PathBuf> {
    let executable = env::current_exe().context("cannot find syscomb's own executable")?;
    let library = executable.with_file_name("libsyscomb.so");
    verify(&library).with_context(|| format!("cannot use the library {library:?}"))?;
    Ok(library)
}

fn verify(library: &Path) -> anyhow::Result<()> {
    let (bytes, _) = HostFiles::open(library)
        .context("it must be a readable file beside the syscomb executable")?;
    ensure!(
        is_shared_library(&bytes),
        "it is not a whole x86-64 shared library; build or install it again"
    );
    ensure!(
        !library
            .as_os_str()
            .as_bytes()
            .iter()
            .any(|byte| b" :$".contains(byte)),
        "LD_PRELOAD cannot hold a path with a space, a colon or a dollar sign; \
         move syscomb and the library elsewhere"
    );
    ensure!(
        !statvfs(library)?.flags().contains(FsFlags::ST_NOEXEC),
        "its file system is mounted noexec; move syscomb and the library elsewhere"
    );
    Ok(())
}
