//! What Debian wants beside the files.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::tree::{COMMAND, DOCUMENTS, LIBRARY, VERSION, open_to_all};
use crate::cargo;
use crate::command::Checked;

const DESCRIPTION: &str = "\
per-thread, per-phase syscall filtering for unmodified programs
 A server needs bind and execve to start, but not to answer requests. syscomb
 learns which system calls each phase of a program uses, and takes the rest
 away with a preloaded interposer, seccomp filters and, for root, eBPF.";

const COPYRIGHT: &str = "\
syscomb is licensed under the MIT license or the Apache License 2.0, at your
option. The second is in /usr/share/common-licenses/Apache-2.0, and this is
the first:

";

/// Packs the tree `prefix` as `/usr`, and returns the name of the package in `scratch`.
pub fn build(prefix: &Path, scratch: &Path) -> Result<String> {
    let root = scratch.join("deb");
    let usr = root.join("usr");
    fs::create_dir(&root)?;
    Command::new("cp")
        .arg("-RP")
        .args([prefix, &usr])
        .succeed()?;
    let zsh = usr.join("share/zsh");
    fs::rename(zsh.join("site-functions"), zsh.join("vendor-completions"))?;
    add_documents(&usr.join(DOCUMENTS))?;

    let control = control(&usr, scratch)?;
    let sums = Command::new("find")
        .current_dir(&root)
        .args(["usr", "-type", "f", "-exec", "md5sum", "{}", "+"])
        .bytes()?;
    fs::create_dir(root.join("DEBIAN"))?;
    fs::write(root.join("DEBIAN/control"), control)?;
    fs::write(root.join("DEBIAN/md5sums"), sums)?;
    open_to_all(&root)?;

    let name = format!("syscomb_{VERSION}_amd64.deb");
    Command::new("dpkg-deb")
        .args(["--root-owner-group", "-Zxz", "--build"])
        .args([root, scratch.join(&name)])
        .bytes()?;
    Ok(name)
}

/// The changelog in Debian's format only points to the project's own.
fn add_documents(directory: &Path) -> Result<()> {
    let license = fs::read_to_string(directory.join("LICENSE-MIT"))?;
    fs::write(directory.join("copyright"), [COPYRIGHT, &license].concat())?;
    let date = Command::new("date")
        .args(["--rfc-email", "--reference"])
        .arg(cargo::workspace().join("CHANGELOG.md"))
        .text()?;
    let changelog = format!(
        "syscomb ({VERSION}) unstable; urgency=medium\n\n  \
         * CHANGELOG.md, beside this file, lists the changes and the upgrade steps.\n\n \
         -- {}  {date}",
        maintainer()
    );
    fs::write(directory.join("changelog"), changelog)?;
    let mut gzip = Command::new("gzip");
    gzip.arg("-9n").arg(directory.join("changelog")).succeed()
}

fn control(usr: &Path, scratch: &Path) -> Result<String> {
    let usage = Command::new("du").arg("-sk").arg(usr).text()?;
    let size = usage.split('\t').next().unwrap_or_default();
    Ok(format!(
        "Package: syscomb\n\
         Version: {VERSION}\n\
         Architecture: amd64\n\
         Maintainer: {}\n\
         Installed-Size: {size}\n\
         Depends: {}\n\
         Section: admin\n\
         Priority: optional\n\
         Description: {DESCRIPTION}\n",
        maintainer(),
        dependencies(usr, scratch)?,
    ))
}

/// Whoever builds the package, if they say so in Debian's usual variables. The project has
/// no mailbox, and nothing under `.invalid` can ever be one.
fn maintainer() -> String {
    match (env::var("DEBFULLNAME"), env::var("DEBEMAIL")) {
        (Ok(name), Ok(address)) => format!("{name} <{address}>"),
        _ => "The syscomb authors <maintainers@syscomb.invalid>".to_owned(),
    }
}

fn dependencies(usr: &Path, scratch: &Path) -> Result<String> {
    // dpkg-shlibdeps insists on a source package, though it needs nothing from one.
    fs::create_dir(scratch.join("debian"))?;
    fs::write(scratch.join("debian/control"), "")?;
    let answer = Command::new("dpkg-shlibdeps")
        .current_dir(scratch)
        .arg("-O")
        .args([usr.join(COMMAND), usr.join(LIBRARY)])
        .text()?;
    let list = answer.trim().strip_prefix("shlibs:Depends=");
    Ok(list.context("dpkg-shlibdeps found nothing")?.to_owned())
}
