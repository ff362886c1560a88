//! What one run consists of, and how it crosses exec.
//!
//! The command line and the variables of bare `LD_PRELOAD` both become a
//! [`Request`]. Checking it gives a [`Session`], whose [`Plan`] is all that the
//! library needs.

#![forbid(unsafe_code)]

mod error;
pub mod handover;
mod layers;
pub mod locate;
mod overwrite;
mod pins;
pub mod plan;
mod policy_file;
mod request;
mod session;

pub use error::SessionError;
pub use handover::Handover;
pub use layers::{Layers, LayersError};
pub use overwrite::{refuse_overwrite, refuse_program};
pub use pins::{PinError, pin_points};
pub use plan::{PageZero, Pin, Plan, Purpose};
pub use policy_file::read_policy;
pub use request::Request;
pub use session::Session;
