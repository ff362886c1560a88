//! New tasks. The kernel clears dispatch in each, so all signals are blocked
//! from before the call until the child has armed itself.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use syscomb_trampoline::{Context, syscomb_clone};

use super::clone_args::{CLEAR_SIGHAND, Request};
use super::control::{arm_dispatch, dispatch_on};
use super::exit;
use crate::policy::{explore, judge, routes, transition};
use crate::signals::{self, action, lost_trap, mask};
use crate::sys::{Answer, Call, Errno, Failure, call, failure, memory};
use crate::thread::{Birth, Thread, pool, programs_gs_base};
use crate::{code, hook, report, run, stats, trace};

static PROCESSES_CREATED: AtomicU32 = AtomicU32::new(0);

pub fn clone(parent: &Thread, call: Call, _: &mut Context) -> Answer {
    let mut request = Request::read(call)?;
    if request.flags() & CLEAR_SIGHAND != 0 && !action::can_register(parent) {
        // The child could not take SIGSYS back. libc falls back on clone.
        return Err(failure(libc::ENOSYS));
    }
    if !parent.own_filters.allow(&dispatch_on(parent)) {
        notice!(
            parent,
            "creating a task failed with EPERM: the program's own seccomp filter forbids \
             the prctl(PR_SET_SYSCALL_USER_DISPATCH) that would interpose it"
        );
        return Err(failure(libc::EPERM));
    }
    // The first filter reaches only threads, and this child would share the word that it is there.
    let is_apart = !request.has(libc::CLONE_THREAD) && !request.has(libc::CLONE_VFORK);
    if request.has(libc::CLONE_VM) && is_apart && !run::has_started() {
        transition::start(parent);
        judge::learn(parent, call.number);
    }
    // One may be a daemon detaching. More are workers, each of which would rewrite anew.
    if !request.has(libc::CLONE_THREAD) && PROCESSES_CREATED.fetch_add(1, Relaxed) == 1 {
        code::sweep(parent);
    }
    if request.has(libc::CLONE_THREAD) {
        code::sweep_while_alone(parent);
    }
    if !request.has(libc::CLONE_VM) {
        // A fork must not copy a half-made patch or a locked heap.
        let _hooks = hook::forks::hold_others(parent);
        let _code = code::lock(parent);
        let own_birth = parent.birth.get();
        let answer = create(parent, parent, &mut request);
        parent.birth.set(own_birth);
        return answer;
    }

    if request.has(libc::CLONE_THREAD) && request.has(libc::CLONE_SETTLS) {
        explore::watch_routine(parent, request.tls());
    }
    let child = new_thread(parent, &request)?;
    child
        .is_unarmed
        .store(request.has(libc::CLONE_THREAD), SeqCst);
    let answer = create(parent, child, &mut request);
    if answer.is_err() || is_awaited(&request) {
        take_back(parent, child);
    }
    answer
}

fn is_awaited(request: &Request) -> bool {
    request.has(libc::CLONE_VM)
        && request.has(libc::CLONE_VFORK)
        && !request.has(libc::CLONE_THREAD)
}

/// The `Thread` of a child that will share its parent's memory.
fn new_thread(parent: &Thread, request: &Request) -> Result<&'static Thread, Errno> {
    let Some(child) = pool::claim(parent) else {
        notice!(
            parent,
            "creating a task failed with EAGAIN: the library has no memory left for it, \
             and mmap failed or is not allowed in this state"
        );
        return Err(Errno(libc::EAGAIN));
    };
    child.set_state(parent.state());
    explore::inherit(child, parent);
    child.filters_synced.set(parent.filters_synced.get());
    child.pid.store(parent.task().pid, Relaxed);
    child.tid.store(parent.task().tid, Relaxed);
    child.own_filters.inherit(&parent.own_filters);
    child
        .is_lodger
        .set(parent.is_lodger.get() || !request.has(libc::CLONE_THREAD));
    signals::inherit(
        child,
        parent,
        request.has(libc::CLONE_SIGHAND),
        request.has(libc::CLONE_VFORK),
    );
    hook::inherit(child, parent, request.has(libc::CLONE_THREAD));
    if request.has(libc::CLONE_SIGHAND) && parent.is_lodger.get() {
        // The handlers that they share may be in the parent's block.
        parent.claim.set(None);
    }
    parent.copy_registers_to(child);
    Ok(child)
}

