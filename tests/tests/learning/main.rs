//! What `learn` does by default: states for whole processes, the baseline, families and classes.

#![forbid(unsafe_code)]

mod boundary;
mod builds;
mod daemons;
mod launched;
mod programs;
mod review;
mod scope;
mod servers;
mod site;
mod status;
mod tolerance;
