//! A small root with syscomb where its package puts it, and Debian's redis and nginx.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use syscomb_tests::*;

/// Where the machine's own libraries are to be mounted.
pub const BORROWED: [&str; 2] = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64"];

const ACCOUNTS: &str = "root:x:0:0::/:/bin/sh\nredis:x:900:900::/:/bin/sh\n\
                        nobody:x:65534:65534::/:/bin/sh\n";
const GROUPS: &str = "root:x:0:\nredis:x:900:\nnogroup:x:65534:\n";
pub const REDIS_ID: u32 = 900;

/// A file of the unpacked packages.
pub fn packaged(path: &str) -> PathBuf {
    source_path("../servers").join(path)
}

pub fn install(image: &Scratch, file: &Path, name: &str) {
    let place = image.path(name);
    fs::create_dir_all(place.parent().unwrap()).unwrap();
    fs::copy(file, place).unwrap_or_else(|error| panic!("{file:?}: {error}"));
}

/// `tools` are copied from this machine.
pub fn build(tools: &[&str]) -> Option<Scratch> {
    if !packaged("usr").exists() {
        skip("the servers' packages are unpacked by `cargo xtask test`");
        return None;
    }
    let image = Scratch::new();
    install(&image, &syscomb_path(), "usr/bin/syscomb");
    install(&image, &library(), "usr/lib/syscomb/libsyscomb.so");
    for program in [
        "usr/bin/redis-server",
        "usr/bin/redis-cli",
        "usr/sbin/nginx",
    ] {
        install(&image, &packaged(program), program);
    }
    for name in tools {
        install(&image, &tool(name)?, &format!("usr/bin/{name}"));
    }
    // Those of the servers' libraries that this machine lacks.
    let libraries = fs::read_dir(packaged("usr/lib/x86_64-linux-gnu")).into_iter();
    for library in libraries.flatten().flatten() {
        if library.path().is_file() {
            let name = format!("usr/lib/{}", library.file_name().display());
            install(&image, &library.path(), &name);
        }
    }
    for (link, to) in [
        ("bin", "bin"),
        ("sbin", "bin"),
        ("lib", "lib"),
        ("lib64", "lib64"),
    ] {
        symlink(format!("usr/{to}"), image.path(link)).unwrap();
    }
    image.write("etc/passwd", ACCOUNTS);
    image.write("etc/group", GROUPS);
    for directory in ["etc/syscomb", "var/lib/redis"] {
        fs::create_dir_all(image.path(directory)).unwrap();
    }
    std::os::unix::fs::chown(image.path("var/lib/redis"), Some(REDIS_ID), None).unwrap();
    Some(image)
}
