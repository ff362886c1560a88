//! The hook starts on the program's thread pointer, where the values of `pthread_key_create`
//! lie. Both libcs number their keys alike, so each would find the other's values.

use std::ffi::{c_int, c_void};
use std::ptr::null;

use libc::{pthread_getspecific, pthread_key_t, pthread_setspecific};

use crate::library::Library;

const KEYS: pthread_key_t = 1024;

/// The program's values, while the hook starts.
pub struct SetAside(Vec<(pthread_key_t, *mut c_void)>);

pub fn set_aside() -> SetAside {
    // SAFETY: libc refuses a key that nobody has made.
    unsafe {
        // So far only an allocator can have a key. It makes that on its first call.
        libc::free(std::hint::black_box(libc::malloc(1)));
        let all = (0..KEYS).map(|key| (key, pthread_getspecific(key)));
        let values = Vec::from_iter(all.filter(|(_, value)| !value.is_null()));
        for &(key, _) in &values {
            pthread_setspecific(key, null());
        }
        SetAside(values)
    }
}

impl SetAside {
    pub fn put_back(self, hook: Library) {
        type Set = unsafe extern "C" fn(pthread_key_t, *const c_void) -> c_int;
        // SAFETY: that is its type, and libc refuses a key that nobody has made.
        unsafe {
            if let Some(set_hooks) = hook.symbol::<Set>(c"pthread_setspecific") {
                (0..KEYS).for_each(|key| _ = set_hooks(key, null()));
            }
            for (key, value) in self.0 {
                pthread_setspecific(key, value);
            }
        }
    }
}
