//! The exec of the first program.

use std::convert::Infallible;
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io, ptr};

use nix::errno::Errno;
use nix::sys::prctl;
use syscomb_policy::seccomp::Instruction;
use syscomb_session::Plan;

use crate::console;
use crate::failure::OWN_FAILURE;
use crate::inherited::Inherited;
use crate::program::Program;

pub struct Launch {
    path: CString,
    arguments: Vec<CString>,
    inherited: Inherited,
    protection: Protection,
}

enum Protection {
    Library {
        environment: Vec<CString>,
        no_new_privs: bool,
    },
    Filter(Vec<Instruction>),
}

impl Launch {
    pub fn with_library(
        program: Program,
        plan: &Plan,
        inherited: Inherited,
    ) -> anyhow::Result<Launch> {
        let protection = Protection::Library {
            environment: plan.environment(env::vars_os())?,
            no_new_privs: plan.no_new_privs,
        };
        Launch::new(program, protection, inherited)
    }

    pub fn with_filter(
        program: Program,
        filter: Vec<Instruction>,
        inherited: Inherited,
    ) -> anyhow::Result<Launch> {
        Launch::new(program, Protection::Filter(filter), inherited)
    }

    fn new(
        program: Program,
        protection: Protection,
        inherited: Inherited,
    ) -> anyhow::Result<Launch> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let arguments = program.arguments.iter().map(|argument| c_string(argument));
        Ok(Launch {
            path: c_string(program.path.as_os_str())?,
            arguments: arguments.collect::<Result<_, _>>()?,
            inherited,
            protection,
        })
    }

    pub fn path(&self) -> PathBuf {
        Path::new(OsStr::from_bytes(self.path.as_bytes())).to_owned()
    }

    /// Replaces this process, and returns only the error of `execve`.
    pub fn exec(&self) -> io::Result<Infallible> {
        // Built first, because under the filter even allocating may be refused.
        let arguments = pointers(&self.arguments);
        let environment = match &self.protection {
            Protection::Library { environment, .. } => Some(pointers(environment)),
            Protection::Filter(_) => None,
        };
        if let Err(cause) = self
            .inherited
            .restore()
            .and_then(|()| self.protection.apply())
        {
            console::say(format_args!(
                "cannot set up the seccomp layer: {cause}; see `syscomb doctor`"
            ));
            // SAFETY: this may be a forked child, which must run no destructors.
            unsafe { libc::_exit(OWN_FAILURE) }
        }
        // SAFETY: the lists end with a null pointer, and their strings live in `self`.
        unsafe {
            match &environment {
                Some(variables) => {
                    libc::execve(self.path.as_ptr(), arguments.as_ptr(), variables.as_ptr())
                }
                None => libc::execv(self.path.as_ptr(), arguments.as_ptr()),
            }
        };
        Err(io::Error::last_os_error())
    }
}

impl Protection {
    fn apply(&self) -> io::Result<()> {
        match self {
            // Before the exec, or a setuid program would drop the library that sets it.
            Protection::Library {
                no_new_privs: true, ..
            } => Ok(prctl::set_no_new_privs()?),
            Protection::Library { .. } => Ok(()),
            Protection::Filter(filter) => Ok(install_filter(filter)?),
        }
    }
}

/// Filters the calling thread, for good.
pub fn install_filter(filter: &[Instruction]) -> nix::Result<()> {
    const { assert!(size_of::<Instruction>() == size_of::<libc::sock_filter>()) };
    let program = libc::sock_fprog {
        len: filter.len().try_into().map_err(|_| Errno::E2BIG)?,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    prctl::set_no_new_privs()?;
    // SAFETY: an `Instruction` is laid out as a `sock_filter`, and the kernel only reads them.
    let result = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            0,
            &program,
        )
    };
    Errno::result(result).map(drop)
}

fn pointers(strings: &[CString]) -> Vec<*const libc::c_char> {
    let pointers = strings.iter().map(|string| string.as_ptr());
    pointers.chain([ptr::null()]).collect()
}
