//! New tasks. The kernel clears dispatch in each, so all signals are blocked
//! from before the call until the child has armed itself.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use syscomb_events::Step;
use syscomb_trampoline::{Context, syscomb_clone};

use super::clone_args::{CLEAR_SIGHAND, Request};
use super::{exit, hook_lock};
use crate::events::report::{self, notice};
use crate::events::{learning, stats, status, trace};
use crate::patching::{self, protection};
use crate::policy::transition;
use crate::signals::{action, inherit, lost_trap, mask};
use crate::state::dispatch::{arm_dispatch, dispatch_on};
use crate::state::process::PROCESS;
use crate::state::{CloneInfo, Thread, descriptors, hook, pool, programs_gs_base, run};
use crate::sys::{Errno, Failure, Syscall, SyscallResult, call, failure, memory};

static PROCESSES_CREATED: AtomicU32 = AtomicU32::new(0);

pub fn clone(parent: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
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
        learning::record_call(parent, &call);
    }
    sweep_for(parent, request.has(libc::CLONE_THREAD));
    if !request.has(libc::CLONE_THREAD) && !request.has(libc::CLONE_VFORK) {
        // Running a helper makes no master.
        parent.process().has_forked.store(true, SeqCst);
    }
    if !request.has(libc::CLONE_VM) {
        // A fork must not copy a half-made patch or a locked heap.
        let _hooks = hook_lock::hold_others(parent);
        let _code = patching::lock(parent);
        let own_info = parent.clone_info.get();
        let answer = create(parent, parent, &mut request);
        parent.clone_info.set(own_info);
        return answer;
    }

    let child = new_thread(parent, &request)?;
    child.is_unarmed.store(true, SeqCst);
    // From here on a move of the process waits for the child. One that has begun may have missed it.
    let is_moving = parent.process().entering.load(SeqCst) != 0 || child.state() != parent.state();
    let answer = match is_moving {
        true => Err(Failure::Cancelled),
        false => create(parent, child, &mut request),
    };
    if answer.is_err() || is_awaited(&request) {
        take_back(parent, child);
    }
    answer
}

/// Rewrites now what a new task could not, or each would anew.
fn sweep_for(parent: &Thread, is_thread: bool) {
    let config = &run::run().config;
    if is_thread {
        // Once a second thread runs, many sites can no longer be patched, and would trap for good.
        if pool::is_alone(parent) {
            patching::sweep_used(parent);
        }
    // One process may be a daemon detaching. More are workers.
    } else if PROCESSES_CREATED.fetch_add(1, Relaxed) == 1 {
        // Reading a file maps it, which slows each later fork. A worker that narrows would read them all.
        match config.states.get(parent.state()) {
            Some(state) if !state.next.is_empty() => patching::sweep(parent),
            _ => patching::sweep_used(parent),
        }
    }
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
    child.own_descriptors.set(parent.own_descriptors.get());
    child.own_process.set_lineage(parent.process().lineage());
    parent.entered.set(0);
    child.filters_synced.set(parent.filters_synced.get());
    child.pid.store(parent.task().pid, Relaxed);
    child.tid.store(parent.task().tid, Relaxed);
    child.own_filters.inherit(&parent.own_filters);
    child
        .is_vfork_child
        .set(parent.is_vfork_child.get() || !request.has(libc::CLONE_THREAD));
    inherit::from_parent(
        child,
        parent,
        request.has(libc::CLONE_SIGHAND),
        request.has(libc::CLONE_VFORK),
    );
    hook::inherit(child, parent, request.has(libc::CLONE_THREAD));
    if request.has(libc::CLONE_SIGHAND) && parent.is_vfork_child.get() {
        // The handlers that they share may be in the parent's block.
        parent.claim.set(None);
    }
    parent.copy_registers_to(child);
    Ok(child)
}

