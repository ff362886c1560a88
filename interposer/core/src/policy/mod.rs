//! The policy at run time: verdicts, and moving between states. A violation's end is left to the caller.

pub mod check;
pub mod explore;
pub mod kernel_filter;
pub mod points;
pub mod transition;
pub mod violation;
