//! `libsyscomb.so`: catches every syscall of the program that preloads it.
//!
//! # Rules for code that runs in someone else's process
//!
//! Outside [`startup`], everything here runs between a syscall site and the
//! kernel, at any moment of the program's life.
//!
//! 1. No libc, no thread-local and no `std` that uses either: the program may
//!    own FS, and may be in the middle of `malloc`. Only [`hook`] calls out.
//! 2. A syscall of our own goes through [`thread::Thread::spend`], which makes
//!    it only if the thread's state, and the program's own filters, allow it.
//! 3. The program's memory is reached through [`sys::memory`]; a bad pointer
//!    is its `EFAULT`, not our crash.
//! 4. Allocate only under [`code::lock`], which a fork also takes.
//! 5. No handler of the program runs until we have left, so nothing here is
//!    re-entered or skipped by a `longjmp`. The price: never block except in
//!    [`thread::Thread::perform`], which a signal cancels.
//!
//! `docs/architecture.md` has the picture.

#[macro_use]
mod report;

mod audit;
mod code;
mod dispatch;
mod hook;
mod own_filter;
mod policy;
mod run;
mod signals;
mod standard_error;
mod startup;
mod stats;
mod sys;
mod tasks;
mod thread;
mod trace;
