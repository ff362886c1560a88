//! Start-up: taking a process over, before any of the program's code has run.

pub mod forks;

mod environment;
mod files;
mod prepare;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_config::PageZero;
use syscomb_config::announcement::ENTRY_POINT;
use syscomb_config::handover::Handover;
use syscomb_events::Task;

use self::environment::NESTED;
pub use self::environment::{Environment, Inheritance};
pub use self::files::{Auxiliary, MappedFile};
pub(super) use self::prepare::failed;
use super::hook::install;
use crate::emulation::table;
use crate::events::report::notice;
use crate::events::{stats, status, trace};
use crate::patching::objects::Role;
use crate::patching::{self, page_zero, point_thunk};
use crate::policy::{boundary, landlock, points, transition};
use crate::signals::{action, mask, pending};
use crate::state::dispatch::arm_dispatch;
use crate::state::front_end::FrontEnd;
use crate::state::run::{self, Marker, region, run};
use crate::state::{Thread, hook, own_filters, pool};
use crate::sys::call;

/// The process has one thread. `files` are all that it has mapped, the program first. The policy
/// applies from the entry point, or at once if an earlier program has passed its own.
/// An error says why the program must not start.
pub fn start(
    front_end: &'static FrontEnd,
    inheritance: Inheritance,
    environment: &Environment,
    auxiliary: &Auxiliary,
    files: Vec<MappedFile>,
) -> Result<(), String> {
    start_at(
        Moment::Loaded,
        front_end,
        inheritance,
        environment,
        auxiliary,
        files,
        |_| {},
    )
}

/// Only as much as the exec of the first program takes.
pub(super) fn join_without_program(
    caller: &Thread,
    inheritance: Inheritance,
) -> Result<(), String> {
    run::begin(prepare::new_run(
        caller,
        inheritance,
        &FrontEnd::NONE,
        0..0,
    )?);
    if run().config.no_new_privs {
        deny_new_privileges()?;
    }
    Ok(())
}

fn deny_new_privileges() -> Result<u64, String> {
    // SAFETY: touches no memory.
    unsafe { call!(SYS_prctl, libc::PR_SET_NO_NEW_PRIVS, 1).make() }
        .map_err(failed("set no_new_privs"))
}

/// How far the program has come when the core starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    /// Its dynamic loader is yet to run.
    Mapped,
    /// That has run, but no constructor has.
    Loaded,
    /// It has no dynamic loader.
    AtEntryPoint,
}

/// `finish_loading` runs once the files are known, and may make the calls of a dynamic loader.
pub(super) fn start_at(
    moment: Moment,
    front_end: &'static FrontEnd,
    inheritance: Inheritance,
    environment: &Environment,
    auxiliary: &Auxiliary,
    files: Vec<MappedFile>,
    finish_loading: impl FnOnce(&Thread),
) -> Result<(), String> {
    prepare::check_machine(auxiliary.features)?;
    prepare::choose_vector_saving();
    let (config, handover) = (&inheritance.config, inheritance.handover);
    let asked = environment.get("SYSCOMB_POLICY");
    let unmet =
        asked.filter(|&path| !path.is_empty() && asked != config.policy_variable.as_deref());
    let unmet = unmet.map(|path| format!("SYSCOMB_POLICY={:?}", String::from_utf8_lossy(path)));
    if let (Some(variable), None) = (&unmet, config.purpose.enforcing()) {
        return Err(format!("cannot apply {variable}: {NESTED}"));
    }
    if config.hook.is_some() {
        hook::reserve_memory((front_end.measure_hook)()?);
    }
    let caller = Thread::new();
    own_filters::adopt(&caller.own_filters, handover.refused_calls);
    let ourselves = files.iter().find(|file| file.role == Role::Ourselves);
    let image = ourselves.map(MappedFile::span).unwrap_or_default();
    run::begin(prepare::new_run(&caller, inheritance, front_end, image)?);
    let config = &run().config;
    if handover.started || config.states.is_empty() {
        run::mark_started();
    }
    caller.set_state(handover.state as usize);
    caller.across_exec(|| prepare::attach(&caller))?;
    let thread = match config.has_dispatch {
        true => {
            (caller.across_exec(|| pool::claim(&caller))).ok_or("cannot map memory for a thread")?
        }
        false => &caller,
    };
    thread.set_state(handover.state as usize);
    thread.own_filters.inherit(&caller.own_filters);
    thread.across_exec(|| {
        set_up(thread, handover)?;
        patch_code(thread, handover, auxiliary, files)?;
        finish_loading(thread);
        stats::post(thread, false);
        Ok::<_, String>(())
    })?;
    prepare::open_routes(thread);
    if let Some(variable) = unmet {
        notice!(
            thread,
            "{variable} has no effect: the process stays under the policy that it inherited"
        );
    }

    match run().markers.get(thread.state()) {
        Some(Marker(marker)) => marker.take_gs(),
        None if config.has_dispatch => {
            arm_dispatch(thread)
                .map_err(failed("arm Syscall User Dispatch, which needs Linux 5.11"))?;
        }
        None => {}
    }
    if let Some(path) = &config.hook {
        let name = String::from_utf8_lossy(path);
        install::load(thread, path)
            .map_err(|cause| format!("cannot load the hook {name:?}: {cause}"))?;
    }

    // What the dynamic loader does belongs to the exec, as it does where it runs unseen.
    let awaits_loader = moment == Moment::Mapped && handover.started;
    if awaits_loader && hook_entry_point(thread, auxiliary.entry_point).is_ok() {
        return Ok(());
    }
    boundary::at_program_start(thread, handover.started);
    if moment == Moment::AtEntryPoint {
        transition::start(thread);
    } else if !run::has_started()
        && let Err(reason) = hook_entry_point(thread, auxiliary.entry_point)
    {
        // Earlier is stricter, so this claims nothing false.
        notice!(
            thread,
            "the policy applies to constructors too, as the entry point cannot be hooked: {reason}"
        );
        transition::start(thread);
    }
    Ok(())
}

