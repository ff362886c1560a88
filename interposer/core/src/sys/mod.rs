//! The kernel and memory, without libc.

pub mod heap;
pub mod memory;
pub mod standard_error;

use core::fmt;

use syscomb_trampoline::{Context, syscomb_syscall};

pub const PAGE: u64 = 4096;

pub const INT3: u8 = 0xcc;
pub const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// The length of `syscall`, and of all that replaces it.
pub const SITE_LENGTH: u64 = 2;

pub const IO_PGETEVENTS: libc::c_long = 333;

/// Signal `n` is bit `n - 1` of a set.
pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// The number of a syscall, by its name in libc.
macro_rules! number {
    ($name:ident) => {
        libc::$name as u32
    };
}

/// A [`Syscall`] of the named syscall; missing arguments are zero.
macro_rules! call {
    ($name:ident $(, $argument:expr)* $(,)?) => {
        $crate::sys::Syscall::new(libc::$name as u32, &[$($argument as u64),*])
    };
}

pub(crate) use {call, number};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

impl Errno {
    /// Splits what the kernel left in rax.
    pub fn check(result: i64) -> Result<u64, Errno> {
        match result {
            -4095..0 => Err(Errno(-result as i32)),
            _ => Ok(result as u64),
        }
    }

    pub fn result(self) -> i64 {
        -i64::from(self.0)
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let words = syscalls::Errno::new(self.0).description();
        write!(
            formatter,
            "{}, errno {}",
            words.unwrap_or("Unknown"),
            self.0
        )
    }
}

#[derive(Clone, Copy)]
pub struct Syscall {
    pub number: u32,
    pub args: [u64; 6],
}

impl Syscall {
    pub fn new(number: u32, first_args: &[u64]) -> Syscall {
        let mut args = [0; 6];
        args[..first_args.len()].copy_from_slice(first_args);
        Syscall { number, args }
    }

    /// The kernel, too, ignores the upper half of rax.
    pub fn of(context: &Context) -> Syscall {
        let Context {
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            ..
        } = *context;
        Syscall {
            number: context.rax as u32,
            args: [rdi, rsi, rdx, r10, r8, r9],
        }
    }

    pub fn with(mut self, index: usize, value: u64) -> Syscall {
        self.args[index] = value;
        self
    }

    /// Whether it is an `execveat` that only asks whether the file could be executed.
    pub fn is_exec_check(&self) -> bool {
        const AT_EXECVE_CHECK: u64 = 0x10000;
        self.number == number!(SYS_execveat) && self.args[4] & AT_EXECVE_CHECK != 0
    }

    /// Makes the call without asking any policy.
    ///
    /// # Safety
    /// Whatever the call does to memory must be sound.
    pub unsafe fn make(&self) -> Result<u64, Errno> {
        // SAFETY: the caller's promise.
        Errno::check(unsafe { syscomb_syscall(self.number.into(), &self.args) })
    }
}

/// Why a call that is made for the program has no value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    Errno(Errno),
    /// A signal came first. The program makes the call again after its handler.
    Cancelled,
}

pub type SyscallResult = Result<u64, Failure>;

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Failure {
        Failure::Errno(errno)
    }
}

pub const fn failure(errno: i32) -> Failure {
    Failure::Errno(Errno(errno))
}

/// A request for private memory that costs nothing until it is touched.
pub fn anonymous_memory(size: usize) -> Syscall {
    // MAP_STACK keeps huge pages away.
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
    call!(
        SYS_mmap,
        0,
        size,
        libc::PROT_READ | libc::PROT_WRITE,
        flags,
        u64::MAX
    )
}

pub fn exit_process(status: i32) -> ! {
    // SAFETY: touches no memory, and every state allows it.
    let _ = unsafe { call!(SYS_exit_group, status).make() };
    syscomb_trampoline::fault()
}

/// Text formatted without the heap. What does not fit is cut off.
pub struct Text<const SIZE: usize> {
    bytes: [u8; SIZE],
    length: usize,
}

impl<const SIZE: usize> Text<SIZE> {
    pub fn new(text: fmt::Arguments) -> Self {
        let (bytes, length) = ([0; SIZE], 0);
        let mut formatted = Text { bytes, length };
        let _ = fmt::write(&mut formatted, text);
        formatted
    }

    /// A NUL follows these.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl<const SIZE: usize> fmt::Write for Text<SIZE> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let length = text.len().min(SIZE - 1 - self.length);
        self.bytes[self.length..][..length].copy_from_slice(&text.as_bytes()[..length]);
        self.length += length;
        Ok(())
    }
}
