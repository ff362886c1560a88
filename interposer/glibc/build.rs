fn main() {
    // Before any other constructor can start a thread, and never unloaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,initfirst,-z,nodelete");
    // For the launcher, which binds no symbol.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic,-e,syscomb_launch");
    let layout = concat!(env!("CARGO_MANIFEST_DIR"), "/layout.ld");
    println!("cargo::rerun-if-changed={layout}");
    println!("cargo::rustc-cdylib-link-arg=-T{layout}");
    // Brings no libgcc_s into a program that has none.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
}