fn set_up(thread: &Thread, handover: Handover) -> Result<(), String> {
    let config = &run().config;
    // SAFETY: touches no memory.
    let pid = unsafe { thread.syscall(call!(SYS_getpid)) }.map_or(handover.pid, |pid| pid as u32);
    run::FIRST_PID.store(pid, Relaxed);
    thread.pid.store(pid, Relaxed);
    thread.tid.store(pid, Relaxed);
    thread.has_left_start.set(handover.has_left_start);
    thread.process().set_lineage(handover.lineage);
    landlock::HAS_OWN_RULESET.store(handover.has_own_ruleset, Relaxed);
    status::publish(thread);
    if let Some(region) = region() {
        region.end_exec(pid);
    }
    let Handover { pid, tid, .. } = handover;
    trace::program_started(thread, Task { pid, tid });
    if config.no_new_privs && !handover.started {
        deny_new_privileges()?;
    }
    if config.has_dispatch {
        take_over_thread(thread, handover)?;
    }
    stats::resume(handover.stats);
    Ok(())
}

fn take_over_thread(thread: &Thread, handover: Handover) -> Result<(), String> {
    let lacking = "; after an exec the state needs `@exec`";
    let explain = |what: &str, errno| {
        format!(
            "cannot {what}: {errno}{}",
            if handover.started { lacking } else { "" }
        )
    };
    // SAFETY: the thread is in its block.
    unsafe { Thread::containing(thread.core.stack) }.take_gs();
    transition::follow_state(thread);
    mask::adopt(thread, (handover.pid != 0).then_some(handover.blocked))
        .map_err(|errno| explain("read the signal mask", errno))?;
    action::reserve(thread, handover.ignored).map_err(|errno| explain("handle SIGSYS", errno))?;

    pending::adopt(thread, handover.pending);
    mask::unblock_on_own_stack(thread);

    let config = &run().config;
    match config.page_zero {
        PageZero::Force if config.rewrite => {
            page_zero::map(thread, true).map_err(failed("map page zero"))?
        }
        // Most machines refuse it, and detours then do the job.
        PageZero::Auto if config.rewrite && run().has_protection_keys => {
            _ = page_zero::map(thread, false)
        }
        _ => {}
    }
    Ok(())
}

fn patch_code(
    thread: &Thread,
    handover: Handover,
    auxiliary: &Auxiliary,
    files: Vec<MappedFile>,
) -> Result<(), String> {
    let mut code = patching::lock(thread);
    let lose = |state, text: &String| {
        if points::lies_ahead(thread, state) {
            points::lose(thread, state, text);
        }
    };
    for (state, text) in files::adopt(thread, &mut code, files, auxiliary) {
        if !handover.started {
            return Err(text);
        }
        lose(state, &text);
    }
    if !run().config.has_dispatch {
        let count = run().config.states.len();
        let is_seen = |number| table::is_seen_without_dispatch(number, count > 1);
        if let Err(what) = patching::rewrite_without_dispatch(thread, &mut code, count > 1, is_seen)
        {
            let text = format!("the seccomp layer alone cannot follow {what} here");
            (1..count).for_each(|state| lose(state, &text));
        }
    }
    Ok(())
}

fn hook_entry_point(thread: &Thread, address: u64) -> Result<(), String> {
    let code = &mut patching::lock(thread);
    thread.across_exec(|| point_thunk::place(thread, code, address, ENTRY_POINT))
}
