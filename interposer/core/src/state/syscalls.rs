//! Syscalls: those that the core makes for itself, and those that it makes for the program.

use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use syscomb_config::{Table, Verdict};
use syscomb_events::Task;
use syscomb_trampoline::interruptible;

use super::Thread;
use super::run::{self, run};
use crate::sys::{Errno, Failure, Syscall, SyscallResult, call, failure};

impl Thread {
    /// Whether the library may make `call` for its own ends.
    pub fn may_make(&self, call: &Syscall) -> bool {
        self.policy_permits(call) && self.own_filters.allow(call)
    }

    fn policy_permits(&self, call: &Syscall) -> bool {
        if !run::is_restricted() || !run().config.limits_internal_syscalls() {
            return true;
        }
        let config = &run().config;
        // Read before the state, which changes before this is cleared.
        let entering = self.process().entering.load(SeqCst);
        let allows = |table: &Table| table.verdict(call.number, &call.args) == Verdict::Allow;
        let table = match self.is_exempt.get() && !config.has_guard {
            false => &config.states[self.state()].table,
            true if config.has_seccomp => &config.filter_of(self.state()).reachable,
            true => return true,
        };
        allows(table) && (entering == 0 || allows(&config.states[entering].table))
    }

    /// Makes `call` if the library may, and otherwise fails with `EPERM`.
    ///
    /// # Safety
    /// Whatever the call does to memory must be sound.
    pub unsafe fn syscall(&self, call: Syscall) -> Result<u64, Errno> {
        let was_in_one = self.is_in_own_syscall.swap(true, SeqCst);
        // SAFETY: the caller's promise.
        let result = self.may_make(&call).then(|| unsafe { call.make() });
        self.is_in_own_syscall.store(was_in_one, Release);
        result.unwrap_or(Err(Errno(libc::EPERM)))
    }

    /// Makes a call of the runtime list, unless a filter of the program's own forbids it.
    ///
    /// # Safety
    /// As for [`Thread::syscall`].
    pub unsafe fn runtime_call(&self, call: Syscall) -> Result<u64, Errno> {
        // SAFETY: the caller's promise.
        let result = self
            .own_filters
            .allow(&call)
            .then(|| unsafe { call.make() });
        result.unwrap_or(Err(Errno(libc::EPERM)))
    }

    /// Lets `body` make the calls that the kernel would let the dynamic loader make,
    /// which runs unseen on the far side of an exec. Without this, a policy
    /// that lacks `@exec` would be shed there instead of followed.
    pub fn across_exec<T>(&self, body: impl FnOnce() -> T) -> T {
        self.is_exempt.set(true);
        let result = body();
        self.is_exempt.set(false);
        result
    }

    /// One attempt at a call of the program's. `None` if a signal that the program would not
    /// have noticed has interrupted it.
    #[inline(always)]
    pub fn enter_kernel(&self, call: Syscall) -> Option<SyscallResult> {
        self.signals.take_needless_interruption();
        // SAFETY: the program answers for its calls; where we replace a
        // pointer, it is by one to a live local of the same type.
        let outcome =
            unsafe { interruptible(call.number.into(), &call.args, &self.core.signal_pending) };
        let answer = match outcome {
            Some(result) => Errno::check(result).map_err(Failure::Errno),
            None => Err(Failure::Cancelled),
        };
        let is_interrupted = [Err(Failure::Cancelled), Err(failure(libc::EINTR))].contains(&answer);
        (!is_interrupted || !self.signals.take_needless_interruption()).then_some(answer)
    }

    pub fn task(&self) -> Task {
        if self.is_interposed() {
            let (pid, tid) = (self.pid.load(Relaxed), self.tid.load(Relaxed));
            return Task { pid, tid };
        }
        // With dispatch off no clone is seen. A state that cannot ask goes by the process in which
        // this program started.
        // SAFETY: neither call touches memory.
        let ask = |call| unsafe { self.syscall(call) }.ok().map(|id| id as u32);
        let pid = ask(call!(SYS_getpid)).unwrap_or_else(|| run::FIRST_PID.load(Relaxed));
        let tid = ask(call!(SYS_gettid)).unwrap_or(pid);
        Task { pid, tid }
    }

    /// One step of waiting for another thread or the collector.
    pub fn pause(&self) {
        let moment = libc::timespec {
            tv_sec: 0,
            tv_nsec: 20_000,
        };
        let never = 0u32;
        let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        let ways = [
            call!(SYS_futex, &raw const never, wait, 0, &raw const moment),
            call!(
                SYS_clock_nanosleep,
                libc::CLOCK_MONOTONIC,
                0,
                &raw const moment
            ),
            call!(SYS_sched_yield),
        ];
        match ways.iter().find(|way| self.may_make(way)) {
            // SAFETY: each only reads the locals above.
            Some(way) => _ = unsafe { way.make() },
            None => core::hint::spin_loop(),
        }
    }
}
