//! The library that belongs to this executable: carried in it, or installed with it.

use std::env;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use syscomb_symbols::{HostFiles, is_shared_library};

use super::safety;

pub const NAME: &str = "libsyscomb.so";
/// Empty unless `build.rs` chose to carry the library.
static CARRIED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/carried.so"));

/// Where the .deb and the tarball have it, from the executable's directory.
const PACKAGED: &str = "../lib/syscomb";

pub struct Original {
    /// Free of symbolic links.
    pub file: Option<PathBuf>,
    /// Differs between builds, so that an upgrade leaves running programs their copy.
    pub build_hash: String,
    bytes: Box<dyn AsRef<[u8]>>,
}

impl Original {
    pub fn find() -> anyhow::Result<Original> {
        let executable = env::current_exe().context("cannot find syscomb's own executable")?;
        let beside = executable.with_file_name(NAME);
        let packaged = executable.with_file_name(PACKAGED).join(NAME);
        let path = match beside.symlink_metadata().is_err() && packaged.exists() {
            true => packaged,
            false => beside,
        };
        let installed = Original::installed(&path, &executable);
        if CARRIED.is_empty() {
            return installed.with_context(|| format!("cannot use the library {path:?}"));
        }
        // A file of another build is a leftover, which this command may not understand.
        let same = installed.ok().filter(|file| file.bytes() == CARRIED);
        Ok(Original {
            file: same.and_then(|same| same.file),
            build_hash: env!("CARRIED_DIGEST").to_owned(),
            bytes: Box::new(CARRIED),
        })
    }

    fn installed(path: &Path, executable: &Path) -> anyhow::Result<Original> {
        const UNREADABLE: &str = "it must be a readable file beside the syscomb executable";
        // Whoever owns the executable is trusted by running it.
        let supplier = fs::metadata(executable)?.uid();
        let check_owner = |path: &Path, entry: &Metadata| {
            let owner = entry.uid();
            ensure!(
                owner == supplier || safety::is_trusted(owner),
                "{path:?} belongs to uid {owner}, who does not own the executable; install it again"
            );
            Ok(())
        };
        // From the top down, so that no other user can redirect a step once it has passed.
        let is_own_step = |step: &&Path| !executable.starts_with(step) && !step.ends_with("..");
        for step in Vec::from_iter(path.ancestors().take_while(is_own_step))
            .into_iter()
            .rev()
        {
            check_owner(step, &step.symlink_metadata().context(UNREADABLE)?)?;
        }
        let (bytes, metadata) = HostFiles::open(path).context(UNREADABLE)?;
        check_owner(path, &metadata)?;
        // A copy would keep what they wrote. The group may write, as under umask 002.
        ensure!(
            metadata.mode() & libc::S_IWOTH == 0,
            "every user can write to it; install it again, with a umask such as 022"
        );
        ensure!(
            is_shared_library(&bytes),
            "it is not a whole x86-64 shared library; build or install it again"
        );
        Ok(Original {
            file: Some(fs::canonicalize(path)?),
            build_hash: build_hash_of(&metadata),
            bytes: Box::new(bytes),
        })
    }

    pub fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }
}

/// Reads no content. Every write moves the time of change, which no user can set.
fn build_hash_of(file: &Metadata) -> String {
    let mut digest = DefaultHasher::new();
    (file.ino(), file.size(), file.ctime(), file.ctime_nsec()).hash(&mut digest);
    format!("{:016x}", digest.finish())
}
