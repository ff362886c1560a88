//! What one import takes in. Each bounds its time or its memory, and the manual states them all.

use anyhow::{Result, ensure};

/// Of all its files together.
pub const BYTES: usize = 16 << 20;
pub const FILES: usize = 1024;
/// Of a unit or a Minijail policy, with the lines that continue it. This is systemd's own limit.
pub const LINE_BYTES: usize = 1 << 20;

/// Keys and values in JSON and YAML, with aliases expanded.
pub const NODES: usize = 250_000;
/// Of lists and objects, and of parentheses.
pub const DEPTH: usize = 64;
/// Of YAML aliases, and of anchors and merge keys.
pub const ALIASES: usize = 10_000;
pub const DOCUMENTS: usize = 1024;

/// Mentions of a call or a group.
pub const NAMES: usize = 65_536;
/// Different names that are no call, and different unknown keys.
pub const UNKNOWN_NAMES: usize = 1024;
/// Of a call, a key or a resource. This is Kubernetes' own limit.
pub const NAME_BYTES: usize = 253;

pub const RULES: usize = 16_384;
/// A filter of more than this would not fit into the kernel.
pub const RULES_OF_A_CALL: usize = 2048;
/// Conditions looked at to tell which arguments the rules have in common. Exports have it too.
pub const COMPARISONS: usize = 20_000_000;

/// `earlier` counts the different ones before it.
pub fn check_unknown_key(key: &str, earlier: usize) -> Result<()> {
    ensure!(
        key.len() <= NAME_BYTES,
        "a key is longer than the limit of {NAME_BYTES} bytes"
    );
    ensure!(
        earlier < UNKNOWN_NAMES,
        "more unknown keys than the limit of {UNKNOWN_NAMES}"
    );
    Ok(())
}
