//! The policy at run time: verdicts, and moving between states. A violation's end is left to the caller.

pub mod boundary;
pub mod check;
pub mod kernel_filter;
pub mod landlock;
pub mod points;
pub mod resources;
pub mod shortcuts;
pub mod training;
pub mod transition;
pub mod violation;

mod all_threads;
mod holdings;
mod paths;
mod sockets;
mod uses;
