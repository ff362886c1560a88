//! A directory for one test's files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// Removed on drop, unless the test is failing. Readable by other users, for
/// programs that drop their uid.
pub struct Scratch(TempDir);

impl Scratch {
    #[expect(clippy::new_without_default, reason = "it creates a directory")]
    pub fn new() -> Self {
        let directory = TempDir::with_prefix("syscomb-test-").unwrap();
        fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
        Self(directory)
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// [`Self::path`] as text, for lists of arguments.
    pub fn arg(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes an executable file. `install` does the writing: were it open here,
    /// another test's fork could inherit it and make executing it fail with ETXTBSY.
    pub fn executable(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        use crate::Run;
        let draft = self.write(&format!("{name}.draft"), contents);
        let path = self.path(name);
        let outcome = crate::native("install").arg(draft).arg(&path).run();
        outcome.assert_success();
        path
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        match fs::read_to_string(self.path(name)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("the test's files are kept in {}", self.root().display());
        }
    }
}
