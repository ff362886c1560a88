//! `syscomb runtime`, under runc, crun and the engines.
#![forbid(unsafe_code)]

mod engines;
mod exec;
mod host;
mod node;
mod passing;
mod pod;
mod refusals;
mod transparency;
mod untrusted;
mod workflow;
