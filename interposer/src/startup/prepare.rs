//! From the plan to the tables, filters and shared memory of this program image.

use std::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use syscomb_events::Region;
use syscomb_policy::seccomp::{self, Runtime};
use syscomb_policy::{Point, Policy};
use syscomb_session::{Plan, Purpose};
use syscomb_trampoline::MAY_SAVE_LIGHTLY;

use super::{Refusal, failed};
use crate::policy::routes::Routes;
use crate::run::{MAPPED_REGION_SIZE, Marker, Run, State};
use crate::sys::call;
use crate::sys::file::File;
use crate::tasks::control::exempt_range;
use crate::thread::{Thread, pool};

pub fn check_machine() -> Result<(), Refusal> {
    const HWCAP2_FSGSBASE: u64 = 1 << 1;
    const OSXSAVE: u32 = 1 << 27;
    // SAFETY: only reads the auxiliary vector.
    let has_fsgsbase = unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE != 0;
    if !has_fsgsbase || __cpuid(1).ecx & OSXSAVE == 0 {
        return Err(
            "this CPU or kernel lacks FSGSBASE or XSAVE; a virtual machine may be hiding them"
                .into(),
        );
    }
    Ok(())
}

/// With AVX-512 a library that Rust calls might use registers that only xsave covers.
pub fn choose_vector_saving() {
    const TELLS_WHAT_IS_IN_USE: u32 = 1 << 2;
    const AVX_AND_AVX_512: u64 = 0xe4;
    const AVX: u64 = 0x04;
    // SAFETY: `check_machine` has found that the kernel enables xsave.
    let enabled = unsafe { _xgetbv(0) };
    let may =
        enabled & AVX_AND_AVX_512 == AVX && __cpuid_count(0xd, 1).eax & TELLS_WHAT_IS_IN_USE != 0;
    MAY_SAVE_LIGHTLY.store(may, Relaxed);
}

/// glibc lets only one library go first, and dispatch cannot be armed in another thread.
pub fn check_no_threads() -> Result<(), Refusal> {
    // SAFETY: where glibc has this variable, it is a byte.
    let is_alone = unsafe {
        libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr())
            .cast::<u8>()
            .as_ref()
    };
    if is_alone == Some(&0) {
        return Err(
            "another library's constructor ran first and started a thread, which would escape"
                .into(),
        );
    }
    Ok(())
}

/// Nothing has started, so no state limits what `payer` spends.
pub fn run(payer: &Thread, plan: Plan) -> Result<Run, Refusal> {
    const OSPKE: u32 = 1 << 4;
    let count = plan
        .policy
        .as_ref()
        .map_or(0, |policy| policy.states().len());
    let mut routes = Routes::map(count + 2).map_err(failed("map the gate's tables"))?;
    let [closed, without_policy] =
        [(); 2].map(|()| routes.next().expect("two more than there are states"));
    if plan.policy.is_none() && plan.interposer && !plan.trace {
        without_policy.open_where(|number| !plan.audits(number));
    }
    let states = match &plan.policy {
        Some(policy) => states(payer, &plan, policy, routes)?,
        None => Vec::new(),
    };
    let syscall_points = states
        .iter()
        .enumerate()
        .filter_map(|(id, state)| match state.point {
            Some(Point::Syscall(number)) => Some((number, id)),
            _ => None,
        });
    Ok(Run {
        syscall_points: syscall_points.collect(),
        states,
        closed,
        without_policy,
        region: plan.region.as_deref().and_then(|path| attach(payer, path)),
        plan_variables: plan.variables()?,
        library: CString::new(plan.library.as_os_str().as_bytes())?,
        has_protection_keys: __cpuid_count(7, 0).ecx & OSPKE != 0,
        start_routine_offset: (!plan.landmarks.is_empty())
            .then(start_routine_offset)
            .flatten(),
        plan,
    })
}

/// Since 2.34, glibc tells debuggers the size, count and offset of this field of `struct pthread`.
fn start_routine_offset() -> Option<u64> {
    let name = c"_thread_db_pthread_start_routine";
    // SAFETY: where glibc has this constant, it is three words.
    let [_, _, offset] = unsafe {
        *libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())
            .cast::<[u32; 3]>()
            .as_ref()?
    };
    Some(offset.into())
}

fn states(
    payer: &Thread,
    plan: &Plan,
    policy: &Policy,
    routes: impl Iterator<Item = Routes>,
) -> Result<Vec<State>, Refusal> {
    let compiled = policy.compile();
    let runtime = Runtime {
        dispatch: plan.interposer.then(exempt_range),
    };
    let mut states = Vec::new();
    for (id, routes) in routes.enumerate() {
        let filter = match plan.enforcing().filter(|_| plan.seccomp) {
            Some(action) => seccomp::program(&compiled, id, action, runtime)?,
            None => Vec::new(),
        };
        let leads_elsewhere = |number| {
            let mut others = policy
                .states()
                .iter()
                .enumerate()
                .filter(|&(other, _)| other != id);
            others.any(
                |(_, state)| matches!(state.probe, Some(Point::Syscall(point)) if point == number),
            )
        };
        // While learning, each number is opened once it has been seen.
        if plan.interposer && plan.purpose != Purpose::Learn && !plan.trace {
            routes.open_where(|number| {
                compiled.states[id].table.always_allows(number)
                    && !leads_elsewhere(number)
                    && !plan.audits(number)
            });
        }
        let mut marker = None;
        if !plan.interposer {
            let thread = pool::claim_stackless(payer).ok_or("cannot map memory for a state")?;
            thread.set_state(id);
            routes.give_to(thread);
            marker = Some(Marker(thread));
        }
        let point = policy.states()[id].probe.clone();
        states.push(State {
            label: policy.label(id),
            point,
            compiled: compiled.states[id].clone(),
            routes,
            filter,
            marker,
        });
    }
    Ok(states)
}

/// Without the region this program's reports are lost, which the collector
/// notices and says. Enforcement does not depend on it.
fn attach(payer: &Thread, path: &Path) -> Option<&'static Region> {
    let file = File::open(payer, path.as_os_str().as_bytes(), libc::O_RDWR).ok()?;
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: maps at a fresh address, for good. A region is all atomics, and any bytes are valid.
    unsafe {
        // The mapping keeps the lock, and the lock keeps the collector.
        let _ = payer.spend(call!(SYS_flock, file.descriptor, libc::LOCK_SH));
        let map = call!(
            SYS_mmap,
            0,
            MAPPED_REGION_SIZE,
            protection,
            libc::MAP_SHARED,
            file.descriptor
        );
        Some(&*(payer.spend(map).ok()? as *const Region))
    }
}
