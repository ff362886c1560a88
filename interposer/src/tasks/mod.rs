//! The life of tasks: their birth, their settings, exec and exit.

pub mod clone;
pub mod control;
pub mod exec;
pub mod exit;

mod clone_args;
mod exec_environment;
mod exec_target;
