//! Policies to and from other sandboxes' files.
//!
//! Each importer turns its file into ordered rules, as that sandbox would read them, and `rules`
//! turns those into one state's entries. Each exporter writes a policy that `flat` has reduced
//! to one list. Nothing is widened silently: a rule that cannot be expressed is an error, and
//! every other difference comes back as a note.

#![forbid(unsafe_code)]

mod constants;
mod files;
mod flat;
mod limits;
pub mod minijail;
mod names;
pub mod oci;
mod rules;
pub mod systemd;

pub use constants::parse_integer;
pub use files::{Disk, Files, Inputs};
pub use flat::{Export, Startup};
pub use names::Unknown;

/// The result of an import or an export.
#[derive(Debug)]
pub struct Converted<T> {
    pub result: T,
    /// What was assumed, and each way in which the result answers differently from its source.
    /// They quote the file's text as it is.
    pub notes: Vec<String>,
}
