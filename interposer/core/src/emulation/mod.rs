//! The syscalls that cannot go to the kernel as they are. [`table`] lists them.

pub mod audited;
pub mod descriptors;
pub mod exit;
pub mod filter_sync;
pub mod hook_lock;
pub mod loading;
pub mod table;
pub mod traced;

mod clone;
mod clone_args;
mod control;
pub mod exec;
mod filter_stack;
mod mappings;
mod memory_lock;
mod own_filter;
mod own_ruleset;
mod signals;

pub use self::signals::own_kill;
