//! The policy at run time: verdicts, and moving between states. A violation's end is left to the caller.

pub mod boundary;
pub mod check;
pub mod kernel_filter;
pub mod points;
pub mod training;
pub mod transition;
pub mod violation;

mod holdings;
mod sockets;
