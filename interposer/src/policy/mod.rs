//! The policy at run time: verdicts, and moving between states.

pub mod explore;
pub mod judge;
pub mod kernel_filter;
pub mod routes;
pub mod transition;
mod violation;
