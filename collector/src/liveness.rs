//! What must happen when the draining thread dies suddenly.
//!
//! Producers have to learn of it without a syscall, so the region holds a robust
//! futex, which the kernel marks. glibc's robust mutexes keep list pointers
//! beside the futex, where the program could forge them; this list is private.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use syscomb_events::Region;

const _: () = assert!(Region::COLLECTOR_GONE == libc::FUTEX_OWNER_DIED);

/// The kernel's `struct robust_list_head`, then the list's only entry.
#[repr(C)]
#[derive(Default)]
struct RobustList {
    first: AtomicUsize,
    futex_offset: AtomicUsize,
    operation_pending: AtomicUsize,
    entry: AtomicUsize,
}

const HEAD_SIZE: usize = std::mem::offset_of!(RobustList, entry);
const _: () = assert!(HEAD_SIZE == 24);

pub(crate) struct Liveness {
    /// Never freed: the kernel reads it when the thread ends.
    list: &'static RobustList,
    tid: Option<u32>,
}

impl Liveness {
    pub(crate) fn new() -> Liveness {
        Liveness {
            list: Box::leak(Box::default()),
            tid: None,
        }
    }

    /// Ties the region's futex to the calling thread, unless it is tied already.
    pub(crate) fn claim(&mut self, region: &Region) {
        let word = region.collector_word();
        if self.tid == Some(word.load(Relaxed)) {
            return;
        }
        let list = self.list;
        let entry = list.entry.as_ptr() as usize;
        list.entry.store(list.first.as_ptr() as usize, Relaxed);
        list.futex_offset
            .store((word.as_ptr() as usize).wrapping_sub(entry), Relaxed);
        list.first.store(entry, Relaxed);
        // SAFETY: the list is well formed and outlives the thread. It displaces
        // glibc's, which is empty: syscomb's own processes use no robust mutex.
        // If the call fails, producers still stop waiting when nothing moves.
        unsafe { libc::syscall(libc::SYS_set_robust_list, ptr::from_ref(list), HEAD_SIZE) };
        word.store(
            *self.tid.insert(nix::unistd::gettid().as_raw() as u32),
            Release,
        );
    }
}

impl Drop for Liveness {
    fn drop(&mut self) {
        self.list
            .first
            .store(self.list.first.as_ptr() as usize, Relaxed);
    }
}
