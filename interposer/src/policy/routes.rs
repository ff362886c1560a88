//! The tables that the gate consults.

use std::sync::atomic::{
    AtomicU8,
    Ordering::{Relaxed, SeqCst},
};

use syscomb_policy::syscalls::LIMIT;
use syscomb_trampoline::{ROUTES_SIZE, Route, encode_routes};

use crate::dispatch::route_when_allowed;
use crate::run::{self, run};
use crate::signals::sleep;
use crate::sys::{Errno, anonymous_memory};
use crate::thread::{Thread, pool};
use crate::{hook, own_filter};

/// Sends every number to Rust until it is opened.
#[derive(Clone, Copy)]
pub struct Routes(&'static [AtomicU8; ROUTES_SIZE]);

const _: () = assert!(Route::Rust as u8 == 0 && LIMIT <= ROUTES_SIZE / 2);

impl Routes {
    pub fn map(count: usize) -> Result<impl Iterator<Item = Routes>, Errno> {
        // SAFETY: fresh zeroed memory, never unmapped, seen only as atomics.
        let tables = unsafe {
            let address = anonymous_memory(count * ROUTES_SIZE).make()?;
            std::slice::from_raw_parts(address as *const [AtomicU8; ROUTES_SIZE], count)
        };
        Ok(tables.iter().map(Routes))
    }

    /// Lets the gate decide on `number` from now on.
    pub fn open(self, number: u32) {
        if (number as usize) < LIMIT {
            let route = match route_when_allowed(number) {
                route if !hook::wants(number) => route,
                Route::Kernel => Route::Hook,
                _ => Route::Rust,
            };
            let table = if route == Route::Kernel {
                0
            } else {
                ROUTES_SIZE / 2
            };
            if route != Route::Rust {
                self.0[table + number as usize].store(route as u8, Relaxed);
            }
        }
    }

    pub fn open_where(self, is_allowed: impl Fn(u32) -> bool) {
        (0..LIMIT as u32)
            .filter(|&number| is_allowed(number))
            .for_each(|number| self.open(number));
    }

    /// For routes that were opened before the hook said what it wants.
    pub fn reopen(self) {
        for number in (0..LIMIT).filter(|&number| hook::wants(number as u32)) {
            let places = [&self.0[number], &self.0[ROUTES_SIZE / 2 + number]];
            if places.map(|place| place.swap(Route::Rust as u8, Relaxed)) != [Route::Rust as u8; 2]
            {
                self.open(number as u32);
            }
        }
    }

    fn encoded(self) -> u64 {
        encode_routes(self.0.as_ptr() as usize)
    }

    pub fn are_given_to(self, thread: &Thread) -> bool {
        thread.core.routes.load(Relaxed) == self.encoded()
    }

    pub fn give_to(self, thread: &Thread) {
        thread.core.routes.store(self.encoded(), SeqCst);
    }
}

/// Gives `thread` the routes of its state.
pub fn follow_state(thread: &Thread) {
    match run().states.get(thread.state()) {
        Some(state) if run::has_started() => state.routes.give_to(thread),
        None if run::has_started() => run().without_policy.give_to(thread),
        _ => run().closed.give_to(thread),
    }
    // Checked afterwards, in case another thread has just closed them for this.
    if own_filter::sync::is_behind(thread) || sleep::needs_blocking(thread) {
        run().closed.give_to(thread);
    }
}

/// After the thread's mask, or what it ignores or holds, may have changed.
pub fn follow_signals(thread: &Thread) {
    // Closed routes are opened again by the next verdict.
    if sleep::needs_blocking(thread) {
        run().closed.give_to(thread);
    }
}

/// Sends the next call of each other thread to Rust, where it is given its routes anew.
pub fn close_for_siblings(thread: &Thread) {
    pool::siblings(thread).for_each(|sibling| run().closed.give_to(sibling));
}
