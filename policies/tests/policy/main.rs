//! The policy crate, through its public interface.

mod errors;
mod findings;
mod format;
mod generate;
mod graph;
mod kernel;
mod merge;
mod naive;
mod points;
mod programs;
mod properties;
mod schema;
mod support;
mod table;
