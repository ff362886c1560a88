//! The hook's memory in each thread, just below the thread's block:
//!
//! ```text
//! | guard | stack | the hook's variables | static TLS | struct pthread | DTV |
//!                                                     ^ the thread pointer
//! ```
//!
//! A second libc alone is not enough. It would share the program's thread pointer, which
//! the program may have taken or unmapped, and with it the program's keys and pending
//! cancellation; and the dynamic loader gets thread-local variables from the program's
//! `malloc`. So the hook has a thread pointer of its own, with every variable in place.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::{BLOCK_SIZE, register};

use super::hook;
use crate::sys::{PAGE, call};
use crate::thread::Thread;

/// For the stack, and for up to [`VARIABLES_LIMIT`] of the hook's thread-local variables.
const SPARE: usize = 512 << 10;
pub const VARIABLES_LIMIT: usize = SPARE / 2;
/// Wide, as a function with large arrays would step over one page.
const GUARD: usize = 128 << 10;
/// The dynamic thread vector: a length, a generation, then a place for each module.
pub const DTV_ENTRIES: usize = 256;
const DTV_SIZE: usize = DTV_ENTRIES * size_of::<[u64; 2]>();
const UNALLOCATED: u64 = u64::MAX;
/// Where `struct pthread` points to the DTV.
const DTV_WORD: usize = 1;
/// Where it says that there are other threads. While it does not, `malloc` drops its `lock` prefixes.
const MULTIPLE_THREADS_WORD: usize = 3;
/// In `struct rseq`. The kernel keeps only the program's up to date.
const RSEQ_CPU_OFFSET: isize = 4;
const RSEQ_UNREGISTERED: i32 = -2;

static SIZE: AtomicUsize = AtomicUsize::new(0);

/// Before any thread has a block. `static_size` counts `struct pthread` too.
pub fn make_for(static_size: usize) {
    let size = GUARD + SPARE + static_size + DTV_SIZE + 2 * PAGE as usize;
    SIZE.store(size.next_multiple_of(BLOCK_SIZE), Relaxed);
}

/// Zero without a hook.
pub fn size() -> usize {
    SIZE.load(Relaxed)
}

/// Keeps the stack below `block` from growing into the block before it.
pub fn guard(payer: &Thread, block: u64) {
    if size() != 0 {
        let protect = call!(SYS_mprotect, block - size() as u64, GUARD, libc::PROT_NONE);
        // SAFETY: fresh memory of the pool's.
        let _ = unsafe { payer.spend(protect) };
    }
}

pub(super) fn stack_top(thread: &Thread) -> u64 {
    let image = hook().thread_image.as_ref();
    thread.block().start - image.map_or(0, ThreadImage::size) as u64
}

/// Both ends count, as the stack may be empty.
pub(super) fn stack(thread: &Thread) -> Range<u64> {
    thread.block().start - size() as u64 + 1..stack_top(thread) + 1
}

/// One file's thread-local variables.
pub struct Module {
    pub id: usize,
    /// How far below the thread pointer they begin.
    pub depth: usize,
    pub size: usize,
    pub initial: &'static [u8],
    /// Whether a thread takes them over from the last one in its block. The hook's libc
    /// keeps its `malloc` cache there, which would otherwise leak.
    pub is_handed_on: bool,
}

/// What a thread that has never run looks like to glibc.
pub struct ThreadImage {
    /// The first thread's `struct pthread`, and where that lies.
    pub descriptor: Vec<u64>,
    pub origin: u64,
    pub tid_offset: usize,
    pub rseq_offset: Option<isize>,
    pub modules: Vec<Module>,
    /// How far below the thread pointer the variables reach.
    pub depth: usize,
    /// These two are of the hook's libc, if it has one.
    pub run_destructors: Option<unsafe extern "C" fn()>,
    pub use_locale: Option<unsafe extern "C" fn(isize) -> *mut c_void>,
}

