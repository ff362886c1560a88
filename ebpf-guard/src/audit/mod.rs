//! Capturing deeds: the programs of `bpf/audit/`, and what is made of their notes.

mod calls;
mod deed;
mod hooks;
mod pairing;

pub use self::deed::Noted;
pub use self::hooks::{Filtering, attach_hooks, check_hooks};
pub use self::pairing::Pairing;
