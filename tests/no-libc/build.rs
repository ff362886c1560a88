//! The `libc` crate asks for glibc's libraries. The linker is given empty ones.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for name in ["c", "dl", "m", "pthread", "rt", "util"] {
        fs::write(out.join(format!("lib{name}.a")), "!<arch>\n")?;
    }
    println!("cargo::rustc-link-search={}", out.display());
    for flag in ["-nostdlib", "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg={flag}");
    }
    Ok(())
}
