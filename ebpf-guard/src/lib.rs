//! The eBPF layer: each thread's state and its verdicts, kept by the kernel.
//!
//! [`Kernel::probe`] finds out how a call can be stopped here. [`Guard::load`]
//! turns a plan into [tactics](tactics) and tables, loads the programs of `bpf/`
//! and attaches them. The guard then serves a collector as its witness.
//! `docs/guard.md` has the mechanism and its limits.

mod audit;
mod boundary;
mod cgroup;
mod error;
mod files;
mod flat;
mod guard;
mod kernel;
mod kprobes;
mod layout;
mod maps;
mod mission;
mod objects;
mod pins;
mod points;
mod programs;
mod registry;
mod security_hooks;
mod sites;
mod sys;
mod tables;
mod tactics;
mod witness;

pub use audit::Filtering;
pub use boundary::split_instruction;
pub use error::GuardError;
pub use guard::{Enrolment, Guard};
pub use kernel::{Kernel, Method, Strength};
pub use mission::{Mission, Subject};
pub use pins::pinning;
pub use registry::{Entry, sweep};