impl ThreadImage {
    /// From the thread pointer to the block, which leaves the pointer at the start of a page.
    fn height(&self) -> usize {
        (size_of_val(&self.descriptor[..]) + DTV_SIZE).next_multiple_of(PAGE as usize)
    }

    fn size(&self) -> usize {
        self.height() + self.depth.next_multiple_of(64)
    }

    #[inline]
    pub(super) fn with_thread_pointer<T>(&self, thread: &Thread, body: impl FnOnce() -> T) -> T {
        let pointer = thread.block().start - self.height() as u64;
        // SAFETY: start-up has checked for FSGSBASE, and the image is in place before `body` runs.
        unsafe {
            register::with_fs_base(pointer, || {
                // A fork changes it.
                let tid = thread.tid.load(Relaxed);
                if thread.visit.known_as.get() != Some(tid) {
                    self.introduce(thread, pointer, tid);
                }
                body()
            })
        }
    }

    /// # Safety
    /// FS is at `pointer`, in the calling thread's room.
    #[cold]
    unsafe fn introduce(&self, thread: &Thread, pointer: u64, tid: u32) {
        // SAFETY: the caller's promise; glibc has said where the id lies.
        unsafe {
            let write_tid = || ((pointer as usize + self.tid_offset) as *mut u32).write(tid);
            if thread.visit.known_as.replace(Some(tid)).is_none() {
                // For the destructors of the last thread's variables.
                write_tid();
                self.lay_out(pointer);
            }
            write_tid();
        }
    }

    /// # Safety
    /// As for [`ThreadImage::introduce`], on the thread's first visit.
    unsafe fn lay_out(&self, pointer: u64) {
        const GLOBAL_LOCALE: isize = -1;
        // SAFETY: the caller's promise; the room has space for `self.size()`.
        unsafe {
            let is_used = (pointer as *const u64).read() != 0;
            if let (true, Some(run_destructors)) = (is_used, self.run_destructors) {
                run_destructors();
            }
            self.write_descriptor(pointer);
            for module in self.modules.iter() {
                let start = (pointer as usize - module.depth) as *mut u8;
                if is_used && module.is_handed_on {
                    continue;
                } else if is_used {
                    start.write_bytes(0, module.size);
                }
                start.copy_from_nonoverlapping(module.initial.as_ptr(), module.initial.len());
            }
            if let Some(offset) = self.rseq_offset {
                ((pointer as isize + offset + RSEQ_CPU_OFFSET) as *mut i32)
                    .write(RSEQ_UNREGISTERED);
            }
            // `pthread_create` would have pointed `isalpha` and the like to their tables.
            self.use_locale.map(|use_locale| use_locale(GLOBAL_LOCALE));
        }
    }

    /// # Safety
    /// As for [`ThreadImage::lay_out`], and no code of the hook's is running.
    unsafe fn write_descriptor(&self, pointer: u64) {
        let size = size_of_val(&self.descriptor[..]) as u64;
        // SAFETY: the caller's promise; the DTV follows the descriptor.
        let (descriptor, dtv) = unsafe {
            (
                std::slice::from_raw_parts_mut(pointer as *mut u64, self.descriptor.len()),
                &mut *((pointer + size) as *mut [[u64; 2]; DTV_ENTRIES]),
            )
        };
        for (word, &original) in descriptor.iter_mut().zip(&self.descriptor) {
            let offset = original.wrapping_sub(self.origin);
            *word = if offset < size {
                pointer + offset
            } else {
                original
            };
        }
        // The newest generation of all, so that the loader never sets out to update it.
        dtv.fill([UNALLOCATED, 0]);
        dtv[..2].copy_from_slice(&[[DTV_ENTRIES as u64 - 2, 0], [u64::MAX, 0]]);
        for module in &self.modules {
            dtv[1 + module.id][0] = pointer - module.depth as u64;
        }
        descriptor[DTV_WORD] = &raw const dtv[1] as u64;
        descriptor[MULTIPLE_THREADS_WORD] |= 1;
    }
}