/// Returns only in the parent. After a fork, the child is its own copy of `parent`.
fn create(parent: &Thread, child: &Thread, request: &mut Request) -> Answer {
    child.birth.set(Birth {
        shares_memory: request.has(libc::CLONE_VM),
        is_thread: request.has(libc::CLONE_THREAD),
        is_awaited: is_awaited(request),
        has_stack: request.has_stack(),
        clears_handlers: request.flags() & CLEAR_SIGHAND != 0,
        tid_address: request.tid_address(parent, child.tid.as_ptr() as u64),
    });
    mask::seal_for_clone(parent, is_awaited(request));
    if parent.signals_wait() {
        return Err(Failure::Cancelled);
    }
    let Call { number, args } = request.call();
    // SAFETY: the program's call; `child` has the registers that it will resume with.
    let result = unsafe { syscomb_clone(number.into(), &args, &child.core) };
    Ok(Errno::check(result)?)
}

/// Frees what a child had in this address space, once it is gone or never was.
fn take_back(parent: &Thread, child: &Thread) {
    child.is_unarmed.store(false, SeqCst);
    if let Some((address, size)) = child.exec_scratch.take() {
        // SAFETY: the child mapped it, and has no more use for it.
        let _ = unsafe { parent.spend(call!(SYS_munmap, address, size)) };
    }
    if let Some(claim) = child.claim.get() {
        claim.store(false, Release);
    }
}

/// The first thing that a new task runs, with all signals blocked.
#[unsafe(no_mangle)]
extern "C" fn syscomb_on_birth(thread: &'static Thread, context: &mut Context, kernel_rsp: u64) {
    let birth = thread.birth.get();
    context.rax = 0;
    if birth.has_stack {
        context.rsp = kernel_rsp;
    }
    if !birth.shares_memory {
        become_own_process(thread);
    } else if programs_gs_base() == 0 {
        thread.take_gs();
    }
    if birth.clears_handlers {
        action::clear_handlers(thread);
    }
    let armed = arm_dispatch(thread);
    thread.is_unarmed.store(false, SeqCst);
    if birth.shares_memory {
        mask::unseal_on_own_stack(thread);
    } else {
        mask::unseal(thread);
    }
    let parent = thread.task();
    find_own_ids(thread, birth);
    if let Err(errno) = armed {
        notice!(
            thread,
            "killed a new task, as Syscall User Dispatch was refused in it: {errno}"
        );
        exit::kill(thread);
    }

    routes::follow_state(thread);
    lost_trap::note_return(thread, context);
    thread.has_left_start.set(thread.state() != 0);
    if run::has_started() {
        transition::note_birth(thread.state(), explore::trail_of(thread));
    } else if !birth.shares_memory {
        // A constructor's child may never pass the entry point.
        transition::start(thread);
    }
    if !birth.is_thread {
        stats::post(thread, false);
        trace::forked(thread, parent);
    }
}

fn become_own_process(thread: &Thread) {
    signals::keep_after_fork(thread);
    pool::release_all_but(thread);
    // SAFETY: this task forked while it held the lock, and has left that frame for good.
    unsafe { code::unlock_after_fork() };
    hook::forks::forget_others();
    thread.is_lodger.set(false);
    explore::follow(thread, explore::trail_of(thread));
    report::forget_parents_events();
    stats::SLOW_PATH_CALLS.store(0, Relaxed);
}

/// Where there is no way to tell, reports go under the parent's ids.
fn find_own_ids(thread: &Thread, birth: Birth) {
    // SAFETY: neither call touches memory.
    let ask = |call| unsafe { thread.spend(call) }.ok().map(|id| id as u32);
    let written = birth
        .tid_address
        .and_then(|address| memory::read::<u32>(address).ok());
    let asked =
        || ask(call!(SYS_gettid)).or_else(|| ask(call!(SYS_getpid)).filter(|_| !birth.is_thread));
    if let Some(tid) = written.or_else(asked) {
        thread.tid.store(tid, Relaxed);
        if !birth.is_thread {
            thread.pid.store(tid, Relaxed);
        }
    }
}
