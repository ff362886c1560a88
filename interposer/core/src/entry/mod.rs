//! The ways into the core: start-up, the launcher, the gate, the signal handler and the hook.

pub mod hook;
pub mod launch;
pub mod start;

mod gate;
mod handler;
mod syscall;
mod trap;
