//! The syscalls about signals.

pub mod action;
pub mod mask;
pub mod own_kill;
pub mod sigreturn;
pub mod wait;
