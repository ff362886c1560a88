//! The constructor. It runs before every other, libc's included, and is the one
//! place where the library may call libc.

mod audit;
mod environment;
mod hook;
mod loaded;
mod prepare;
mod sanitizer;

use std::ffi::{c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;

use syscomb_session::{Handover, PageZero, Plan, Request};

use self::environment::Environment;
use crate::code::{self, page_zero, points};
use crate::own_filter::inherited;
use crate::policy::{explore, routes, transition};
use crate::run::{self, Marker, region, run};
use crate::signals::{action, mask, pending};
use crate::sys::{Errno, call};
use crate::tasks::control::arm_dispatch;
use crate::thread::{Thread, pool};
use crate::{report, stats, trace};

/// Why the program does not start.
type Refusal = Box<dyn std::error::Error>;

const NESTED: &str = "this process is under syscomb already, and runs do not nest";

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, *const *const c_char, *mut *mut c_char) = constructor;

extern "C" fn constructor(_: c_int, _: *const *const c_char, envp: *mut *mut c_char) {
    std::panic::set_hook(Box::new(|panic| {
        report::abandon(format_args!("internal error: {panic}"))
    }));
    // SAFETY: glibc gives constructors the process's own `envp`, and no other code has run.
    let environment = unsafe { Environment::new(envp) };
    if let Err(refusal) = start(environment) {
        report::abandon(format_args!("{refusal}"));
    }
}

fn failed(what: &str) -> impl FnOnce(Errno) -> Refusal {
    move |errno| format!("cannot {what}: {errno}").into()
}

fn start(mut environment: Environment) -> Result<(), Refusal> {
    prepare::check_machine()?;
    prepare::choose_vector_saving();
    prepare::check_no_threads()?;
    let (mut plan, handover) = choose_plan(environment.take_handover()?, &environment)?;
    let asked = environment
        .get("SYSCOMB_POLICY")
        .filter(|path| !path.is_empty());
    if !handover.started {
        plan.policy_variable.clone_from(&asked);
    }
    let unmet = asked.filter(|asked| Some(asked) != plan.policy_variable.as_ref());
    if let (Some(path), None) = (&unmet, plan.enforcing()) {
        return Err(format!("cannot apply SYSCOMB_POLICY={path:?}: {NESTED}").into());
    }
    if plan.hook.is_some() {
        hook::measure()?;
    }
    let payer = Thread::new();
    inherited::adopt(&payer.own_filters, handover.refused_calls);
    run::begin(prepare::run(&payer, plan)?);
    if handover.started || run().plan.policy.is_none() {
        run::mark_started();
    }
    payer.set_state(handover.state as usize);
    let thread = match run().plan.interposer {
        true => payer
            .across_exec(|| pool::claim(&payer))
            .ok_or("cannot map memory for a thread")?,
        false => &payer,
    };
    thread.set_state(handover.state as usize);
    thread.own_filters.inherit(&payer.own_filters);
    thread.across_exec(|| set_up(thread, handover))?;
    if let Some(path) = unmet {
        notice!(
            thread,
            "SYSCOMB_POLICY={path:?} has no effect: the process stays under the policy that it inherited"
        );
    }

    if let Some(Marker(marker)) = run()
        .states
        .get(thread.state())
        .and_then(|state| state.marker)
    {
        marker.take_gs();
    }
    if run().plan.interposer {
        arm_dispatch(thread)
            .map_err(failed("arm Syscall User Dispatch, which needs Linux 5.11"))?;
    }
    if let Some(path) = &run().plan.hook {
        hook::load(thread, path, &mut environment)
            .map_err(|cause| format!("cannot load the hook {path:?}: {cause}"))?;
    }
    if !run::has_started() {
        draw_start_line(thread);
    }
    Ok(())
}

/// What the previous program handed over, unless that was nothing and the variables ask for something.
fn choose_plan(
    inherited: Option<(Plan, Handover)>,
    environment: &Environment,
) -> Result<(Plan, Handover), Refusal> {
    let from_variables = || -> Result<Plan, Refusal> {
        Ok(Request::from_variables(|name| environment.get(name))?.start(loaded::own_path()?)?)
    };
    match inherited {
        Some((plan, handover)) if plan.is_idle() && handover.started => {
            let asked = from_variables()?;
            Ok(if asked.is_idle() {
                (plan, handover)
            } else {
                (asked, Handover::default())
            })
        }
        Some(inherited) => Ok(inherited),
        None => Ok((from_variables()?, Handover::default())),
    }
}

