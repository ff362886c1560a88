//! The interposer's core: it catches every syscall of the process that [`start`]s it.
//!
//! # Layers
//!
//! Each folder uses only those before it, which `cargo xtask cycles` checks.
//!
//! | | |
//! |---|---|
//! | `sys` | raw syscalls, the heap, and the program's memory |
//! | `state` | what is known of the run and of each thread, and so which calls the core may make |
//! | `events` | telling the collector |
//! | `patching` | rewriting sites and points |
//! | `signals` | the program's view of signals |
//! | `policy` | verdicts and transitions |
//! | `emulation` | the syscalls that cannot go to the kernel as they are |
//! | `entry` | the ways in: start-up, the launcher, the gate, the signal handler and the hook |
//!
//! A front end sits above them all. It knows the program's libc, and the core reaches it only
//! through [`FrontEnd`].
//!
//! # Rules for code that runs in someone else's process
//!
//! After start-up, everything here runs between a syscall site and the kernel, at any moment of
//! the program's life.
//!
//! 1. No libc and no thread-local: the program may own FS, and may be in the middle of `malloc`.
//! 2. A syscall of our own goes through `Thread::syscall`, which makes it only if the thread's
//!    state, and the program's own filters, allow it.
//! 3. The program's memory is reached through [`memory`]; a bad pointer is its `EFAULT`, not
//!    our crash.
//! 4. Allocate only under `patching::lock`, which a fork also takes.
//! 5. No handler of the program runs until we have left, so nothing here is re-entered or skipped
//!    by a `longjmp`. The price: never block except in `signals::perform`, which a signal cancels.
//!
//! After a syscall the processor mispredicts each return, so the way from the gate to one is inlined.

#![no_std]

extern crate alloc;

mod emulation;
mod entry;
mod events;
mod patching;
mod policy;
mod signals;
mod state;
mod sys;

pub use entry::hook::destructors::note_exit;
pub use entry::launch::launch;
pub use entry::start::{Auxiliary, Environment, Inheritance, MappedFile, forks, start};
pub use events::report::abandon;
pub use patching::general_registers::uses_only_general_registers;
pub use patching::objects::{Role, is_code};
pub use policy::landlock::abi as landlock_abi;
pub use state::front_end::{FrontEnd, HookFunction, HookThread, LoadedHook};
pub use sys::heap::Heap;
pub use sys::{PAGE, memory};
