//! Compiles the eBPF programs, with the audit's and without. Without clang the
//! objects are left empty, and the guard says so when it is asked for.

#[path = "src/layout.rs"]
mod layout;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=bpf");
    println!("cargo::rerun-if-env-changed=CLANG");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("layout.h"), layout::c_header())?;
    compile(&out, "guard.bpf.o", "-DAUDITS=0")?;
    compile(&out, "audit.bpf.o", "-DAUDITS=1")
}

fn compile(out: &Path, name: &str, variant: &str) -> io::Result<()> {
    let object = out.join(name);
    let clang = env::var_os("CLANG").unwrap_or("clang".into());
    let compiled = Command::new(&clang)
        .args(["-target", "bpf", "-mcpu=v3", "-O2", "-g", "-nostdinc"])
        .args(["-Wall", "-Werror", "-fdebug-compilation-dir=.", "-c"])
        .args(["bpf/guard.bpf.c", variant, "-I"])
        .arg(out)
        .arg("-o")
        .arg(&object)
        .status();
    match compiled {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            println!(
                "cargo::warning={clang:?} was not found, so this build lacks {name} and has no ebpf layer"
            );
            // A missing file counts as changed, so the next build looks for clang again.
            println!("cargo::rerun-if-changed=clang-is-missing");
            fs::write(object, [])
        }
        Ok(status) if !status.success() => {
            Err(io::Error::other("clang failed on the eBPF programs"))
        }
        compiled => compiled.map(drop),
    }
}
