//! The real runtime.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, ensure};
use nix::errno::Errno;
use nix::unistd::execv;
use serde_json::Value;

/// Some engines give their runtime no `PATH`.
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct Runtime(PathBuf);

impl Runtime {
    /// `SYSCOMB_RUNTIME`, or else the `usual` one. A link to this command is never taken for it.
    pub fn find(usual: &str) -> anyhow::Result<Runtime> {
        let name = env::var_os("SYSCOMB_RUNTIME").filter(|it| !it.is_empty());
        let name = PathBuf::from(name.unwrap_or(usual.into()));
        let own = fs::metadata("/proc/self/exe")
            .map(|it| (it.dev(), it.ino()))
            .ok();
        let is_runtime = |path: &PathBuf| {
            fs::metadata(path).is_ok_and(|it| {
                it.is_file() && it.mode() & 0o111 != 0 && Some((it.dev(), it.ino())) != own
            })
        };
        let folders = env::var_os("PATH")
            .filter(|it| !it.is_empty())
            .unwrap_or(USUAL_PATH.into());
        // An engine's working directory is a bundle.
        let folders = env::split_paths(&folders).filter(|it| it.is_absolute());
        let found = folders
            .map(|folder| folder.join(&name))
            .chain(name.is_absolute().then(|| name.clone()))
            .find(is_runtime);
        found.map(Runtime).with_context(|| {
            format!(
                "there is no real runtime {name:?}; install it, or give its path in SYSCOMB_RUNTIME"
            )
        })
    }

    pub fn exec(&self, words: &[OsString]) -> anyhow::Result<Infallible> {
        let words = [self.0.as_os_str()]
            .into_iter()
            .chain(words.iter().map(|it| &**it));
        let words = words
            .map(|it| CString::new(it.as_bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        execv(&words[0], &words).with_context(|| format!("cannot run {:?}", self.0))
    }

    /// The same, with `files` at the numbers from `first` on.
    pub fn exec_with(
        &self,
        words: &[OsString],
        first: RawFd,
        files: Vec<OwnedFd>,
    ) -> anyhow::Result<Infallible> {
        let end = first.saturating_add(files.len() as RawFd);
        let apart = files
            .into_iter()
            .map(|file| rustix::io::fcntl_dupfd_cloexec(file, end));
        let apart = apart
            .collect::<Result<Vec<_>, _>>()
            .context("cannot pass on more descriptors")?;
        for (number, file) in (first..).zip(&apart) {
            // SAFETY: whatever had this number is not used again, as only the exec or the exit follows.
            Errno::result(unsafe { libc::dup2(file.as_raw_fd(), number) })?;
        }
        self.exec(words)
    }

    /// What it knows of a container.
    pub fn state(&self, globals: &[OsString], id: &OsStr) -> anyhow::Result<Value> {
        let ask = || {
            let output = Command::new(&self.0)
                .args(globals)
                .arg("state")
                .arg(id)
                .output()?;
            ensure!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr).trim()
            );
            Ok(serde_json::from_slice(&output.stdout)?)
        };
        ask().with_context(|| format!("cannot get the state of the container {:?}", Path::new(id)))
    }
}
