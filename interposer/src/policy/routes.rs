//! The tables that the gate consults.

use std::sync::atomic::{
    AtomicU8,
    Ordering::{Relaxed, SeqCst},
};

use syscomb_policy::syscalls::LIMIT;
use syscomb_trampoline::{ROUTES_SIZE, Route, encode_routes};

use crate::dispatch::route_when_allowed;
use crate::run::{self, run};
use crate::signals::sleep::{self, Scope};
use crate::sys::{Errno, anonymous_memory};
use crate::thread::{Thread, pool};
use crate::{hook, own_filter};

type Table = [AtomicU8; ROUTES_SIZE];

/// Sends every number to Rust until it is opened. The second table is for threads whose timed
/// waits need Rust.
#[derive(Clone, Copy)]
pub struct Routes(&'static [Table; 2]);

const _: () = assert!(Route::Rust as u8 == 0 && LIMIT <= ROUTES_SIZE / 2);

impl Routes {
    pub fn map(count: usize) -> Result<impl Iterator<Item = Routes>, Errno> {
        // SAFETY: fresh zeroed memory, never unmapped, seen only as atomics.
        let tables = unsafe {
            let address = anonymous_memory(count * size_of::<[Table; 2]>()).make()?;
            std::slice::from_raw_parts(address as *const [Table; 2], count)
        };
        Ok(tables.iter().map(Routes))
    }

    /// Lets the gate decide on `number` from now on.
    pub fn open(self, number: u32) {
        if number as usize >= LIMIT {
            return;
        }
        let usual = route_when_allowed(number);
        let timed = sleep::timed_route(number).unwrap_or(usual);
        for (table, route) in self.0.iter().zip([usual, timed]) {
            let route = match route {
                route if !hook::wants(number) => route,
                Route::Kernel => Route::Hook,
                _ => Route::Rust,
            };
            match route {
                Route::Rust => {}
                Route::Kernel => table[number as usize].store(route as u8, Relaxed),
                _ => table[ROUTES_SIZE / 2 + number as usize].store(route as u8, Relaxed),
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
            let places = (self.0.iter())
                .flat_map(|table| [&table[number], &table[ROUTES_SIZE / 2 + number]]);
            let open =
                places.filter(|place| place.swap(Route::Rust as u8, Relaxed) != Route::Rust as u8);
            if open.count() > 0 {
                self.open(number as u32);
            }
        }
    }

    pub fn are_given_to(self, thread: &Thread) -> bool {
        thread.core.routes.load(SeqCst) == encoded(&self.0[0])
    }

    pub fn give_to(self, thread: &Thread) {
        thread.core.routes.store(encoded(&self.0[0]), SeqCst);
    }
}

fn encoded(table: &Table) -> u64 {
    encode_routes(table.as_ptr() as usize)
}

/// Gives `thread` the routes of its state.
pub fn follow_state(thread: &Thread) {
    let scope = sleep::scope(thread);
    thread.routed_for.set(scope);
    let routes = match run().states.get(thread.state()) {
        _ if !run::has_started() => None,
        Some(state) => Some(state.routes),
        None => Some(run().without_policy),
    };
    match (routes, scope) {
        (Some(routes), Scope::NoCalls) => routes.give_to(thread),
        (Some(routes), Scope::TimedCalls) => {
            thread.core.routes.store(encoded(&routes.0[1]), SeqCst)
        }
        _ => run().closed.give_to(thread),
    }
    // Checked afterwards, in case another thread has just closed them for this.
    if own_filter::sync::is_behind(thread) || sleep::scope(thread) != scope {
        run().closed.give_to(thread);
    }
}

/// After the thread's mask, or what it ignores or holds, may have changed.
pub fn follow_signals(thread: &Thread) {
    // Closed routes wait for the next verdict.
    if sleep::scope(thread) != thread.routed_for.get() && !run().closed.are_given_to(thread) {
        follow_state(thread);
    }
}

/// Sends the next call of each other thread to Rust, where it is given its routes anew.
pub fn close_for_siblings(thread: &Thread) {
    pool::siblings(thread).for_each(|sibling| run().closed.give_to(sibling));
}
