//! Loading the hook, into a link namespace of its own and so with a libc of its own.

mod destructors;
mod keys;
mod measure;
mod thread_image;

use std::ffi::{CString, c_int, c_long};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use syscomb_config::syscalls::LIMIT;
use syscomb_core::{HookFunction, HookThread, LoadedHook, memory};
use syscomb_trampoline::Exchange;

use self::destructors::Destructor;
pub use self::measure::measure;
use self::thread_image::ThreadImage;
use crate::library::Library;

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

struct Hook {
    function: HookFunction,
    /// `None` for a hook that is proven to use only the general registers.
    thread_image: Option<ThreadImage>,
    destructors: Vec<Destructor>,
    /// `fflush` of the hook's libc, which never sees an `exit`.
    flush: Option<unsafe extern "C" fn(*mut libc::FILE) -> c_int>,
}

static HOOK: OnceLock<Hook> = OnceLock::new();
static MAY_ASK: AtomicBool = AtomicBool::new(false);
static WANTED: [AtomicBool; LIMIT] = [const { AtomicBool::new(false) }; LIMIT];

extern "C" fn want(number: c_long) -> c_int {
    match WANTED.get(number as usize) {
        Some(is_wanted) if MAY_ASK.load(Relaxed) => is_wanted.store(true, Relaxed),
        _ => return -1,
    }
    0
}

pub fn load(path: &[u8]) -> Result<LoadedHook, String> {
    type Init = unsafe extern "C" fn(*const Host) -> c_int;
    let programs_keys = keys::set_aside();
    let descriptor = measure::copy_descriptor()?;
    let library = Library::open_apart(&CString::new(path).map_err(|error| error.to_string())?)?;
    // SAFETY: these are the types in the header, and in libc's.
    let (function, init, flush, enable_locks) = unsafe {
        (
            library.symbol::<HookFunction>(c"syscomb_hook"),
            library.symbol::<Init>(c"syscomb_hook_init"),
            library.symbol(c"fflush"),
            library.symbol::<unsafe extern "C" fn()>(c"_IO_enable_locks"),
        )
    };
    let function = function.ok_or("it exports no function named syscomb_hook")?;
    // SAFETY: what the first `pthread_create` would do, had this libc seen one.
    enable_locks.inspect(|enable| unsafe { enable() });

    MAY_ASK.store(true, Relaxed);
    // SAFETY: the hook's contract, and it is the user's to keep.
    let status = init.map_or(0, |init| unsafe { init(&HOST) });
    MAY_ASK.store(false, Relaxed);
    if status != 0 {
        return Err(format!("its syscomb_hook_init returned {status}"));
    }
    let wanted = WANTED.each_ref().map(|is_wanted| is_wanted.load(Relaxed));
    programs_keys.put_back(library);
    // Only now, as the hook may have loaded more libraries.
    let thread_image = match syscomb_core::uses_only_general_registers(function as usize as u64) {
        true => None,
        false => Some(measure::of(library, descriptor)?),
    };
    let thread_memory = thread_image.as_ref().map_or(0, ThreadImage::size);
    HOOK.get_or_init(|| Hook {
        function,
        thread_image,
        destructors: destructors::take(library),
        flush,
    });
    Ok(LoadedHook {
        function,
        wanted: wanted.contains(&true).then(|| Box::new(wanted)),
        bias: library.bias(),
        thread_memory,
    })
}

#[inline]
fn as_hook<T>(thread: HookThread, body: impl FnOnce(&Hook) -> T) -> T {
    let hook = HOOK.get().expect("nothing is hooked before it is loaded");
    match &hook.thread_image {
        Some(image) => image.with_thread_pointer(thread, || body(hook)),
        None => body(hook),
    }
}

pub fn call(thread: HookThread, number: c_long, exchange: &mut Exchange) -> c_int {
    let Exchange { args, result, .. } = exchange;
    // SAFETY: the hook's contract, and it is the user's to keep.
    as_hook(thread, |hook| unsafe {
        (hook.function)(number, args, result)
    })
}

pub fn finish(thread: HookThread, status: c_int) -> ! {
    as_hook(thread, |hook| {
        for &destructor in &hook.destructors {
            // An earlier one may have closed its library.
            if syscomb_core::is_code(destructor as usize as u64) {
                // SAFETY: the loader would have called it so.
                unsafe { destructor() };
            }
        }
        if let Some(flush) = hook.flush {
            // SAFETY: `fflush` of every stream.
            unsafe { flush(std::ptr::null_mut()) };
        }
    });
    // SAFETY: only the syscall, which comes through the gate.
    unsafe { libc::_exit(status) }
}
