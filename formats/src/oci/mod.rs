//! The `seccomp` object of the OCI runtime specification, Docker's and Podman's profiles, which
//! extend it, and the SeccompProfile of the Kubernetes Security Profiles Operator, which wraps it.

mod comparisons;
mod documents;
mod export;
mod host;
mod import;
mod kubernetes;
mod options;
mod profile;
mod resources;
mod tracers;

pub use export::export;
pub use host::{Capability, Host, Kernel};
pub use import::import;
pub use kubernetes::{export_resource, resource_name};
pub use options::Options;
