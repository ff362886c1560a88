//! Loading the hook, into a link namespace of its own and so with a libc of its own.

mod destructors;
mod glibc;
mod keys;
mod plain;
mod thread_image;

use std::ffi::{CString, c_int, c_long};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use spin::Mutex;
use syscomb_policy::syscalls::LIMIT;

use self::glibc::Library;
pub use self::thread_image::measure;
use super::Refusal;
use super::environment::Environment;
use crate::code::objects::{self, Role};
use crate::hook::{self, Function, Hook};
use crate::sys::memory;
use crate::thread::Thread;

/// `struct syscomb_host`. Released hooks rely on each field where it is.
#[repr(C)]
struct Host {
    size: usize,
    want: extern "C" fn(c_long) -> c_int,
    copy: unsafe extern "C" fn(*mut u8, *const u8, usize) -> usize,
}

static HOST: Host = Host {
    size: size_of::<Host>(),
    want,
    copy: memory::copy_some,
};

/// `Some` while the hook may ask.
static WANTED: Mutex<Option<[bool; LIMIT]>> = Mutex::new(None);

extern "C" fn want(number: c_long) -> c_int {
    let mut wanted = WANTED.lock();
    match wanted.as_mut().and_then(|all| all.get_mut(number as usize)) {
        Some(is_wanted) => *is_wanted = true,
        None => return -1,
    }
    0
}

/// Dispatch is armed, so what the hook does as it starts is judged, and its threads are seen.
pub fn load(thread: &Thread, path: &Path, environment: &mut Environment) -> Result<(), Refusal> {
    type Init = unsafe extern "C" fn(*const Host) -> c_int;
    hook::begin_loading(thread);
    let programs_keys = keys::set_aside();
    let descriptor = thread_image::copy_descriptor()?;
    let library = Library::open_apart(&CString::new(path.as_os_str().as_bytes())?, environment)?;
    // SAFETY: these are the types in the header, and in libc's.
    let (function, init, flush, enable_locks) = unsafe {
        (
            library.symbol::<Function>(c"syscomb_hook"),
            library.symbol::<Init>(c"syscomb_hook_init"),
            library.symbol(c"fflush"),
            library.symbol::<unsafe extern "C" fn()>(c"_IO_enable_locks"),
        )
    };
    let function = function.ok_or("it exports no function named syscomb_hook")?;
    // SAFETY: what the first `pthread_create` would do, had this libc seen one.
    enable_locks.inspect(|enable| unsafe { enable() });

    *WANTED.lock() = Some([false; LIMIT]);
    // SAFETY: the hook's contract, and it is the user's to keep.
    let status = init.map_or(0, |init| unsafe { init(&HOST) });
    if status != 0 {
        return Err(format!("its syscomb_hook_init returned {status}").into());
    }
    let wanted = WANTED.lock().take().filter(|all| all.contains(&true));
    programs_keys.put_back(library);
    // Only now, as the hook may have loaded more libraries.
    let thread_image = match plain::is_plain(function as usize as u64) {
        true => None,
        false => Some(thread_image::of(library, descriptor)?),
    };

    let texts = [true, false].map(|is_own| {
        let files = objects::all().filter(|object| object.role == Role::Hook);
        let files = files.filter(|object| (object.bias == library.bias()) == is_own);
        (files.map(|object| object.text.clone()))
            .reduce(|span, text| span.start.min(text.start)..span.end.max(text.end))
            .unwrap_or_default()
    });
    let hook = Hook {
        function,
        wanted: wanted.map(Box::new),
        texts,
        thread_image,
        destructors: destructors::take(thread, library),
        flush,
    };
    hook::install(thread, hook);
    Ok(())
}
