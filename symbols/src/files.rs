//! How files are reached.

use core::ops::Deref;

use syscomb_config::FileVersion;

pub trait Files {
    type Bytes: Deref<Target = [u8]>;

    /// The whole of the regular file at `path`, if it can be read.
    fn map(&self, path: &[u8]) -> Option<Self::Bytes>;

    fn version(&self, _path: &[u8]) -> Option<FileVersion> {
        None
    }
}
