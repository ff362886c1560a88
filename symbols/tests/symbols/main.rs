//! Files come from the system's compilers, and expected addresses from `nm`.
#![forbid(unsafe_code)]

mod debug_files;
mod images;
mod names;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use syscomb_symbols::{HostFiles, SymbolError, find_symbol};
use tempfile::TempDir;

/// A directory in which `script` has built a file called `out`.
struct Built(TempDir);

impl Built {
    fn new(source_name: &str, source: &str, script: &str) -> Built {
        let built = Built(TempDir::new().unwrap());
        fs::write(built.path(source_name), source).unwrap();
        built.shell(script);
        built
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-ec", script])
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.path("out")).unwrap()
    }

    fn try_find(&self, symbol: &str) -> Result<Vec<u64>, SymbolError> {
        let path = self.path("out");
        let found = find_symbol(
            &HostFiles,
            path.as_os_str().as_bytes(),
            &self.bytes(),
            symbol,
        )?;
        Ok(found.iter().map(|definition| definition.address).collect())
    }

    fn find(&self, symbol: &str) -> Vec<u64> {
        self.try_find(symbol).unwrap()
    }

    /// The sorted addresses of the symbols whose raw name matches `pattern`.
    fn nm(&self, pattern: &str) -> Vec<u64> {
        let lines = self.shell(&format!(
            "nm -n --defined-only out | grep -E ' ({pattern})$'"
        ));
        let address = |line: &str| u64::from_str_radix(&line[..16], 16).unwrap();
        let mut addresses: Vec<_> = lines.lines().map(address).collect();
        addresses.dedup();
        addresses
    }
}
