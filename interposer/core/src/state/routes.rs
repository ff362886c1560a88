//! The tables that the gate consults.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use syscomb_config::syscalls::LIMIT;
use syscomb_trampoline::{ROUTES_SIZE, Route, encode_routes};

use super::Thread;
use crate::sys::{Errno, anonymous_memory};

/// Sends every number to Rust until it is opened.
#[derive(Clone, Copy)]
pub struct Routes(&'static [AtomicU8; ROUTES_SIZE]);

const _: () = assert!(Route::Rust as u8 == 0 && LIMIT <= ROUTES_SIZE / 2);

impl Routes {
    pub fn map(count: usize) -> Result<impl Iterator<Item = Routes>, Errno> {
        // SAFETY: fresh zeroed memory, never unmapped, seen only as atomics.
        let tables = unsafe {
            let address = anonymous_memory(count * ROUTES_SIZE).make()?;
            core::slice::from_raw_parts(address as *const [AtomicU8; ROUTES_SIZE], count)
        };
        Ok(tables.iter().map(Routes))
    }

    fn places(self, number: u32) -> [&'static AtomicU8; 2] {
        [0, ROUTES_SIZE / 2].map(|table| &self.0[table + number as usize])
    }

    /// `number` is below [`LIMIT`], and closed or on this route already.
    pub fn set(self, number: u32, route: Route) {
        if route != Route::Rust {
            self.places(number)[usize::from(route != Route::Kernel)].store(route as u8, Relaxed);
        }
    }

    /// Returns whether it was open.
    pub fn close(self, number: u32) -> bool {
        let is_open = |place: &&AtomicU8| place.load(Relaxed) != Route::Rust as u8;
        let open = self.places(number).into_iter().find(is_open);
        open.inspect(|place| place.store(Route::Rust as u8, Relaxed))
            .is_some()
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
