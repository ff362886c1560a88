//! What must happen when the draining thread dies suddenly.
//!
//! Producers have to learn of it without a syscall, so the region holds a robust
//! futex, which the kernel marks. glibc's robust mutexes keep list pointers
//! beside the futex, where the program could forge them; this list is private.

use std::ffi::CString;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicUsize};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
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

pub(crate) struct Presence {
    /// Never freed: the kernel reads it when the thread ends.
    list: &'static RobustList,
    tid: Option<u32>,
}

impl Presence {
    pub(crate) fn new(region_path: &Path) -> Presence {
        clean_up_on_bus_error(region_path);
        Presence {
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

impl Drop for Presence {
    fn drop(&mut self) {
        self.list
            .first
            .store(self.list.first.as_ptr() as usize, Relaxed);
    }
}

/// The region's file and directory.
static TO_REMOVE: AtomicPtr<[CString; 2]> = AtomicPtr::new(ptr::null_mut());
static STANDARD_ERROR: AtomicI32 = AtomicI32::new(libc::STDERR_FILENO);

/// Where the last words go, if not to descriptor 2.
pub(crate) fn redirect_last_words(fd: Option<RawFd>) {
    STANDARD_ERROR.store(fd.unwrap_or(-1), Relaxed);
}

/// Whoever can write the region's file can also truncate it.
fn clean_up_on_bus_error(file: &Path) {
    let paths = [file, file.parent().unwrap_or(file)]
        .map(|path| CString::new(path.as_os_str().as_bytes()).unwrap_or_default());
    TO_REMOVE.store(Box::into_raw(Box::new(paths)), Release);
    let action = SigAction::new(
        SigHandler::Handler(on_bus_error),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler makes only async-signal-safe calls.
    let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
}

extern "C" fn on_bus_error(_: libc::c_int) {
    const WORDS: &str =
        "syscomb: a file that the collector had mapped was truncated; reports end here\n";
    // SAFETY: the paths were stored before the handler was set, and are never freed.
    unsafe {
        let [file, directory] = &*TO_REMOVE.load(Acquire);
        libc::unlink(file.as_ptr());
        libc::rmdir(directory.as_ptr());
        libc::write(
            STANDARD_ERROR.load(Relaxed),
            WORDS.as_ptr().cast(),
            WORDS.len(),
        );
        libc::_exit(125);
    }
}
