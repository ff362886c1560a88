//! Protection keys. A handler starts with nearly all of them closed, but the library's does
//! the kernel's work, and the kernel writes a signal frame under any key.

use syscomb_trampoline::{UserContext, register};

use crate::events::report::give_up;
use crate::state::Thread;
use crate::state::run::run;

const ALL_OPEN: u32 = 0;
/// Those of key 0, under which the library's memory lies.
const DEFAULT_KEY: u32 = 0b11;

/// First thing in the library's handler. Returning from it brings the program's rights back.
pub fn open_all(thread: &Thread) {
    if run().has_protection_keys {
        // SAFETY: just checked, and no access is taken away.
        unsafe {
            thread
                .signals
                .handlers_key_rights
                .set(register::key_rights());
            register::set_key_rights(ALL_OPEN);
        }
    }
}

/// Gives a handler of the program's the rights that the kernel gave the library's.
pub fn close_for_handler(thread: &Thread) {
    if run().has_protection_keys {
        // SAFETY: just checked, and the library's handler has run with these.
        unsafe { register::set_key_rights(thread.signals.handlers_key_rights.get()) };
    }
}

/// The rights of the code that `frame`, the kernel's own, has interrupted. Rust cannot run with
/// all of those that a program may have.
pub fn of_program(thread: &Thread, frame: &UserContext) -> Option<u32> {
    // SAFETY: checked first, and the image is the kernel's.
    let read = || unsafe { register::key_rights_in(frame.xsave_image) };
    let rights = run().has_protection_keys.then(read)?;
    if rights & DEFAULT_KEY != 0 {
        give_up!(
            thread,
            "a thread has made a syscall with protection key 0 closed, under which the \
             interposer's memory lies; `--layers seccomp` needs none"
        );
    }
    Some(rights)
}

/// Runs `body` with the rights of the code that `frame` has interrupted.
pub fn as_program<T>(thread: &Thread, frame: &UserContext, body: impl FnOnce() -> T) -> T {
    let Some(rights) = of_program(thread, frame) else {
        return body();
    };
    // SAFETY: there are keys, and these rights leave the library's memory open.
    unsafe { register::set_key_rights(rights) };
    let result = body();
    // SAFETY: as above.
    unsafe { register::set_key_rights(ALL_OPEN) };
    result
}