fn set_up(thread: &Thread, handover: Handover) -> Result<(), Refusal> {
    let plan = &run().plan;
    // SAFETY: touches no memory.
    let pid =
        unsafe { thread.spend(call!(SYS_getpid)) }.map_or(handover.task.pid, |pid| pid as u32);
    run::FIRST_PID.store(pid, Relaxed);
    thread.pid.store(pid, Relaxed);
    thread.tid.store(pid, Relaxed);
    thread.has_left_start.set(handover.has_left_start);
    explore::follow(thread, handover.trail);
    if let Some(region) = region() {
        region.end_exec(pid);
    }
    trace::program_started(thread, handover.task);
    if plan.no_new_privs && !handover.started {
        // SAFETY: touches no memory.
        unsafe { call!(SYS_prctl, libc::PR_SET_NO_NEW_PRIVS, 1).make() }
            .map_err(failed("set no_new_privs"))?;
    }
    if plan.interposer {
        take_over_thread(thread, handover)?;
    }
    stats::resume(handover.stats);
    hook_code(thread, handover)?;
    stats::post(thread, false);
    Ok(())
}

fn take_over_thread(thread: &Thread, handover: Handover) -> Result<(), Refusal> {
    let lacking = "; after an exec the state needs `@exec`";
    let explain = |what: &str, errno| {
        format!(
            "cannot {what}: {errno}{}",
            if handover.started { lacking } else { "" }
        )
    };
    // SAFETY: the thread is in its block.
    unsafe { Thread::containing(thread.core.stack) }.take_gs();
    routes::follow_state(thread);
    mask::adopt(thread, (handover.task.pid != 0).then_some(handover.blocked))
        .map_err(|errno| explain("read the signal mask", errno))?;
    action::reserve(thread, handover.ignored).map_err(|errno| explain("handle SIGSYS", errno))?;

    pending::adopt(thread, handover.pending);
    mask::unseal_on_own_stack(thread);

    let plan = &run().plan;
    match plan.page_zero {
        PageZero::Force if plan.rewrite => {
            page_zero::map(thread, true).map_err(failed("map page zero"))?
        }
        // Most machines refuse it, and detours then do the job.
        PageZero::Auto if plan.rewrite && run().has_protection_keys => {
            _ = page_zero::map(thread, false)
        }
        _ => {}
    }
    Ok(())
}

fn hook_code(thread: &Thread, handover: Handover) -> Result<(), Refusal> {
    let mut code = code::lock(thread);
    let files = loaded::register_all(thread, &mut code);
    audit::report(thread, &files);
    let lose = |state, text: &String| {
        if points::lies_ahead(thread, state) {
            points::lose(thread, state, text);
        }
    };
    for file in &files {
        let (bias, role) = (file.bias, file.role);
        for (state, text) in points::hook_in(thread, &mut code, file.as_loaded(), bias, role, None)
        {
            if !handover.started {
                return Err(text.into());
            }
            lose(state, &text);
        }
    }
    if !run().plan.interposer {
        let has_points = run().states.len() > 1;
        if let Err(what) = code::rewrite_without_dispatch(thread, &mut code, has_points) {
            let text = format!("the seccomp layer alone cannot follow {what} here");
            (1..run().states.len()).for_each(|state| lose(state, &text));
        }
        code::lock_around_forks();
        transition::start_in_forks();
    }
    sanitizer::yield_first_place(&files);
    Ok(())
}

fn draw_start_line(thread: &Thread) {
    let hooked = points::hook(
        thread,
        &mut code::lock(thread),
        loaded::entry_point(),
        syscomb_session::plan::START_LINE,
    );
    if let Err(reason) = hooked {
        // Earlier is stricter, so this claims nothing false.
        notice!(
            thread,
            "the policy applies to constructors too, as the entry point cannot be hooked: {reason}"
        );
        transition::start(thread);
    }
}
