//! The exec of the first program.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{io, ptr};

use anyhow::Context;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::prctl;
use nix::unistd::fexecve;
use syscomb_collector::cancel_own_exec;
use syscomb_config::handover::PassedFile;
use syscomb_guard::Registration;
use syscomb_policy::seccomp::Instruction;
use syscomb_session::Plan;

use crate::console;
use crate::credentials::Credentials;
use crate::failure::{Failure, OWN_FAILURE};
use crate::inherited::Inherited;
use crate::landlock::WholePolicy;
use crate::program::Program;

/// How to start the command, beside what the plan says.
pub struct Start {
    pub program: Program,
    pub credentials: Option<Credentials>,
    pub registration: Option<Registration>,
    /// In place of the library's rulesets, under the guard alone.
    pub whole_policy_ruleset: Option<WholePolicy>,
}

impl Start {
    pub fn new(program: Program, credentials: Option<Credentials>) -> Start {
        Start {
            program,
            credentials,
            registration: None,
            whole_policy_ruleset: None,
        }
    }
}

pub struct Launch {
    path: CString,
    arguments: Vec<CString>,
    inherited: Inherited,
    plan: Plan,
    start: Start,
}

impl Launch {
    pub fn new(start: Start, plan: Plan, inherited: Inherited) -> anyhow::Result<Launch> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let arguments = start
            .program
            .arguments
            .iter()
            .map(|argument| c_string(argument));
        Ok(Launch {
            path: c_string(start.program.path.as_os_str())?,
            arguments: arguments.collect::<Result<_, _>>()?,
            inherited,
            plan,
            start,
        })
    }

    pub fn path(&self) -> PathBuf {
        Path::new(OsStr::from_bytes(self.path.as_bytes())).to_owned()
    }

    /// Replaces this process, and returns only the error of `execve`. The program sees `variables`.
    pub fn exec(&self, variables: Vec<(OsString, OsString)>) -> io::Result<Infallible> {
        console::close();
        console::open();
        if self.start.program.needs_launcher && self.plan.config.is_some() {
            let Err(failure) = self.exec_launcher(variables);
            self.cancel();
            console::say(format_args!("{:#}", failure.cause));
            console::exit(failure.status);
        }
        let environment = self.plan.environment(variables);
        let environment = environment.unwrap_or_else(|cause| self.fail(cause.into()));
        let (arguments, variables) = (pointers(&self.arguments), pointers(&environment));
        if let Err(cause) = self.prepare() {
            self.fail(cause);
        }
        // SAFETY: the lists end with a null pointer, and their strings outlive the call.
        unsafe { libc::execve(self.path.as_ptr(), arguments.as_ptr(), variables.as_ptr()) };
        let cause = io::Error::last_os_error();
        self.cancel();
        Err(cause)
    }

    fn exec_launcher(&self, variables: Vec<(OsString, OsString)>) -> Result<Infallible, Failure> {
        // First, so that the files are opened as the user who runs them.
        self.prepare()?;
        let mut program = self.start.program.clone();
        let launch = program.prepare_launch().map_err(|it| program.failure(it))?;
        let pass = |file: &File| {
            fcntl(file, FcntlArg::F_SETFD(FdFlag::empty())).ok()?;
            Some(PassedFile {
                number: file.as_raw_fd(),
                is_ours: true,
            })
        };
        let files = [Some(&launch.program), launch.loader.as_ref()].map(|it| it.and_then(pass));
        let (launcher, environment) = self.plan.launcher(variables, &program.path, files)?;
        let mut arguments = self.arguments.clone();
        if launch.scripts.last().is_some() {
            let words = launch.scripts.arguments().map(CString::from);
            arguments.splice(..1, words.chain([self.path.clone()]));
        }
        // SAFETY: the plan has opened it for good.
        let Err(errno) = fexecve(
            unsafe { BorrowedFd::borrow_raw(launcher) },
            &arguments,
            &environment,
        );
        Err(Failure::cannot_run(&program.path, errno.into()))
    }

    fn fail(&self, cause: anyhow::Error) -> ! {
        self.cancel();
        console::say(format_args!("{cause:#}"));
        console::exit(OWN_FAILURE)
    }

    /// If this fails, the collector only reports the same exec a second time.
    fn cancel(&self) {
        let region = self
            .plan
            .region
            .as_ref()
            .filter(|_| self.plan.config.is_some());
        let _ = region.map(cancel_own_exec);
    }

    /// What needs root comes before the change of user.
    fn prepare(&self) -> anyhow::Result<()> {
        const NO_SECCOMP: &str = "cannot set up the seccomp layer; see `syscomb doctor`";
        self.inherited
            .restore()
            .context("cannot restore the signal settings")?;
        // Before the guard, which would refuse its calls.
        if let Some(ruleset) = &self.start.whole_policy_ruleset {
            ruleset
                .restrict()
                .context("cannot set up the landlock layer; see `syscomb doctor`")?;
        }
        if let Some(registration) = &self.start.registration {
            let filter = registration.filter.as_deref();
            (registration.register_this_thread())
                .context("cannot put the command under the ebpf layer")?;
            (filter.map_or(Ok(()), add_filter))
                .context("cannot install the ebpf layer's seccomp filter")?;
        }
        if let Some(credentials) = &self.start.credentials {
            credentials
                .assume()
                .context("cannot change to the user of --user")?;
            // The dynamic loader would only warn, and start the program without it.
            if self.plan.layers.has_library() {
                let library = &self.plan.library;
                File::open(library)
                    .with_context(|| format!("the user of --user cannot read {library:?}"))?;
            }
        }
        // Before the exec, or a setuid program would drop the library that sets it.
        if self.plan.no_new_privs {
            prctl::set_no_new_privs().context(NO_SECCOMP)?;
        }
        Ok(())
    }
}

/// Filters the calling thread, for good. It needs `no_new_privs` or root.
pub fn add_filter(filter: &[Instruction]) -> nix::Result<()> {
    const { assert!(size_of::<Instruction>() == size_of::<libc::sock_filter>()) };
    let program = libc::sock_fprog {
        len: filter.len().try_into().map_err(|_| Errno::E2BIG)?,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    // SAFETY: an `Instruction` is laid out as a `sock_filter`, and the kernel only reads them.
    let result = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            // Kernels before 5.16 otherwise slow the program with mitigations.
            libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
            &program,
        )
    };
    Errno::result(result).map(drop)
}

fn pointers(strings: &[CString]) -> Vec<*const libc::c_char> {
    let pointers = strings.iter().map(|string| string.as_ptr());
    pointers.chain([ptr::null()]).collect()
}
