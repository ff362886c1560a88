//! The programs of `bpf/`, as `build.rs` compiled them.

/// Empty if there was no clang.
pub fn object(audits: bool) -> &'static [u8] {
    match audits {
        false => aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/guard.bpf.o")),
        true => aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/audit.bpf.o")),
    }
}

pub const ON_SYSCALL: &str = "on_syscall";
