//! The slow path: from a signal handler into the same Rust that the gate calls.

use syscomb_config::seccomp::bpf::ARCH_X86_64;
use syscomb_events::Abi;
use syscomb_trampoline::{Context, UserContext, label, syscomb_int80};

use super::{gate, syscall};
use crate::emulation::exit;
use crate::events::stats;
use crate::patching;
use crate::policy::check;
use crate::signals::frame::{Continuation, resume};
use crate::signals::{in_hook, keys, lost_trap, mask, sleep};
use crate::state::signals::Info;
use crate::state::{Thread, programs_gs_base};
use crate::sys::{Errno, Failure, SITE_LENGTH, Syscall, failure};

/// A syscall that dispatch has caught. Returns only for one of the i386 ABI.
pub fn dispatched(thread: &Thread, info: &Info, frame: &mut UserContext) {
    if info.arch == ARCH_X86_64 {
        resume(thread, frame.registers, Some(frame), rewrite_and_handle);
    }
    let result = keys::as_program(thread, frame, || {
        int80(thread, info.number, &frame.registers)
    });
    frame.registers.rax = result.unwrap_or_else(Errno::result) as u64;
}

/// Makes the call of the site at which `frame` stands.
pub fn call_at_site(thread: &Thread, frame: &UserContext) -> ! {
    keys::of_program(thread, frame);
    let rip = frame.registers.rip + SITE_LENGTH;
    resume(
        thread,
        Context {
            rip,
            ..frame.registers
        },
        Some(frame),
        handle,
    )
}

/// Goes on with the gate's call `number`, which a signal that the program would not have noticed
/// has interrupted. `frame` stands past the site if the call has failed, and otherwise at it.
pub fn continue_call(thread: &Thread, frame: &UserContext, number: u32, has_failed: bool) -> ! {
    let context = Context {
        rip: frame.registers.rcx,
        rax: number.into(),
        ..frame.registers
    };
    let then: Continuation = match has_failed {
        true => call_again::<true>,
        false => call_again::<false>,
    };
    resume(thread, context, Some(frame), then)
}

/// The hook and the policy have seen the call already.
extern "C" fn call_again<const HAS_FAILED: bool>(thread: &'static Thread, context: &mut Context) {
    mask::unblock(thread);
    let was_woken = thread.was_woken.replace(false);
    let call = match Syscall::of(context) {
        // This signal would have interrupted the call, had the other not been first.
        _ if HAS_FAILED && thread.has_signal_pending() => None,
        call if HAS_FAILED && was_woken => sleep::rest_of(call),
        call => Some(call),
    };
    let answer = call.map_or(Err(failure(libc::EINTR)), |call| {
        sleep::perform_blocked(thread, call)
    });
    context.r11 = match answer {
        Err(Failure::Cancelled) => in_hook::mark_if_seen(context),
        _ => context.flags,
    };
    syscall::conclude(context, answer);
    sleep::settle(thread);
    lost_trap::note_return(thread, context);
}

extern "C" fn rewrite_and_handle(thread: &'static Thread, context: &mut Context) {
    // The program's last call gains nothing by it.
    let is_last = [libc::SYS_exit_group, libc::SYS_execve].contains(&(context.rax as i64));
    if context.rip != label::point_resume() && !is_last {
        patching::rewrite_site(thread, context);
    }
    handle(thread, context);
}

extern "C" fn handle(thread: &'static Thread, context: &mut Context) {
    mask::unblock(thread);
    stats::count_slow_call(thread);
    if programs_gs_base() == 0 {
        thread.take_gs();
    }
    gate::handle(thread, context);
    lost_trap::note_slow_return(thread, context);
}

/// Unlike `syscall` this keeps rcx and r11, so it is finished inside the handler.
fn int80(thread: &Thread, number: u32, context: &Context) -> Result<i64, Errno> {
    /// What creates tasks, executes, or touches signals, dispatch or filters.
    const UNEMULATED: [u32; 19] = [
        2, 11, 48, 67, 69, 72, 119, 120, 126, 172, 173, 174, 175, 179, 186, 190, 354, 358, 435,
    ];
    check::foreign(
        thread,
        number,
        Abi::I386,
        &Context {
            rip: context.rip - SITE_LENGTH,
            ..*context
        },
    )
    .map_err(|denial| exit::carry_out(thread, denial))?;
    if UNEMULATED.contains(&number) {
        return Err(Errno(libc::ENOSYS));
    }
    let Context {
        rbx,
        rcx,
        rdx,
        rsi,
        rdi,
        rbp,
        ..
    } = *context;
    mask::unblock(thread);
    // SAFETY: the program answers for its calls.
    Ok(unsafe { syscomb_int80(number.into(), &[rbx, rcx, rdx, rsi, rdi, rbp]) })
}
