//! The dynamic loader's interface, and the constants that glibc keeps for debuggers.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::iter::successors;
use std::ptr::null_mut;

use libc::Elf64_Phdr;

/// The public head of `struct link_map`, which is what a handle points to.
#[repr(C)]
struct LinkMap {
    bias: u64,
    name: *const c_char,
    dynamic: *const c_void,
    next: *mut LinkMap,
}

/// A loaded file that is never closed.
#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
    fn __tls_get_addr(module_and_offset: &[usize; 2]) -> *mut c_void;
}

pub fn is_libc(path: &[u8]) -> bool {
    path.ends_with(b"/libc.so.6")
}

/// For [`Library::open_apart`], whose new libc copies it.
pub fn set_environment(envp: *mut *mut c_char) {
    // SAFETY: libc's constructor is about to set the same.
    unsafe { environ = envp };
}

impl Library {
    /// For [`Library::symbol`] only.
    pub const ANY: Library = Library(libc::RTLD_DEFAULT);

    pub fn program() -> Library {
        // SAFETY: a null name loads nothing.
        Library(unsafe { libc::dlopen(std::ptr::null(), libc::RTLD_LAZY) })
    }

    pub fn open_apart(path: &CStr) -> Result<Library, String> {
        // SAFETY: running the library's code is what the user has asked for.
        unsafe {
            let handle = libc::dlmopen(libc::LM_ID_NEWLM, path.as_ptr(), libc::RTLD_NOW);
            if handle.is_null() {
                let error = CStr::from_ptr(libc::dlerror()).to_string_lossy();
                let own_name = format!("{}: ", path.to_string_lossy());
                return Err(error.trim_start_matches(&own_name).into());
            }
            Ok(Library(handle))
        }
    }

    /// Looks in the file and in those that it needs.
    ///
    /// # Safety
    /// `T` is the type of a pointer to what `name` is.
    pub unsafe fn symbol<T: Copy>(self, name: &CStr) -> Option<T> {
        const { assert!(size_of::<T>() == size_of::<*mut c_void>()) };
        // SAFETY: the caller's promise. A failure must not be left for the program's `dlerror`.
        unsafe {
            let address = libc::dlsym(self.0, name.as_ptr());
            libc::dlerror();
            (!address.is_null()).then(|| std::mem::transmute_copy(&address))
        }
    }

    fn map(self) -> &'static LinkMap {
        // SAFETY: in glibc a handle is the file's link map.
        unsafe { &*self.0.cast() }
    }

    /// This file and all that were loaded into its namespace after it.
    pub fn namespace(self) -> impl Iterator<Item = Library> {
        let next = |file: &Library| Some(Library(file.map().next.cast()));
        successors(Some(self), move |file| {
            next(file).filter(|next| !next.0.is_null())
        })
    }

    pub fn bias(self) -> u64 {
        self.map().bias
    }

    pub fn is_libc(self) -> bool {
        // SAFETY: the loader gives every file a name.
        let name = unsafe { CStr::from_ptr(self.map().name) };
        is_libc(name.to_bytes())
    }

    /// Needs glibc 2.36.
    pub fn headers(self) -> Option<&'static [Elf64_Phdr]> {
        const RTLD_DI_PHDR: c_int = 11;
        let mut headers: *mut Elf64_Phdr = null_mut();
        // SAFETY: the loader writes the pointer, and returns how many headers lie there.
        unsafe {
            let count = libc::dlinfo(self.0, RTLD_DI_PHDR, (&raw mut headers).cast());
            Some(match usize::try_from(count).ok()? {
                0 => &[],
                count => std::slice::from_raw_parts(headers, count),
            })
        }
    }

    /// The id of its thread-local variables, and where the calling thread has them.
    pub fn variables(self) -> (usize, u64) {
        let mut id = 0usize;
        // SAFETY: the loader writes `id`, and knows that module. No code is inside `malloc`.
        unsafe {
            libc::dlinfo(self.0, libc::RTLD_DI_TLS_MODID, (&raw mut id).cast());
            (id, __tls_get_addr(&[id, 0]) as u64)
        }
    }
}
