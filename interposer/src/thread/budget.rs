//! Syscalls: those made for the program, and those that the library affords itself.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use syscomb_events::Task;
use syscomb_policy::Verdict;
use syscomb_trampoline::syscomb_interruptible;

use super::{Thread, pool};
use crate::run::{self, run};
use crate::signals::sleep;
use crate::sys::{Answer, Call, Errno, Failure, call, failure};

impl Thread {
    /// Whether the library may make `call` for its own ends.
    pub fn may(&self, call: &Call) -> bool {
        self.policy_permits(call) && self.own_filters.allow(call)
    }

    fn policy_permits(&self, call: &Call) -> bool {
        if !run::is_restricted() || !run().plan.limits_spending() {
            return true;
        }
        let state = &run().states[self.state()].compiled;
        let table = match self.overdraft.get() && !run().plan.ebpf {
            false => &state.table,
            true if run().plan.seccomp => &state.reachable,
            true => return true,
        };
        table.verdict(call.number, &call.args) == Verdict::Allow
    }

    /// Makes `call` if the library may, and otherwise fails with `EPERM`.
    ///
    /// # Safety
    /// Whatever the call does to memory must be sound.
    pub unsafe fn spend(&self, call: Call) -> Result<u64, Errno> {
        let was_spending = self.is_spending.swap(true, SeqCst);
        // SAFETY: the caller's promise.
        let result = self.may(&call).then(|| unsafe { call.make() });
        self.is_spending.store(was_spending, Release);
        result.unwrap_or(Err(Errno(libc::EPERM)))
    }

    /// Lets `body` spend what the kernel would let the dynamic loader spend,
    /// which runs unseen on the far side of an exec. Without this, a policy
    /// that lacks `@exec` would be shed there instead of followed.
    pub fn across_exec<T>(&self, body: impl FnOnce() -> T) -> T {
        self.overdraft.set(true);
        let result = body();
        self.overdraft.set(false);
        result
    }

    /// Makes a call that the program asked for and the policy has allowed.
    pub fn perform(&self, call: Call) -> Answer {
        sleep::perform(self, call)
    }

    /// One attempt at [`perform`](Self::perform). `None` if a signal that the program would not
    /// have noticed has interrupted it.
    pub fn enter_kernel(&self, call: Call) -> Option<Answer> {
        self.signals.take_needless_interruption();
        // SAFETY: the program answers for its calls; where we replace a
        // pointer, it is by one to a live local of the same type.
        let outcome =
            unsafe { syscomb_interruptible(call.number.into(), &call.args, &self.core.attention) };
        let answer = match outcome.cancelled {
            0 => Errno::check(outcome.result).map_err(Failure::Errno),
            _ => Err(Failure::Cancelled),
        };
        let is_interrupted = [Err(Failure::Cancelled), Err(failure(libc::EINTR))].contains(&answer);
        (!is_interrupted || !self.signals.take_needless_interruption()).then_some(answer)
    }

    /// With dispatch off no clone is seen. A state that cannot ask goes by the
    /// process in which this program started.
    pub(super) fn ask_task(&self) -> Task {
        // SAFETY: neither call touches memory.
        let ask = |call| unsafe { self.spend(call) }.ok().map(|id| id as u32);
        let pid = ask(call!(SYS_getpid)).unwrap_or_else(|| run::FIRST_PID.load(Relaxed));
        Task {
            pid,
            tid: ask(call!(SYS_gettid)).unwrap_or(pid),
        }
    }

    /// Waits out the calls that other threads have checked against older rules.
    pub fn await_others_spending(&self) {
        for sibling in pool::siblings(self) {
            while sibling.is_spending.load(SeqCst) {
                self.pause();
            }
        }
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
        match ways.iter().find(|way| self.may(way)) {
            // SAFETY: each only reads the locals above.
            Some(way) => _ = unsafe { way.make() },
            None => std::hint::spin_loop(),
        }
    }
}
