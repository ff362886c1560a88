//! Each format's traps, and seeded properties. `tests/tests/exchange` has the real consumers.
#![forbid(unsafe_code)]

mod exports;
mod generate;
mod kubernetes;
mod minijail;
mod oci;
mod properties;
mod support;
mod systemd;
