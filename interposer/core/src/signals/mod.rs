//! Signals, as the program sees them.
//!
//! The kernel knows one handler and one alternate stack, both the core's. The program's handlers,
//! its alternate stack, and its say over the reserved signals exist only here.
//!
//! A handler of the program only ever interrupts the program. A signal that
//! finds the thread in the gate or a thunk has its context put back at the site
//! ([`place`]). One that finds it in Rust waits ([`pending`]) until it leaves.
//! The kernel blocks the reserved signals only around a call ([`sleep`]).

pub mod action;
pub mod altstack;
pub mod fatal;
pub mod frame;
pub mod in_hook;
pub mod inherit;
pub mod keys;
pub mod lost_trap;
pub mod mask;
pub mod pending;
pub mod place;
pub mod probe;
pub mod signalfd;
pub mod sleep;
pub mod wakeup;

mod exec;

pub use self::sleep::{perform, settle};
