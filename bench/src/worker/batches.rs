//! The operations that are timed.

use std::ffi::{CString, c_void};
use std::hint::black_box;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;
use std::{mem, ptr, thread};

use anyhow::{Result, anyhow, ensure};
use nix::sys::signal::{SigHandler, SigSet, Signal, raise, signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use syscomb_policy::seccomp::Instruction;

use super::{points, proof};
use crate::filter;
use crate::processes::PYTHON;
use crate::workload::{Job, Operation, Sites};

static DELIVERED: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_delivery(_signal: i32) {
    DELIVERED.fetch_add(1, Ordering::Relaxed);
}

type Site = extern "C" fn() -> i32;

pub struct Batches<'a> {
    job: &'a Job,
    sites: Vec<Site>,
    plain_filter: Option<Vec<Instruction>>,
}

impl<'a> Batches<'a> {
    pub fn prepare(job: &'a Job) -> Result<Self> {
        // SAFETY: the handler only adds to an atomic.
        unsafe { signal(Signal::SIGUSR1, SigHandler::Handler(count_delivery)) }?;
        let plain_filter =
            (job.contender.is_plain()).then(|| filter::allow_list(&job.workload.allowed()));
        Ok(Self {
            job,
            sites: (job.workload.sites.as_ref()).map_or(Ok(Vec::new()), load)?,
            plain_filter: plain_filter.transpose()?,
        })
    }

    pub fn enter_last_state(&self) -> Result<()> {
        if let Some(filter) = &self.plain_filter {
            filter::install(filter, 0)?;
        }
        (1..self.job.workload.states).for_each(|state| points::of_state(state)());
        Ok(())
    }

    /// Returns nanoseconds per operation.
    pub fn time_one(&self) -> Result<f64> {
        let operation = self.job.workload.operation;
        let last = self.job.workload.states - 1;
        let mut count = operation.batch_size();
        let start = Instant::now();
        match operation {
            Operation::Getpid if self.sites.is_empty() => {
                (0..count).for_each(|_| _ = black_box(nix::unistd::getpid()));
            }
            Operation::Getpid => {
                count = count.next_multiple_of(self.sites.len() as u32);
                let sites = self.sites.iter().cycle().take(count as usize);
                sites.for_each(|site| _ = site());
            }
            Operation::Point => {
                let point = points::of_state(last);
                (0..count).for_each(|_| point());
            }
            Operation::Switch => {
                let (there, back) = (points::of_state(last + 1), points::of_state(last));
                for _ in 0..count / 2 {
                    there();
                    back();
                }
            }
            Operation::Narrow => return self.time_narrowing(),
            Operation::Sigprocmask => {
                let set = SigSet::from(Signal::SIGUSR2);
                for _ in 0..count / 2 {
                    set.thread_block()?;
                    set.thread_unblock()?;
                }
            }
            Operation::Signal => {
                (0..count).try_for_each(|_| raise(Signal::SIGUSR1))?;
                ensure!(
                    DELIVERED.swap(0, Ordering::Relaxed) == count,
                    "signals were lost"
                );
            }
            Operation::Thread => (0..count).try_for_each(|_| create_and_join())?,
            Operation::RustThread => {
                let joined = (0..count).try_for_each(|_| thread::spawn(|| ()).join());
                joined.map_err(|_| anyhow!("a thread panicked"))?;
            }
            Operation::Fork => {
                for _ in 0..count {
                    let child = fork_with(|| ())?;
                    ensure!(
                        waitpid(child, None)? == WaitStatus::Exited(child, 0),
                        "a child failed"
                    );
                }
            }
            Operation::ForkExec => {
                let mut command = Command::new("/bin/true");
                // SAFETY: the hook does nothing; having one makes std use fork, not vfork.
                unsafe { command.pre_exec(|| Ok(())) };
                for _ in 0..count {
                    ensure!(command.status()?.success(), "true failed");
                }
            }
            Operation::Python => {
                let status = Command::new(PYTHON).args(["-c", "pass"]).status()?;
                ensure!(status.success(), "python3 failed");
            }
        }
        Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(count))
    }

    fn time_narrowing(&self) -> Result<f64> {
        let narrow = || {
            let start = Instant::now();
            self.enter_last_state()?;
            let elapsed = start.elapsed();
            proof::check_mkdir(&self.job.contender)?;
            Ok(elapsed.as_secs_f64() * 1e9)
        };
        let joined = thread::scope(|scope| scope.spawn(narrow).join());
        joined.map_err(|_| anyhow!("a thread panicked"))?
    }
}

/// The process has one thread.
pub fn fork_with(child: impl FnOnce()) -> Result<Pid> {
    // SAFETY: there is no other thread, and the child ends here.
    unsafe {
        let ForkResult::Parent { child } = fork()? else {
            child();
            libc::_exit(0)
        };
        Ok(child)
    }
}

fn create_and_join() -> Result<()> {
    extern "C" fn nothing(argument: *mut c_void) -> *mut c_void {
        argument
    }
    let mut thread = 0;
    // SAFETY: the thread touches nothing, and is joined only if it was created.
    let is_joined = unsafe {
        libc::pthread_create(&raw mut thread, ptr::null(), nothing, ptr::null_mut()) == 0
            && libc::pthread_join(thread, ptr::null_mut()) == 0
    };
    ensure!(is_joined, "cannot create a thread");
    Ok(())
}

fn load(sites: &Sites) -> Result<Vec<Site>> {
    let path = CString::new(sites.library.as_os_str().as_bytes())?;
    // SAFETY: the library has no constructor; were it missing, the null handle would
    // mean the program, which lacks the symbol.
    let first = unsafe {
        libc::dlsym(
            libc::dlopen(path.as_ptr(), libc::RTLD_NOW),
            c"bench_sites".as_ptr(),
        )
    };
    ensure!(!first.is_null(), "cannot load {path:?}");
    // SAFETY: the library holds `count` such functions, 16 bytes apart.
    let site = |index| unsafe { mem::transmute::<*mut c_void, Site>(first.byte_add(16 * index)) };
    Ok((0..sites.count).map(site).collect())
}
