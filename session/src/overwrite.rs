//! No output may destroy an input, or another output.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{self, Path};

use crate::SessionError;

/// The kernel's own limit.
const LINK_LIMIT: usize = 40;

#[derive(PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
    /// For a file that does not exist yet. The numbers are then its directory's.
    name: Option<OsString>,
}

/// Each pair is a role, such as "policy", and a path. Devices, pipes and sockets may be shared.
pub fn refuse_overwrite(
    outputs: &[(&str, &Path)],
    inputs: &[(&str, &Path)],
) -> Result<(), SessionError> {
    for (index, &(role, path)) in outputs.iter().enumerate() {
        let Some(file) = identity(path) else { continue };
        let mut others = inputs.iter().chain(&outputs[..index]);
        if let Some((other, _)) = others.find(|(_, path)| identity(path).as_ref() == Some(&file)) {
            return Err(SessionError::Overwrite {
                path: path.to_owned(),
                role: role.into(),
                other: (*other).into(),
            });
        }
    }
    Ok(())
}

/// By its contents, as a command runs more programs and libraries than its arguments name.
pub fn refuse_program(output: &Path) -> Result<(), SessionError> {
    let mut head = [0; 4];
    if output.is_file() {
        let _ = File::open(output).and_then(|file| file.read_at(&mut head, 0));
    }
    let kind = match &head {
        b"\x7fELF" => "a program or a library",
        [b'#', b'!', ..] => "a script",
        _ => return Ok(()),
    };
    let path = output.to_owned();
    Err(SessionError::OverwriteProgram { path, kind })
}

/// Of the regular file that writing to `path` would change or create.
fn identity(path: &Path) -> Option<Identity> {
    let identity = |found: fs::Metadata, name| Identity {
        device: found.dev(),
        inode: found.ino(),
        name,
    };
    if let Ok(found) = fs::metadata(path) {
        return found.is_file().then(|| identity(found, None));
    }
    let mut path = path::absolute(path).ok()?;
    for _ in 0..LINK_LIMIT {
        let directory = path.parent()?;
        let Ok(target) = fs::read_link(&path) else {
            let name = path.file_name()?.to_owned();
            return Some(identity(fs::metadata(directory).ok()?, Some(name)));
        };
        path = directory.join(target);
    }
    None
}