/// Returns only in the parent. After a fork, the child is its own copy of `parent`.
fn create(parent: &Thread, child: &Thread, request: &mut Request) -> SyscallResult {
    child.clone_info.set(CloneInfo {
        shares_memory: request.has(libc::CLONE_VM),
        is_thread: request.has(libc::CLONE_THREAD),
        is_awaited: is_awaited(request),
        has_stack: request.has_stack(),
        clears_handlers: request.flags() & CLEAR_SIGHAND != 0,
        tid_address: request.tid_address(parent, child.tid.as_ptr() as u64),
    });
    mask::block_for_clone(parent, is_awaited(request));
    if parent.has_signal_pending() {
        return Err(Failure::Cancelled);
    }
    let Syscall { number, args } = request.call();
    // SAFETY: the program's call; `child` has the registers that it will resume with.
    let result = unsafe { syscomb_clone(number.into(), &args, &child.core) };
    Ok(Errno::check(result)?)
}

/// Frees what a child had in this address space, once it is gone or never was.
fn take_back(parent: &Thread, child: &Thread) {
    child.is_unarmed.store(false, SeqCst);
    if let Some((address, size)) = child.exec_scratch.take() {
        // SAFETY: the child mapped it, and has no more use for it.
        let _ = unsafe { parent.syscall(call!(SYS_munmap, address, size)) };
    }
    if let Some(claim) = child.claim.get() {
        claim.store(false, Release);
    }
}

/// The first thing that a new task runs, with all signals blocked.
#[unsafe(no_mangle)]
extern "C" fn syscomb_on_clone(thread: &'static Thread, context: &mut Context, kernel_rsp: u64) {
    let info = thread.clone_info.get();
    context.rax = 0;
    if info.has_stack {
        context.rsp = kernel_rsp;
    }
    if !info.shares_memory {
        become_own_process(thread);
    } else if programs_gs_base() == 0 {
        thread.take_gs();
    }
    if info.clears_handlers {
        action::clear_handlers(thread);
    }
    let armed = arm_dispatch(thread);
    if info.shares_memory {
        mask::unblock_on_own_stack(thread);
    } else {
        mask::unblock(thread);
    }
    let parent = thread.task();
    find_own_ids(thread, info);
    thread.is_unarmed.store(false, SeqCst);
    if let Err(errno) = armed {
        notice!(
            thread,
            "killed a new task, as Syscall User Dispatch was refused in it: {errno}"
        );
        exit::kill(thread);
    }

    transition::follow_state(thread);
    lost_trap::note_return(thread, context);
    thread.has_left_start.set(thread.state() != 0);
    if !info.is_thread {
        thread.process().become_child_of(parent.pid);
        learning::record_step(thread, Step::Fork(parent.pid));
    }
    if !info.is_thread || !run::run().config.is_process_scope {
        status::publish(thread);
    }
    if run::has_started() {
        learning::count_thread(thread.state());
    } else if !info.shares_memory {
        // A constructor's child may never pass the entry point.
        transition::start(thread);
    }
    if !info.is_thread {
        stats::post(thread, false);
        trace::forked(thread, parent);
    }
}

fn become_own_process(thread: &Thread) {
    inherit::keep_after_fork(thread);
    descriptors::keep_after_fork(thread);
    protection::forget_other_threads();
    pool::release_all_but(thread);
    // SAFETY: this task forked while it held the lock, and has left that frame for good.
    unsafe { patching::unlock_after_fork() };
    hook_lock::forget_others();
    PROCESS.set_lineage(thread.process().lineage());
    thread.is_vfork_child.set(false);
    thread.entered.set(0);
    report::forget_parents_events();
    stats::SLOW_PATH_CALLS.store(0, Relaxed);
}

/// Where there is no way to tell, reports go under the parent's ids.
fn find_own_ids(thread: &Thread, info: CloneInfo) {
    // SAFETY: neither call touches memory.
    let ask = |call| unsafe { thread.syscall(call) }.ok().map(|id| id as u32);
    let written = info
        .tid_address
        .and_then(|address| memory::read::<u32>(address).ok());
    let asked =
        || ask(call!(SYS_gettid)).or_else(|| ask(call!(SYS_getpid)).filter(|_| !info.is_thread));
    if let Some(tid) = written.or_else(asked) {
        thread.tid.store(tid, Relaxed);
        if !info.is_thread {
            thread.pid.store(tid, Relaxed);
        }
    }
}
