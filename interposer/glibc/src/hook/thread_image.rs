//! What the hook's libc has in each thread:
//!
//! ```text
//! | the hook's variables | static TLS | struct pthread | DTV |
//!                                     ^ the thread pointer
//! ```
//!
//! A second libc alone is not enough. It would share the program's thread pointer, which
//! the program may have taken or unmapped, and with it the program's keys and pending
//! cancellation; and the dynamic loader gets thread-local variables from the program's
//! `malloc`. So the hook has a thread pointer of its own, with every variable in place.

use std::ffi::c_void;

use syscomb_core::{HookThread, PAGE};
use syscomb_trampoline::register;

/// For the hook's thread-local variables.
pub const VARIABLES_LIMIT: usize = 256 << 10;
/// The dynamic thread vector: a length, a generation, then a place for each module.
pub const DTV_ENTRIES: usize = 256;
pub const DTV_SIZE: usize = DTV_ENTRIES * size_of::<[u64; 2]>();
const UNALLOCATED: u64 = u64::MAX;
/// Where `struct pthread` points to the DTV.
const DTV_WORD: usize = 1;
/// Where it says that there are other threads. While it does not, `malloc` drops its `lock` prefixes.
const MULTIPLE_THREADS_WORD: usize = 3;
/// In `struct rseq`. The kernel keeps only the program's up to date.
const RSEQ_CPU_OFFSET: isize = 4;
const RSEQ_UNREGISTERED: i32 = -2;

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

    pub fn size(&self) -> usize {
        self.height() + self.depth.next_multiple_of(64)
    }

    #[inline]
    pub fn with_thread_pointer<T>(&self, thread: HookThread, body: impl FnOnce() -> T) -> T {
        let pointer = thread.memory_end - self.height() as u64;
        // SAFETY: start-up has checked for FSGSBASE, and the image is in place before `body` runs.
        unsafe {
            register::with_fs_base(pointer, || {
                // A fork changes it.
                if thread.known_as.get() != Some(thread.tid) {
                    self.introduce(thread, pointer, thread.tid);
                }
                body()
            })
        }
    }

    /// # Safety
    /// FS is at `pointer`, in the calling thread's hook memory.
    #[cold]
    unsafe fn introduce(&self, thread: HookThread, pointer: u64, tid: u32) {
        // SAFETY: the caller's promise; glibc has said where the id lies.
        unsafe {
            let write_tid = || ((pointer as usize + self.tid_offset) as *mut u32).write(tid);
            if thread.known_as.replace(Some(tid)).is_none() {
                // For the destructors of the last thread's variables.
                write_tid();
                self.lay_out(pointer);
            }
            write_tid();
        }
    }

    /// # Safety
    /// As for [`ThreadImage::introduce`], on the thread's first hook call.
    unsafe fn lay_out(&self, pointer: u64) {
        const GLOBAL_LOCALE: isize = -1;
        // SAFETY: the caller's promise; the memory has space for `self.size()`.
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
