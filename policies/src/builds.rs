//! Which build of each file a policy was learned on.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Policy;

impl Policy {
    /// GNU build-ids in lower-case hexadecimal.
    pub fn builds(&self) -> &BTreeMap<PathBuf, String> {
        &self.builds
    }

    /// Replaces the build-ids. A path that is not UTF-8 is left out, as a file cannot hold it.
    pub fn with_builds(mut self, builds: impl IntoIterator<Item = (PathBuf, String)>) -> Self {
        self.builds = builds
            .into_iter()
            .filter(|(path, _)| path.to_str().is_some())
            .map(|(path, id)| (path, id.to_ascii_lowercase()))
            .collect();
        self
    }

    /// The build-id of the file at `path`, by whichever of its paths the policy knows it.
    pub fn build_of(&self, path: &Path) -> Option<&str> {
        let by_identity = || self.builds.iter().find(|(known, _)| same_file(known, path));
        let found = self.builds.get_key_value(path).or_else(by_identity);
        found.map(|(_, id)| id.as_str())
    }
}

/// Whether the paths are equal, or lead to one file on this machine.
pub(crate) fn same_file(first: &Path, second: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    first == second || identity(first).is_some_and(|file| Some(file) == identity(second))
}
