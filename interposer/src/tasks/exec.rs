//! Exec: the next program gets the library, the plan and the thread's state,
//! whatever the caller has done to its environment, descriptors or uid.

use std::fmt::Display;

use syscomb_events::Outcome;
use syscomb_session::handover::Handover;
use syscomb_session::plan::{LEAVING, Purpose, STAYING};
use syscomb_trampoline::Context;

use super::exec_environment::{self, Environment};
use super::exec_target::{self, Prospect, Target};
use crate::own_filter::inherited;
use crate::policy::transition::announce;
use crate::policy::{explore, judge, kernel_filter};
use crate::run::{self, region, run};
use crate::signals::{action, mask, pending};
use crate::sys::{Answer, Call, Errno, Failure, failure, memory, number};
use crate::thread::Thread;
use crate::{report, stats, trace};

pub fn exec(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let [first, second, third, _, flags, _] = call.args;
    let (target, environment_index) = match call.number == number!(SYS_execve) {
        true => (
            Target {
                directory: libc::AT_FDCWD,
                path: first,
                flags: 0,
                arguments: second,
            },
            2,
        ),
        false => (
            Target {
                directory: first as i32,
                path: second,
                flags: flags as i32,
                arguments: third,
            },
            3,
        ),
    };
    thread.across_exec(|| {
        // Else a fast timer could cancel every attempt. The next program's library unblocks.
        if thread.exec_was_cancelled.replace(false) {
            mask::seal_ordinary(thread);
        }
        let environment = Environment::at(call.args[environment_index]);
        // A run that asks for nothing gives way to a `syscomb` started inside it.
        if run().plan.is_idle() && environment.has_handover() {
            mask::unseal(thread);
            return thread.perform(call);
        }
        let inspection = exec_target::inspect(thread, target);
        if inspection.loses_privilege && inspection.prospect != Prospect::Fails {
            notice!(
                thread,
                "\"{}\" is setuid or setgid or has file capabilities, but gains no privilege: \
                 the seccomp layer sets no_new_privs",
                path_of(target, &mut [0; 512])
            );
        }
        match inspection.prospect {
            Prospect::Lost(reason) => exec_unfollowed(thread, call, target, reason),
            prospect => {
                let is_hopeless = prospect == Prospect::Fails;
                trace::call(thread, &call, Outcome::Pending);
                let answer = exec_environment::with_handover(
                    thread,
                    environment,
                    handover(thread),
                    |address| {
                        exec_followed(thread, call.with(environment_index, address), is_hopeless)
                    },
                );
                thread
                    .exec_was_cancelled
                    .set(answer == Err(Failure::Cancelled));
                trace_failure(thread, answer)
            }
        }
    })
}

fn path_of(target: Target, buffer: &mut [u8]) -> impl Display {
    let path = memory::read_string(target.path, buffer);
    path.unwrap_or_default().escape_ascii()
}

fn handover(thread: &Thread) -> Handover {
    Handover {
        started: run::has_started(),
        state: thread.state() as u32,
        has_left_start: thread.has_left_start.get(),
        trail: explore::trail_of(thread),
        refused_calls: inherited::refused_calls(&thread.own_filters),
        blocked: thread.signals.mask(),
        ignored: action::ignored_reserved(thread),
        pending: pending::held_set(thread),
        task: thread.task(),
        stats: stats::of(thread),
    }
}

fn exec_followed(thread: &Thread, call: Call, is_hopeless: bool) -> Answer {
    let (Some(region), false) = (region(), is_hopeless) else {
        return thread.perform(call);
    };
    region.begin_exec(thread.task().pid);
    let answer = thread.perform(call);
    region.cancel_exec(thread.task().pid);
    answer
}

fn exec_unfollowed(thread: &Thread, call: Call, target: Target, reason: &str) -> Answer {
    let plan = &run().plan;
    let mut buffer = [0; 512];
    let path = path_of(target, &mut buffer);
    if plan.enforcing().is_some() && !plan.has_kernel_layer() {
        notice!(
            thread,
            "refused to execute \"{path}\": {reason}, so the interposer cannot follow, \
             and no other layer would hold it; add the seccomp layer"
        );
        trace::call(thread, &call, Outcome::Denied(Errno(libc::EPERM).result()));
        return Err(failure(libc::EPERM));
    }
    if region().is_some() || plan.hook.is_some() {
        let consequence = match plan.purpose {
            _ if plan.ebpf => {
                "the ebpf layer goes on, with `syscall:` points and those that name a static or setuid program"
            }
            _ if plan.seccomp => {
                "it stays under this state's kernel filter, with no transitions or reports"
            }
            Purpose::Apply(_) if reason == exec_target::GAINS_PRIVILEGE => {
                "its syscalls are not seen. Enforcing with the seccomp layer will set \
                 no_new_privs, and it will then gain none"
            }
            Purpose::Learn => "its syscalls are not learned",
            _ => "its syscalls are not seen",
        };
        notice!(
            thread,
            "cannot follow the exec of \"{path}\": {reason}; {consequence}"
        );
    }
    if let (Purpose::Learn, Some(region)) = (plan.purpose, region()) {
        region.learned().record_unfollowed_exec();
    }
    trace::call(thread, &call, Outcome::NoReturn);
    report::flush(thread);
    mask::unseal(thread);
    announce(LEAVING);
    // Nothing would start the policy in what a constructor executes.
    if !run::has_started() {
        judge::learn(thread, call.number);
        if plan.seccomp {
            kernel_filter::install_first(thread);
        }
    }
    let answer = thread.perform(call);
    announce(STAYING);
    answer
}

fn trace_failure(thread: &Thread, answer: Answer) -> Answer {
    let errno = match answer {
        Err(Failure::Errno(errno)) => errno,
        _ => Errno(libc::EINTR),
    };
    trace::exec_ended(thread, thread.task(), errno.result());
    answer
}
