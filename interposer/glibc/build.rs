fn main() {
    // Before any other constructor can start a thread, and never unloaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,initfirst,-z,nodelete");
    // For the launcher, which binds no symbol.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic,-e,syscomb_launch");
    // Brings no libgcc_s into a program that has none.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
}
