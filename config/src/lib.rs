//! What the command compiles for the interposer's core, and how that crosses exec.
//!
//! The core has no libc and no parser. It gets a [`Config`] with every [`Table`] and seccomp
//! program ready, and a [`handover`] tells each new program where that is.
//!
//! Functions marked *raw* may run between a syscall site and the kernel: they do not allocate,
//! lock or panic.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod action;
pub mod classes;
mod condition;
mod config;
pub mod container;
mod encoding;
pub mod handover;
pub mod landlock;
pub mod peer;
mod point;
pub mod resources;
pub mod seccomp;
pub mod syscalls;
mod table;
pub mod words;

pub use action::Action;
pub use condition::{Condition, Op, Width};
pub use config::{Config, Filter, Glibc, MAX_STATES, PageZero, Purpose, State, announcement};
pub use point::{Build, CodePoint, FileVersion, Point, Resolved};
pub use table::{Table, Verdict};
