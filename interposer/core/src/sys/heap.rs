//! The library's own heap, so that it never meets the program's `malloc`.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dlmalloc::Dlmalloc;
use spin::Mutex;

use super::{PAGE, anonymous_memory};

/// Enough for most programs, which then never need `mmap` for our sake.
const FIRST_SEGMENT_SIZE: usize = 2 << 20;

#[repr(align(4096))]
struct FirstSegment(#[expect(dead_code)] [u8; FIRST_SEGMENT_SIZE]);

static mut FIRST_SEGMENT: FirstSegment = FirstSegment([0; FIRST_SEGMENT_SIZE]);
static FIRST_SEGMENT_TAKEN: AtomicBool = AtomicBool::new(false);

/// Memory is never given back: a later state may not allow `munmap`.
struct Segments;

// SAFETY: each segment is fresh, zeroed, and handed out once.
unsafe impl dlmalloc::Allocator for Segments {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        if size <= FIRST_SEGMENT_SIZE && !FIRST_SEGMENT_TAKEN.swap(true, Relaxed) {
            return ((&raw mut FIRST_SEGMENT).cast(), FIRST_SEGMENT_SIZE, 0);
        }
        let size = size.max(FIRST_SEGMENT_SIZE);
        // SAFETY: maps fresh memory. What allocates much has checked that it may.
        match unsafe { anonymous_memory(size).make() } {
            Ok(address) => (address as *mut u8, size, 0),
            Err(_) => (null_mut(), 0, 0),
        }
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE as usize
    }
}

/// A front end makes this its global allocator.
pub struct Heap;

static HEAP: Mutex<Dlmalloc<Segments>> = Mutex::new(Dlmalloc::new_with_allocator(Segments));

// SAFETY: dlmalloc's contract is `GlobalAlloc`'s, and the lock serialises it.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { HEAP.lock().malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { HEAP.lock().free(pointer, layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            HEAP.lock()
                .realloc(pointer, layout.size(), layout.align(), size)
        }
    }
}
