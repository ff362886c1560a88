//! `mlockall`, for a program whose memory fits under `RLIMIT_MEMLOCK` only without ours.

use alloc::vec::Vec;
use core::ops::Range;

use libc::{ENOMEM, MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT};
use syscomb_config::resources::Access;
use syscomb_events::Use;
use syscomb_trampoline::Context;

use crate::events::learning;
use crate::events::report::notice;
use crate::patching::{self, thunks};
use crate::signals::perform;
use crate::state::file::mappings;
use crate::state::run::{self, region, run};
use crate::state::{Thread, pool};
use crate::sys::{Errno, PAGE, Syscall, SyscallResult, call, failure};

const READING: [libc::c_long; 4] = [
    libc::SYS_openat,
    libc::SYS_read,
    libc::SYS_close,
    libc::SYS_getrlimit,
];

pub fn mlockall(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let has = |flag: i32| call.args[0] as i32 & flag != 0;
    let lock = match has(MCL_ONFAULT) {
        true => call!(SYS_mlock2, 0, 0, libc::MLOCK_ONFAULT),
        false => call!(SYS_mlock),
    };
    // Training may have a higher limit than a later run.
    let needed = READING
        .map(|number| number as u32)
        .into_iter()
        .chain([lock.number]);
    (needed.filter(|_| has(MCL_CURRENT)))
        .for_each(|number| learning::record_call(thread, &Syscall::new(number, &[])));
    if has(MCL_CURRENT) && run().config.learns_tolerantly {
        learning::record_use(thread, Use::of_path(Access::Read, b"/proc/self/maps"));
    }
    let result = perform(thread, call);
    if result != Err(failure(ENOMEM)) {
        return result;
    }
    match lock_each_mapping(thread, lock) {
        Ok(()) if has(MCL_FUTURE) => {
            perform(thread, call.with(0, call.args[0] & !MCL_CURRENT as u64))
        }
        Ok(()) => Ok(0),
        Err(Errno(ENOMEM)) => result,
        Err(errno) => {
            notice!(
                thread,
                "mlockall failed, as the library counts against RLIMIT_MEMLOCK ({errno}); raise \
                 that, or allow mlock, mlock2, getrlimit and reading /proc/self/maps in this state"
            );
            result
        }
    }
}

fn lock_each_mapping(thread: &Thread, lock: Syscall) -> Result<(), Errno> {
    let mut limits = [0u64; 2];
    let place = limits.as_mut_ptr();
    // SAFETY: the kernel writes the two limits.
    let ask = |call| unsafe { thread.syscall(call) };
    ask(call!(SYS_getrlimit, libc::RLIMIT_MEMLOCK, place))
        .or_else(|_| ask(call!(SYS_prlimit64, 0, libc::RLIMIT_MEMLOCK, 0, place)))?;
    let _heap = patching::lock(thread);
    let programs = less_ours(mappings(thread)?.into_iter().map(|(range, _)| range));
    if programs.iter().map(|it| it.end - it.start).sum::<u64>() > limits[0] {
        return Err(Errno(ENOMEM));
    }
    for Range { start, end } in programs {
        // SAFETY: changes no contents.
        match unsafe { thread.syscall(lock.with(0, start).with(1, end - start)) } {
            // Pages that cannot be read in, which `mlockall` passes over too.
            Ok(_) | Err(Errno(ENOMEM)) => {}
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}

/// The block of a live thread counts as the program's, since its registers are saved there.
fn less_ours(mappings: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let shared = region().map(|it| (&raw const *it).addr() as u64..run::past_the_end(it) + PAGE);
    let ours =
        (thunks::areas().chain(pool::unused_blocks()).chain(shared)).chain([run().image.clone()]);
    let mut ours = Vec::from_iter(ours);
    ours.sort_unstable_by_key(|own| own.start);
    let mut programs = Vec::new();
    for Range { mut start, end } in mappings {
        let first = ours.partition_point(|own| own.end <= start);
        for own in ours[first..].iter().take_while(|own| own.start < end) {
            programs.push(start..own.start);
            start = own.end;
        }
        programs.push(start..end);
    }
    programs.retain(|range| !range.is_empty());
    programs
}
