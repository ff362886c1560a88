//! Capturing audit events: the programs of `bpf/audit/`, and what is made of their notes.

mod calls;
mod hooks;
mod note;
mod pairing;

pub use self::hooks::{Filtering, attach_hooks};
pub use self::note::FullNote;
pub use self::pairing::Pairing;
