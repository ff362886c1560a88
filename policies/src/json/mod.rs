//! The policy file.
//!
//! Reading has two steps. Serde fills the types of `document`, which catches faults of syntax
//! and shape and knows their line. Then `read` gives the words their meaning, and knows the
//! state and the entry.

mod bounded;
mod document;
mod extended;
mod read;
mod resources;
mod write;
