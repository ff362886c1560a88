//! From the inode and offset in a report to a file and an ELF address.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use syscomb_events::Frame;
use syscomb_symbols::{HostFiles, address_at};

use crate::files;
use crate::layout::Report;

const MAX_CACHED: usize = 4096;

/// A killed process takes its mappings along, so likely files are noted in advance.
#[derive(Default)]
pub struct Sites {
    paths: BTreeMap<u64, PathBuf>,
    /// By inode and offset.
    places: BTreeMap<(u64, u64), (PathBuf, u64)>,
}

impl Sites {
    pub fn note_file(&mut self, path: &Path) {
        if let (Ok(file), Ok(path)) = (fs::metadata(path), fs::canonicalize(path)) {
            self.paths.insert(file.ino(), path);
        }
    }

    pub fn note_process(&mut self, pid: u32) {
        self.note_mappings(&files::mapped_by(pid));
    }

    pub fn note_mappings(&mut self, mappings: &[files::Mapping]) {
        self.paths.extend(
            mappings
                .iter()
                .map(|mapping| (mapping.inode, mapping.name.clone())),
        );
    }

    pub fn frame(&mut self, report: &Report) -> Frame<'_> {
        if report.inode == 0 {
            return Frame {
                object: b"",
                address: report.address,
            };
        }
        let key = (report.inode, report.file_offset);
        if !self.places.contains_key(&key) {
            if self.places.len() + self.paths.len() >= MAX_CACHED {
                *self = Sites::default();
            }
            self.note_process(report.pid);
            self.places.insert(key, self.place(report));
        }
        let (path, address) = &self.places[&key];
        Frame {
            object: path.as_os_str().as_bytes(),
            address: *address,
        }
    }

    /// Where the file is not known, its bare name and the offset in it.
    fn place(&self, report: &Report) -> (PathBuf, u64) {
        let name = report
            .file_name
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default();
        let known = self.paths.get(&report.inode).and_then(|path| {
            let (elf, file) = HostFiles::open(path).ok()?;
            let is_same =
                file.ino() == report.inode && path.file_name()?.as_bytes().starts_with(name);
            Some((
                path.clone(),
                address_at(&elf, report.file_offset).filter(|_| is_same)?,
            ))
        });
        known.unwrap_or_else(|| {
            (
                Path::new("...").join(OsStr::from_bytes(name)),
                report.file_offset,
            )
        })
    }
}
