//! The path at which the kernel would find a file, without links and without the heap.

use core::mem::MaybeUninit;

use syscomb_config::resources::folder_of;

use crate::state::Thread;
use crate::sys::{Errno, Text, call};

const PATH_LIMIT: usize = libc::PATH_MAX as usize;
const LINK_LIMIT: usize = 40;

/// A NUL follows its bytes.
#[derive(Clone)]
pub struct Path {
    bytes: [u8; PATH_LIMIT + 1],
    length: usize,
}

impl Path {
    /// What does not fit is cut off.
    pub fn of(text: &[u8]) -> Path {
        let mut path = Path {
            bytes: [0; _],
            length: text.len().min(PATH_LIMIT),
        };
        path.bytes[..path.length].copy_from_slice(&text[..path.length]);
        path
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    /// Of a C string.
    pub fn address(&self) -> u64 {
        self.bytes.as_ptr() as u64
    }

    pub fn push(&mut self, name: &[u8]) -> Option<()> {
        let start = self.length + usize::from(self.bytes() != b"/");
        let end = Some(start + name.len()).filter(|&end| end <= PATH_LIMIT)?;
        self.bytes[start - 1] = b'/';
        self.bytes[start..end].copy_from_slice(name);
        self.cut(end);
        Some(())
    }

    pub fn pop(&mut self) {
        self.cut(folder_of(self.bytes()).len());
    }

    fn cut(&mut self, length: usize) {
        (self.length, self.bytes[length]) = (length, 0);
    }

    /// Where `named` leads from `directory`. Its last part need not exist. The process's own folder
    /// in `/proc` is spelt `/proc/self`, which is what a policy can name.
    pub fn resolve(thread: &Thread, directory: i32, named: &[u8], follows: bool) -> Option<Path> {
        let mut rest = match named {
            [b'/', ..] => Path::of(named),
            _ => {
                let mut base = Path::of_directory(thread, directory)?;
                base.push(named)?;
                base
            }
        };
        let own_pid = Text::<16>::new(format_args!("{}", thread.task().pid));
        let (mut done, mut at, mut links) = (Path::of(b"/"), 0, 0);
        while at < rest.length {
            let name = rest.bytes()[at..].split(|&byte| byte == b'/').next()?;
            at += name.len() + 1;
            let after = rest.bytes().get(at..).unwrap_or_default();
            let is_own = done.bytes() == b"/proc" && [b"self", own_pid.bytes()].contains(&name);
            match name {
                b"" | b"." => {}
                b".." => done.pop(),
                _ if is_own => done.push(b"self")?,
                _ => {
                    done.push(name)?;
                    let is_last = after.iter().all(|&byte| byte == b'/');
                    let link = (follows || !is_last).then(|| Path::of_link(thread, done.address()));
                    let Some(mut target) = link.flatten() else {
                        continue;
                    };
                    links = Some(links + 1).filter(|&links| links <= LINK_LIMIT)?;
                    match target.bytes[0] {
                        b'/' => done.cut(1),
                        _ => done.pop(),
                    }
                    target.push(after)?;
                    (rest, at) = (target, 0);
                }
            }
        }
        Some(done)
    }

    fn of_directory(thread: &Thread, directory: i32) -> Option<Path> {
        let mut path = Path::of(&[]);
        if directory == libc::AT_FDCWD {
            let ask = call!(SYS_getcwd, path.bytes.as_mut_ptr(), PATH_LIMIT);
            // SAFETY: the kernel writes within `path`.
            path.length = (unsafe { thread.runtime_call(ask) }.ok()? as usize).checked_sub(1)?;
        } else {
            let link = Text::<48>::new(format_args!("/proc/thread-self/fd/{directory}"));
            path = Path::of_link(thread, link.bytes().as_ptr() as u64)?;
        }
        Some(path).filter(|path| path.bytes[0] == b'/')
    }

    fn of_link(thread: &Thread, link: u64) -> Option<Path> {
        let mut target = Path::of(&[]);
        let ask = call!(
            SYS_readlinkat,
            libc::AT_FDCWD,
            link,
            target.bytes.as_mut_ptr(),
            PATH_LIMIT
        );
        // SAFETY: the kernel reads the name, and writes within `target`.
        target.length = unsafe { thread.runtime_call(ask) }.ok()? as usize;
        Some(target).filter(|target| target.length != 0)
    }
}

/// `path` is the address of a C string.
pub fn status(thread: &Thread, directory: i32, path: u64, flags: i32) -> Result<libc::stat, Errno> {
    let mut status = MaybeUninit::<libc::stat>::zeroed();
    let ask = call!(SYS_newfstatat, directory, path, status.as_mut_ptr(), flags);
    // SAFETY: the kernel writes one `stat`, for which zeros are valid too.
    unsafe { thread.runtime_call(ask).map(|_| status.assume_init()) }
}

pub fn identity(thread: &Thread, path: u64) -> Option<(u64, u64)> {
    let status = status(thread, libc::AT_FDCWD, path, 0).ok()?;
    Some((status.st_dev, status.st_ino))
}

/// Whether the file's own permissions refuse the access, whatever the policy says.
pub fn is_forbidden(thread: &Thread, directory: i32, path: u64, mode: i32) -> bool {
    let ask = call!(SYS_faccessat2, directory, path, mode, libc::AT_EACCESS);
    // SAFETY: the kernel only reads the path.
    let answer = unsafe { thread.runtime_call(ask) };
    matches!(answer, Err(Errno(libc::EACCES | libc::EROFS)))
}
