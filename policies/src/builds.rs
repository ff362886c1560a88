//! Which build of each file a policy was learned on.

use std::cell::OnceCell;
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
        self.build_index().find(path).map(|(_, id)| id)
    }

    /// For many look-ups.
    pub fn build_index(&self) -> BuildIndex<'_> {
        BuildIndex {
            builds: &self.builds,
            by_identity: OnceCell::new(),
        }
    }
}

pub struct BuildIndex<'a> {
    builds: &'a BTreeMap<PathBuf, String>,
    by_identity: OnceCell<BTreeMap<(u64, u64), &'a Path>>,
}

impl<'a> BuildIndex<'a> {
    /// The path by which the policy knows the file at `path`, and its build-id.
    pub fn find(&self, path: &Path) -> Option<(&'a Path, &'a str)> {
        let known = match self.builds.contains_key(path) {
            true => path,
            false => self.by_identity().get(&identity(path)?)?,
        };
        let (known, id) = self.builds.get_key_value(known)?;
        Some((known, id))
    }

    fn by_identity(&self) -> &BTreeMap<(u64, u64), &'a Path> {
        // Backwards, so that of two paths to one file the first stays.
        let paths = self.builds.keys().rev();
        let entries = paths.filter_map(|path| Some((identity(path)?, path.as_path())));
        self.by_identity.get_or_init(|| entries.collect())
    }
}

pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// Whether the paths are equal, or lead to one file on this machine.
pub(crate) fn same_file(first: &Path, second: &Path) -> bool {
    first == second || identity(first).is_some_and(|file| Some(file) == identity(second))
}
