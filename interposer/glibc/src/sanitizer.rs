//! AddressSanitizer refuses to start unless it is the first library, so that it sees every
//! `malloc`. We come before it, but hide none.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;

use syscomb_config::resources::name_of;
use syscomb_core::MappedFile;
use syscomb_trampoline::label;

/// The start of `struct link_map`, as `<link.h>` has it.
#[repr(C)]
struct LinkMap {
    bias: u64,
    name: *const c_char,
}

/// Its check passes over a library that has no name. Its options are the program's to set.
pub fn yield_first_place(files: &[MappedFile]) {
    const RTLD_DL_LINKMAP: c_int = 2;
    let is_sanitizer = |file: &MappedFile| {
        let names: [&[u8]; 2] = [b"libasan.so", b"libclang_rt.asan"];
        names
            .iter()
            .any(|start| name_of(&file.path).starts_with(start))
    };
    if !files.iter().any(is_sanitizer) {
        return;
    }
    let mut map: *mut c_void = std::ptr::null_mut();
    let mut info = MaybeUninit::uninit();
    // SAFETY: the loader fills both in. It frees a name only with its library, and ours stays.
    unsafe {
        libc::dladdr1(
            label::gate() as _,
            info.as_mut_ptr(),
            &mut map,
            RTLD_DL_LINKMAP,
        );
        if let Some(map) = map.cast::<LinkMap>().as_mut() {
            map.name = c"".as_ptr();
        }
    }
}
