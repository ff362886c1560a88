use std::env;

fn main() {
    // Before any other constructor can start a thread, and never unloaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,initfirst,-z,nodelete");
    // For the launcher, which binds no symbol.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic,-e,syscomb_launch");
    // Brings no libgcc_s into a program that has none.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");

    let variable = |name| env::var(name).unwrap_or_default();
    let layout = variable("CARGO_MANIFEST_DIR") + "/layout.ld";
    println!("cargo::rerun-if-changed={layout}");
    println!("cargo::rerun-if-env-changed=MOLD_PATH");
    // It only saves time, and these linkers cannot read it.
    let choices = ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_LINKER", "MOLD_PATH"].map(variable);
    if !["mold", "gold", "wild"]
        .iter()
        .any(|it| choices.concat().contains(it))
    {
        println!("cargo::rustc-cdylib-link-arg=-T{layout}");
    }
}
