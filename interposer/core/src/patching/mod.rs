//! The program's code: what is loaded, and how its sites and points are rewritten.

pub mod backtrace;
pub mod general_registers;
pub mod go;
pub mod objects;
pub mod page_zero;
pub mod placed_points;
pub mod point_thunk;
pub mod protection;
pub mod sites;
pub mod thunks;

mod breakpoints;
mod frames;
mod generated;
mod listing;
mod lock;
mod patches;
mod rewrite;
mod strategy;

pub use self::lock::{Code, lock, lock_for_fork, unlock_after_fork};
pub use self::rewrite::{
    can_rewrite_with, rewrite_site, rewrite_without_dispatch, sweep, sweep_used,
};
