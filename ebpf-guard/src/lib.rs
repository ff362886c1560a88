//! The eBPF layer: each thread's state and its verdicts, kept by the kernel.
//!
//! [`Kernel::probe`] finds out how a call can be stopped here. [`Guard::load`]
//! turns a plan into an attach plan and tables, loads the programs of `bpf/`
//! and attaches them. The guard then serves a collector as its event source.
//! `docs/guard.md` has the mechanism and its limits.

mod attach_plan;
mod audit;
mod boundary;
mod cgroup;
mod config;
mod error;
mod event_source;
mod files;
mod flat;
mod guard;
mod kernel;
mod kprobes;
mod layout;
mod maps;
mod objects;
mod pins;
mod points;
mod programs;
mod registry;
mod reported;
mod security_hooks;
mod sites;
mod sys;
mod tables;
mod training;

pub use audit::Filtering;
pub use boundary::split_instruction;
pub use config::{GuardConfig, Subject};
pub use error::GuardError;
pub use guard::{Guard, Registration};
pub use kernel::{Kernel, Strength};
pub use pins::pinning;
pub use registry::{Entry, sweep};
