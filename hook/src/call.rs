//! A syscall that the program is making.

use std::cell::RefCell;
use std::ffi::{CString, OsString, c_int, c_long};
use std::io::{Error, ErrorKind, Result};
use std::marker::PhantomData;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use syscomb_events::signatures::{Kind, signature};

use crate::host::Host;

const PATH_LIMIT: usize = libc::PATH_MAX as usize;
/// Most paths are shorter, and are read in one go.
const PATH_STEP: usize = 256;
/// A length is the program's to choose, and may be far more than there is memory.
const READ_STEP: usize = 1 << 16;

thread_local! {
    /// The kernel reads a new path only after the hook has returned.
    static NEW_PATHS: RefCell<[CString; 6]> = RefCell::default();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Check the call and run it, with any changes.
    Pass,
    /// The call does not run, and returns this.
    Value(c_long),
    /// The call does not run, and fails with this errno.
    Error(c_int),
}

impl From<Result<c_long>> for Reply {
    fn from(result: Result<c_long>) -> Reply {
        let errno = |error: Error| Reply::Error(error.raw_os_error().unwrap_or(libc::EIO));
        result.map_or_else(errno, Reply::Value)
    }
}

/// The safe methods know what each argument of each syscall is. They fail with
/// [`ErrorKind::InvalidInput`] where the call has no such argument, and with `EFAULT`
/// where the program's pointer is bad.
///
/// It stays with its thread, whose call it is and which keeps its new paths:
///
/// ```compile_fail,E0277
/// fn hand_over(call: &mut syscomb_hook::Call) {
///     std::thread::scope(|scope| _ = scope.spawn(|| call.make()));
/// }
/// ```
pub struct Call<'a> {
    pub(crate) host: &'static Host,
    pub(crate) number: c_long,
    pub(crate) args: &'a mut [u64; 6],
    pub(crate) stays: PhantomData<*const ()>,
}

impl Call<'_> {
    pub fn number(&self) -> c_long {
        self.number
    }

    pub fn arguments(&self) -> [u64; 6] {
        *self.args
    }

    /// Makes the call now, under the policy. Answer with the result, or it runs twice.
    pub fn make(&mut self) -> Result<c_long> {
        let [a, b, c, d, e, f] = *self.args;
        // SAFETY: the program's own call. No safe method widens what it does to memory.
        match unsafe { libc::syscall(self.number, a, b, c, d, e, f) } {
            -1 => Err(Error::last_os_error()),
            value => Ok(value),
        }
    }

    /// The indices of the arguments that are paths.
    pub fn path_indices(&self) -> impl Iterator<Item = usize> + use<> {
        let kinds = self.kinds();
        (0..kinds.len()).filter(|&index| kinds[index] == Kind::Path)
    }

    /// The path in argument `index`, as the program spelt it.
    pub fn path(&self, index: usize) -> Result<PathBuf> {
        self.check_is_path(index)?;
        let mut path = Vec::new();
        while path.len() < PATH_LIMIT {
            let piece = self.read_some(self.args[index].wrapping_add(path.len() as u64), PATH_STEP);
            path.extend(piece.iter().take_while(|&&byte| byte != 0));
            if piece.contains(&0) {
                return Ok(OsString::from_vec(path).into());
            } else if piece.len() < PATH_STEP {
                return Err(bad_pointer());
            }
        }
        Err(Error::from_raw_os_error(libc::ENAMETOOLONG))
    }

    pub fn set_path(&mut self, index: usize, path: &Path) -> Result<()> {
        self.check_is_path(index)?;
        let path = CString::new(path.as_os_str().as_bytes())?;
        NEW_PATHS.with_borrow_mut(|paths| {
            paths[index] = path;
            self.args[index] = paths[index].as_ptr() as u64;
        });
        Ok(())
    }

    /// Up to `limit` bytes from the buffer of a call such as `write` or `read`.
    pub fn buffer(&self, limit: usize) -> Result<Vec<u8>> {
        let index = self.find(&[Kind::In, Kind::Out])?;
        self.read(self.args[index], limit.min(self.args[index + 1] as usize))
    }

    /// Lowers the length of that buffer to `limit`.
    pub fn shorten(&mut self, limit: usize) -> Result<()> {
        let index = self.find(&[Kind::In, Kind::Out])?;
        self.args[index + 1] = self.args[index + 1].min(limit as u64);
        Ok(())
    }

    /// Puts into the buffer of a call such as `read` as much of `bytes` as fits, and
    /// returns how much that is.
    pub fn fill(&mut self, bytes: &[u8]) -> Result<c_long> {
        let index = self.find(&[Kind::Out])?;
        let bytes = &bytes[..bytes.len().min(self.args[index + 1] as usize)];
        // SAFETY: the program has passed this buffer to be overwritten.
        unsafe { self.write(self.args[index], bytes) }.map(|()| bytes.len() as c_long)
    }

    /// Any of the process's memory.
    pub fn read(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let step = READ_STEP.min(length - bytes.len());
            let piece = self.read_some(address.wrapping_add(bytes.len() as u64), step);
            if piece.len() < step {
                return Err(bad_pointer());
            }
            bytes.extend(piece);
        }
        Ok(bytes)
    }

    /// # Safety
    /// Nothing, in the program or the hook, relies on what is overwritten.
    pub unsafe fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        let done = unsafe { (self.host.copy)(address as _, bytes.as_ptr(), bytes.len()) };
        (done == bytes.len()).then_some(()).ok_or_else(bad_pointer)
    }

    /// # Safety
    /// The call is sound with `value`, and what that points to outlasts the hook's return.
    pub unsafe fn set_argument(&mut self, index: usize, value: u64) {
        self.args[index] = value;
    }

    fn read_some(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        // SAFETY: `bytes` has room.
        let done = unsafe { (self.host.copy)(bytes.as_mut_ptr(), address as _, length) };
        bytes.truncate(done);
        bytes
    }

    fn kinds(&self) -> &'static [Kind] {
        signature(self.number as u32).map_or(&[], |signature| signature.args())
    }

    fn find(&self, wanted: &[Kind]) -> Result<usize> {
        let index = self.kinds().iter().position(|kind| wanted.contains(kind));
        index.ok_or(ErrorKind::InvalidInput.into())
    }

    fn check_is_path(&self, index: usize) -> Result<()> {
        let is_path = self.kinds().get(index) == Some(&Kind::Path);
        is_path.then_some(()).ok_or(ErrorKind::InvalidInput.into())
    }
}

fn bad_pointer() -> Error {
    Error::from_raw_os_error(libc::EFAULT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absurd_length_is_a_bad_pointer() {
        let mut args = [1, 0, u64::MAX, 0, 0, 0];
        let call = Call {
            host: &Host::UNREADABLE,
            number: libc::SYS_write,
            args: &mut args,
            stays: PhantomData,
        };
        let error = call.buffer(usize::MAX).unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::EFAULT));
    }
}
