//! Reading the handover, and removing it so that the program never sees it.

use std::ffi::{CStr, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;

use syscomb_session::handover::{HANDOVER, HIDDEN_PRELOAD, PLAN, PRELOAD};
use syscomb_session::{Handover, Plan};

use super::{NESTED, Refusal};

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
            Environment(std::slice::from_raw_parts_mut(envp, count))
        }
    }

    pub fn as_mut_ptr(&mut self) -> *mut *mut c_char {
        self.0.as_mut_ptr()
    }

    fn variables(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        // SAFETY: each is a C string that the kernel copied.
        self.0
            .iter()
            .map(|&variable| unsafe { CStr::from_ptr(variable) }.to_bytes())
    }

    pub fn get(&self, name: &str) -> Option<OsString> {
        let value = self
            .variables()
            .find_map(|variable| variable.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(OsStr::from_bytes(value).to_owned())
    }

    /// The plan's text, the handover, and how many variables they take at the end.
    fn last_handover(&self) -> Option<(Vec<u8>, Handover, usize)> {
        let mut backwards = self.variables().rev().peekable();
        let handover = Handover::decode(backwards.next()?.strip_prefix(HANDOVER)?)?;
        let mut pieces = Vec::new();
        while let Some(piece) = backwards.next_if(|variable| variable.starts_with(PLAN)) {
            pieces.insert(0, &piece[PLAN.len()..]);
        }
        backwards
            .next()
            .filter(|variable| variable.starts_with(PRELOAD))?;
        Some((pieces.concat(), handover, pieces.len() + 2))
    }

    pub fn take_handover(&mut self) -> Result<Option<(Plan, Handover)>, Refusal> {
        let Some((text, handover, count)) = self.last_handover() else {
            return Ok(None);
        };
        let plan = serde_json::from_slice(&text)
            .map_err(|error| format!("the inherited plan is damaged: {error}"))?;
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
        Ok(Some((plan, handover)))
    }

    /// `count` is even. What follows the new null reads as entries of the
    /// auxiliary vector that are to be ignored, up to and over the old null.
    fn remove_last(&mut self, count: usize) {
        let variables = std::mem::take(&mut self.0);
        let (kept, removed) = variables.split_at_mut(variables.len() - count);
        for (index, slot) in removed.iter_mut().enumerate() {
            // SAFETY: a writable C string. Wiped, it is gone from /proc/self/environ too.
            unsafe { slot.write_bytes(0, CStr::from_ptr(*slot).count_bytes()) };
            *slot = std::ptr::without_provenance_mut(if index % 2 == 1 {
                libc::AT_IGNORE as usize
            } else {
                0
            });
        }
        self.0 = kept;
    }
}
