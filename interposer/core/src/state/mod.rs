//! What is known of the run and of each thread, and so which calls the core may make.

pub mod actions;
pub mod descriptors;
pub mod dispatch;
pub mod file;
pub mod front_end;
pub mod hook;
pub mod hook_call;
pub mod own_executable;
pub mod own_filters;
pub mod pool;
pub mod process;
pub mod routes;
pub mod run;
pub mod signals;

mod syscalls;
mod thread;

pub use self::thread::{CloneInfo, Thread, programs_gs_base};
