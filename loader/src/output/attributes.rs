//! Giving a new file all that decides who may use an old one.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
use rustix::io::Errno;

/// The kernel's limit, on a value and on the list of names.
const MAX_SIZE: usize = 64 << 10;
/// The kernel derives these from the contents.
const DIGESTS: [&[u8]; 2] = [b"security.ima", b"security.evm"];

/// The owner, the group, the mode and the extended attributes, among which are the ACL and the
/// security label.
pub fn copy(old: &File, new: &File) -> io::Result<()> {
    let (wanted, found) = (old.metadata()?, new.metadata()?);
    if (wanted.uid(), wanted.gid()) != (found.uid(), found.gid()) {
        fchown(new, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    let wanted_names = names(old)?;
    // Such as the directory's default ACL.
    for inherited in names(new)? {
        if !wanted_names.contains(&inherited) {
            fremovexattr(new, inherited)?;
        }
    }
    for name in &wanted_names {
        let wanted = value(old, name)?;
        // Even to set the label that a file has may be refused.
        if !value(new, name).is_ok_and(|found| found == wanted) {
            fsetxattr(new, &name[..], &wanted, XattrFlags::empty())?;
        }
    }
    new.set_permissions(wanted.permissions())
}

fn names(file: &File) -> io::Result<Vec<Vec<u8>>> {
    let mut list = vec![0; MAX_SIZE];
    let length = match flistxattr(file, &mut list[..]) {
        Err(Errno::NOTSUP) => 0,
        length => length?,
    };
    let names = list[..length].split(|&byte| byte == 0);
    let names = names.filter(|name| !name.is_empty() && !DIGESTS.contains(name));
    Ok(names.map(<[u8]>::to_vec).collect())
}

fn value(file: &File, name: &[u8]) -> io::Result<Vec<u8>> {
    let mut value = vec![0; MAX_SIZE];
    let length = fgetxattr(file, name, &mut value[..])?;
    value.truncate(length);
    Ok(value)
}
