//! Installing the `landlock` layer's rulesets.

use core::ffi::CStr;
use core::fmt::Display;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::SeqCst;

use syscalls::Sysno;
use syscomb_config::handover::LIBRARY_FILE;
use syscomb_config::landlock::{ALL_THREADS, ASK_ABI, OPEN_FLAGS, Ruleset, WITH_ALL_THREADS};
use syscomb_config::resources::{Access, Allowed, is_within};

use super::all_threads::{self, Duty};
use super::paths;
use crate::events::report::{give_up, notice};
use crate::state::run::run;
use crate::state::{Thread, descriptors, pool};
use crate::sys::{Errno, Syscall, call, number};

/// Whether the program has asked Landlock to restrict a thread.
pub static HAS_OWN_RULESET: AtomicBool = AtomicBool::new(false);

/// For a front end, before the core starts.
pub fn abi() -> Result<u32, i32> {
    // SAFETY: touches no memory.
    let abi = unsafe { Syscall::new(number!(SYS_landlock_create_ruleset), &ASK_ABI).make() };
    abi.map(|abi| abi as u32).map_err(|errno| errno.0)
}

/// Whether the filters that the program has added would let this process be restricted.
pub fn is_possible(thread: &Thread) -> bool {
    let calls = [
        call!(SYS_landlock_create_ruleset),
        call!(SYS_landlock_add_rule),
        call!(SYS_openat, libc::AT_FDCWD, 1, OPEN_FLAGS),
        call!(SYS_close),
    ];
    let may_restrict = |it: &Thread| it.own_filters.allow(&call!(SYS_landlock_restrict_self));
    calls.iter().all(|call| thread.own_filters.allow(call))
        && may_restrict(thread)
        && pool::siblings(thread).all(may_restrict)
}

/// Holds this thread, or all, to the files and ports of state `to`. It has those of `from`, if any.
pub fn enter(thread: &Thread, from: Option<usize>, to: usize, is_for_all: bool) {
    let config = &run().config;
    let Some(abi) = config.landlock else { return };
    let allowed = &config.filter_of(to).allowed;
    if from.is_some_and(|from| config.filter_of(from).allowed == *allowed) {
        return;
    }
    let Some(ruleset) = build(thread, abi, allowed, to)
        .unwrap_or_else(|errno| refused(thread, &Errno(errno.into_raw())))
    else {
        return;
    };
    // The kernel's way to reach all threads would drop the rulesets that the program has given some.
    let is_at_once = is_for_all && abi >= WITH_ALL_THREADS && !HAS_OWN_RULESET.load(SeqCst);
    if is_for_all && !is_at_once && thread.is_interposed() {
        let asked = all_threads::ask(thread, Duty::Ruleset(ruleset.descriptor as u32));
        asked.unwrap_or_else(|why| refused(thread, &why.bytes().escape_ascii()));
    } else if is_for_all && !is_at_once && !is_only_thread(thread) {
        refused(
            thread,
            &"on this kernel, only the interposer layer can reach the other threads",
        );
    }
    let flags = if is_at_once { ALL_THREADS } else { 0 };
    restrict(thread, ruleset.descriptor, flags);
    ruleset.close();
}

type Built<Call> = Result<Option<Ruleset<Call>>, syscalls::Errno>;

fn build(
    thread: &Thread,
    abi: u32,
    allowed: &Allowed,
    state: usize,
) -> Built<impl Fn(Sysno, [u64; 3]) -> Result<u64, syscalls::Errno>> {
    let config = &run().config;
    let make = |call: Sysno, args: [u64; 3]| {
        // SAFETY: as `Ruleset` promises.
        let result = unsafe { thread.runtime_call(Syscall::new(call as u32, &args)) };
        result.map_err(|errno| syscalls::Errno::new(errno.0))
    };
    let opened = |path: &CStr, file: Result<u64, syscalls::Errno>| {
        if file == Err(syscalls::Errno::EACCES) {
            let path = path.to_bytes().escape_ascii();
            notice!(
                thread,
                "\"{path}\" gets no rule, as this process may not enter a folder above it"
            );
        }
        // A rule in `/proc` lasts only while its file is open. The collector holds those of all processes.
        file.is_ok_and(|file| is_within(path.to_bytes(), "/proc/self") && !move_up(thread, file))
    };
    let ruleset = Ruleset::new(make, abi, allowed, &config.paths, opened)?;
    // After an upgrade, the next program gets the library by this descriptor and not by its path.
    let library = descriptors::numbers(thread)[LIBRARY_FILE];
    if let Some(ruleset) = &ruleset
        && library != descriptors::NONE
        && config
            .filter_of(state)
            .reachable
            .may_allow(number!(SYS_execve))
    {
        let _ = ruleset.allow(Access::Read, library as u64);
    }
    Ok(ruleset)
}

/// Makes a copy that is out of the program's way, if the state allows it.
fn move_up(thread: &Thread, file: u64) -> bool {
    // SAFETY: touches no memory.
    unsafe { thread.syscall(call!(SYS_fcntl, file, libc::F_DUPFD_CLOEXEC, 1000)) }.is_ok()
}

fn is_only_thread(thread: &Thread) -> bool {
    let tasks = paths::status(
        thread,
        libc::AT_FDCWD,
        c"/proc/self/task".as_ptr() as u64,
        0,
    );
    tasks.is_ok_and(|folder| folder.st_nlink == 3)
}

pub fn restrict(thread: &Thread, ruleset: u64, flags: u64) {
    // SAFETY: touches no memory.
    match unsafe { thread.runtime_call(call!(SYS_landlock_restrict_self, ruleset, flags)) } {
        Ok(_) => {}
        Err(Errno(libc::E2BIG)) => refused(
            thread,
            &"the thread has as many Landlock rulesets as the kernel stacks",
        ),
        Err(errno) => refused(thread, &errno),
    }
}

fn refused(thread: &Thread, reason: &dyn Display) -> ! {
    give_up!(
        thread,
        "cannot have Landlock limit files and ports: {reason}; `--layers interposer,seccomp` runs without it"
    )
}
