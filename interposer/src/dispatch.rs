//! A syscall that has reached Rust: judge it, then run or emulate it.

use libc::{
    SYS_arch_prctl, SYS_clone, SYS_clone3, SYS_close, SYS_epoll_pwait, SYS_epoll_pwait2,
    SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_fork, SYS_io_uring_enter, SYS_madvise,
    SYS_mmap, SYS_mprotect, SYS_mremap, SYS_mseal, SYS_munmap, SYS_openat, SYS_pkey_mprotect,
    SYS_ppoll, SYS_prctl, SYS_pselect6, SYS_rt_sigaction, SYS_rt_sigpending, SYS_rt_sigprocmask,
    SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_seccomp, SYS_sigaltstack,
    SYS_signalfd, SYS_signalfd4, SYS_vfork,
};
use syscomb_events::Outcome;
use syscomb_trampoline::{Context, Route, label};

use crate::code::{loading, mappings};
use crate::policy::{judge, transition};
use crate::run::run;
use crate::signals::{self, action, altstack, frame, lost_trap, mask, signalfd, wait};
use crate::sys::{Answer, Call, Failure};
use crate::tasks::{clone, control, exec, exit};
use crate::thread::Thread;
use crate::{audit, hook, own_filter, report, trace};

/// The length of `syscall`, and of all that replaces it.
pub const SITE_LENGTH: u64 = 2;

pub const IO_PGETEVENTS: libc::c_long = 333;

type Emulation = fn(&Thread, Call, &mut Context) -> Answer;

/// The calls that the library must see, and how the gate is to route them.
#[expect(non_upper_case_globals)]
fn emulation(number: u32) -> Option<(Emulation, Route)> {
    let always: Emulation = match number.into() {
        SYS_ppoll => return Some((wait::with_mask::<3>, Route::UnlessR10)),
        SYS_epoll_pwait | SYS_epoll_pwait2 => return Some((wait::with_mask::<4>, Route::UnlessR8)),
        SYS_io_uring_enter => return Some((wait::io_uring_enter, Route::UnlessR8)),
        SYS_pselect6 | IO_PGETEVENTS => return Some((wait::with_packed_mask, Route::UnlessR9)),
        SYS_rt_sigsuspend => wait::with_mask::<0>,
        SYS_rt_sigtimedwait => wait::sigtimedwait,
        SYS_rt_sigaction => action::sigaction,
        SYS_rt_sigprocmask => mask::sigprocmask,
        SYS_rt_sigpending => mask::sigpending,
        SYS_signalfd | SYS_signalfd4 => signalfd::signalfd,
        SYS_rt_sigreturn => frame::sigreturn,
        SYS_sigaltstack => altstack::sigaltstack,
        SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork => clone::clone,
        SYS_execve | SYS_execveat => exec::exec,
        SYS_exit | SYS_exit_group => exit::exit,
        SYS_prctl => control::prctl,
        SYS_arch_prctl => control::arch_prctl,
        SYS_seccomp => own_filter::install::seccomp,
        SYS_mmap | SYS_munmap | SYS_mremap | SYS_mseal => mappings::change,
        SYS_mprotect | SYS_pkey_mprotect => mappings::protect,
        SYS_madvise => mappings::advise,
        _ => return None,
    };
    Some((always, Route::Rust))
}

/// The route of a call that the policy allows.
pub fn route_when_allowed(number: u32) -> Route {
    emulation(number).map_or(Route::Kernel, |(_, route)| route)
}

/// The gate's way in.
#[unsafe(no_mangle)]
extern "C" fn syscomb_on_call(found: &Thread, context: &mut Context) {
    if found.is_interposed() {
        handle(found, context);
        lost_trap::note_return(found, context);
    } else {
        handle_for_visitor(found.state(), context);
    }
}

#[inline(never)]
fn handle_for_visitor(state: usize, context: &mut Context) {
    let visitor = Thread::new();
    visitor.set_state(state);
    handle(&visitor, context);
}

#[unsafe(no_mangle)]
extern "C" fn syscomb_on_lost_thread() -> ! {
    report::abandon(format_args!(
        "the program has taken the GS register, where the seccomp layer keeps a thread's state; \
         add the interposer layer"
    ))
}

/// `context` is the program's, with `rip` just past the site.
pub fn handle(thread: &Thread, context: &mut Context) {
    context.rcx = context.rip;
    context.r11 = context.flags;
    own_filter::sync::catch_up(thread);
    if context.rip == label::point_resume() {
        transition::at_point(thread, context);
    } else if thread.signals_wait() {
        conclude(context, Err(Failure::Cancelled));
    } else if run().plan.hook.is_some() {
        hook::handle(thread, context);
    } else {
        let answer = answer(thread, Call::of(context), context);
        conclude(context, answer);
    }
    signals::settle(thread);
}

pub fn conclude(context: &mut Context, answer: Answer) {
    match answer {
        Ok(value) => context.rax = value,
        Err(Failure::Errno(errno)) => context.rax = errno.result() as u64,
        Err(Failure::Cancelled) => context.rip -= SITE_LENGTH,
    }
}

#[expect(non_upper_case_globals)]
pub fn answer(thread: &Thread, call: Call, context: &mut Context) -> Answer {
    if let Err(errno) = judge::call(thread, &call, context) {
        trace::call(thread, &call, Outcome::Denied(errno.result()));
        return Err(errno.into());
    }
    let is_refused = thread.own_filters.refuse(&call);
    let answer = match (call.number.into(), emulation(call.number)) {
        // Only the kernel can refuse it in the way that the program chose.
        _ if is_refused => thread.perform(call),
        (SYS_openat | SYS_mmap | SYS_close | SYS_munmap, _) if loading::is_loader(context.rip) => {
            loading::loader_call(thread, call, context)
        }
        // An exec traces itself, as its result may belong to the next program.
        (SYS_execve | SYS_execveat, Some((exec, _))) => return exec(thread, call, context),
        // Without dispatch too, as they may map over a point.
        (SYS_mmap | SYS_munmap | SYS_mremap | SYS_mprotect | SYS_madvise, Some((emulate, _))) => {
            emulate(thread, call, context)
        }
        (_, Some((emulate, _))) if thread.is_interposed() => emulate(thread, call, context),
        _ if run().plan.audits(call.number) => return audit::perform(thread, call),
        _ if run().plan.trace => return trace::perform(thread, call),
        _ => thread.perform(call),
    };
    match answer {
        Ok(value) => trace::call(thread, &call, Outcome::Returned(value as i64)),
        Err(Failure::Errno(errno)) => trace::call(thread, &call, Outcome::Returned(errno.result())),
        Err(Failure::Cancelled) => {}
    }
    answer
}
