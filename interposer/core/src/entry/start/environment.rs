//! Reading the handover, and removing it so that the program never sees it.

use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::{CStr, c_char};

use syscomb_config::Config;
use syscomb_config::handover::{
    self, CONFIG, CONFIG_FILE, HANDOVER, HIDDEN_PRELOAD, Handover, LAUNCH, PRELOAD,
};
use syscomb_config::resources::name_of;

use crate::sys::call;

pub const NESTED: &str = "this process is under syscomb already, and runs do not nest";
const OTHER_VERSION: &str =
    "this process was started under another version of syscomb than libsyscomb.so's; restart it";
const NO_CONFIG: &str = "the policy did not cross the exec, as a program has closed its descriptor";

/// What a program starts with.
pub struct Inheritance {
    pub config: Config,
    pub(super) encoded: &'static [u8],
    pub handover: Handover,
}

impl Inheritance {
    pub fn by_descriptor(handover: Handover) -> Result<Inheritance, String> {
        Inheritance::new(read_config(&handover).ok_or(NO_CONFIG)?, handover)
    }

    pub fn new(encoded: &'static [u8], handover: Handover) -> Result<Inheritance, String> {
        Ok(Inheritance {
            config: Config::decode(encoded).ok_or(NO_CONFIG)?,
            encoded,
            handover,
        })
    }
}

/// The process's `envp`, without its closing null.
pub struct Environment(&'static mut [*mut c_char]);

impl Environment {
    /// # Safety
    /// `envp` is the array that the kernel made, and nothing else is using it.
    pub unsafe fn new(envp: *mut *mut c_char) -> Environment {
        // SAFETY: the caller's promise; the array ends with a null.
        unsafe {
            let count = (0..)
                .take_while(|&index| !envp.add(index).read().is_null())
                .count();
            Environment(core::slice::from_raw_parts_mut(envp, count))
        }
    }

    /// Past the closing null.
    pub fn end(&self) -> *mut u64 {
        self.0.as_ptr_range().end.wrapping_add(1) as *mut u64
    }

    fn variables(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        // SAFETY: each is a C string that the kernel copied.
        self.0
            .iter()
            .map(|&variable| unsafe { CStr::from_ptr(variable) }.to_bytes())
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        (self.variables()).find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }

    /// For the launcher: the path that the exec was given, and where the program's own strings end.
    pub fn launch_path(&self) -> Option<(CString, u64)> {
        let variable = self.variables().nth_back(1)?;
        let mut parts = variable
            .strip_prefix(LAUNCH)?
            .splitn(2, |&byte| byte == b':');
        Some((CString::new(parts.nth(1)?).ok()?, variable.as_ptr() as u64))
    }

    /// Blanks this file name out of `LD_PRELOAD`.
    pub fn stop_preloading(&mut self, name: &[u8]) {
        for &variable in self.0.iter() {
            // SAFETY: a writable C string, of which this is the only use.
            let text = unsafe {
                core::slice::from_raw_parts_mut(
                    variable.cast(),
                    CStr::from_ptr(variable).count_bytes(),
                )
            };
            if text.starts_with(PRELOAD) {
                let paths = text[PRELOAD.len()..].split_mut(|byte| b": ".contains(byte));
                paths
                    .filter(|path| name_of(path) == name)
                    .for_each(|path| path.fill(b' '));
            }
        }
    }

    fn last_handover(&self) -> Option<&[u8]> {
        self.variables().next_back()?.strip_prefix(HANDOVER)
    }

    pub fn take_handover(&mut self) -> Result<Option<Inheritance>, String> {
        let Some(value) = self.last_handover() else {
            return Ok(None);
        };
        let handover = Handover::decode(value).ok_or(OTHER_VERSION)?;
        let before = self.variables().rev().skip(1);
        let mut halves = Vec::from_iter(before.map_while(|it| it.strip_prefix(CONFIG)));
        halves.reverse();
        let count = halves.len() + 2;
        let first = self.variables().nth_back(count - 1);
        if !first.is_some_and(|it| it.starts_with(PRELOAD) || it.starts_with(LAUNCH))
            || count % 2 != 0
        {
            return Err("the variables that carry the run across exec are out of order".into());
        }
        let encoded = match halves.is_empty() {
            true => read_config(&handover),
            false => handover::config_in(&halves).map(|bytes| &*bytes.leak()),
        };
        self.remove_last(count);
        for (&pointer, variable) in self.0.iter().zip(self.variables()) {
            if variable.starts_with(HIDDEN_PRELOAD) {
                // SAFETY: the string is writable, at least this long, and not read again here.
                unsafe { pointer.copy_from(PRELOAD.as_ptr().cast(), PRELOAD.len()) };
            }
        }
        if self.last_handover().is_some() {
            return Err(NESTED.into());
        }
        Inheritance::new(encoded.ok_or(NO_CONFIG)?, handover).map(Some)
    }

    /// `count` is even. What follows the new null reads as entries of the
    /// auxiliary vector that are to be ignored, up to and over the old null.
    fn remove_last(&mut self, count: usize) {
        let variables = core::mem::take(&mut self.0);
        let (kept, removed) = variables.split_at_mut(variables.len() - count);
        for (index, slot) in removed.iter_mut().enumerate() {
            // SAFETY: a writable C string. Wiped, it is gone from /proc/self/environ too.
            unsafe { slot.write_bytes(0, CStr::from_ptr(*slot).count_bytes()) };
            *slot = core::ptr::without_provenance_mut(if index % 2 == 1 {
                libc::AT_IGNORE as usize
            } else {
                0
            });
        }
        self.0 = kept;
    }
}

/// No policy is known yet, so this makes only a call that the dynamic loader has just made.
fn read_config(handover: &Handover) -> Option<&'static [u8]> {
    let file = handover.descriptors[CONFIG_FILE]?;
    let map = call!(
        SYS_mmap,
        0,
        file.size,
        libc::PROT_READ,
        libc::MAP_PRIVATE,
        file.number
    );
    // SAFETY: maps at a fresh address, for good. The file is sealed, and has this size.
    Some(unsafe { core::slice::from_raw_parts(map.make().ok()? as *const u8, file.size) })
}
