//! What one run consists of, and how it crosses exec.
//!
//! The command line and the variables of bare `LD_PRELOAD` both become a
//! [`Request`]. [`decide`] chooses its layers. The two give a [`Session`], whose
//! [`Plan`] holds the config for the core.

#![forbid(unsafe_code)]

mod bare;
mod compile;
mod decision;
mod error;
mod handover;
mod landlock;
mod layers;
mod overwrite;
mod plan;
mod points;
mod policy_file;
mod request;
mod session;

pub use decision::{Decision, KernelFacts, NoDecision, TargetFacts, decide, needs_no_guard};
pub use error::SessionError;
pub use handover::{glibc_for, launcher_in, own_loader};
pub use landlock::Paths;
pub use layers::{ActiveLayers, Layers, LayersError, LibraryLayers, Method};
pub use overwrite::{refuse_overwrite, refuse_program};
pub use plan::Plan;
pub use points::{ResolveError, resolve_points};
pub use policy_file::read_policy;
pub use request::Request;
pub use session::Session;
pub use syscomb_config::{PageZero, Purpose, Resolved};
