//! From the config to the routes, filters and shared memory of this program image.

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_config::handover::{self, CONFIG_FILE, REGION_FILE};
use syscomb_config::syscalls::LIMIT;
use syscomb_config::{Point, Purpose, seccomp};
use syscomb_events::Region;
use syscomb_trampoline::{HAS_AVX512, MAY_SAVE_LIGHTLY, Route};

use super::environment::Inheritance;
use crate::emulation::table;
use crate::entry::handler;
use crate::policy::{resources, shortcuts, training, transition};
use crate::state::dispatch::exempt_range;
use crate::state::front_end::FrontEnd;
use crate::state::routes::Routes;
use crate::state::run::{Marker, REGION, Run, run};
use crate::state::{Thread, descriptors, hook, own_executable, pool};
use crate::sys::{Errno, PAGE, call};

pub fn failed(what: &str) -> impl FnOnce(Errno) -> String {
    move |errno| format!("cannot {what}: {errno}")
}

pub fn check_machine(features: u64) -> Result<(), String> {
    const HWCAP2_FSGSBASE: u64 = 1 << 1;
    const OSXSAVE: u32 = 1 << 27;
    if features & HWCAP2_FSGSBASE == 0 || __cpuid(1).ecx & OSXSAVE == 0 {
        return Err(
            "this CPU or kernel lacks FSGSBASE or XSAVE; a virtual machine may be hiding them"
                .into(),
        );
    }
    Ok(())
}

pub fn choose_vector_saving() {
    const TELLS_WHAT_IS_IN_USE: u32 = 1 << 2;
    const HAS_WIDE_MASKS: u32 = 1 << 30;
    const AVX: u64 = 0x04;
    const AVX_512: u64 = 0xe0;
    // SAFETY: `check_machine` has found that the kernel enables xsave.
    let enabled = unsafe { _xgetbv(0) };
    let has_avx512 = enabled & AVX_512 != 0;
    let may = !cfg!(target_feature = "avx512f")
        && enabled & AVX != 0
        && __cpuid_count(0xd, 1).eax & TELLS_WHAT_IS_IN_USE != 0
        && (!has_avx512 || __cpuid_count(7, 0).ebx & HAS_WIDE_MASKS != 0);
    HAS_AVX512.store(has_avx512, Relaxed);
    MAY_SAVE_LIGHTLY.store(may, Relaxed);
}

/// Nothing has started, so no state limits the calls of `caller`.
pub fn new_run(
    caller: &Thread,
    inheritance: Inheritance,
    front_end: &'static FrontEnd,
    image: Range<u64>,
) -> Result<Run, String> {
    const OSPKE: u32 = 1 << 4;
    let (mut config, descriptors) = (inheritance.config, inheritance.handover.descriptors);
    for filter in &mut config.filters {
        seccomp::relocate(&mut filter.program, exempt_range());
    }
    let count = config.states.len().max(1);
    let tables = Routes::map(count + 1).map_err(failed("map the gate's tables"))?;
    let mut routes = Vec::from_iter(tables);
    let closed = routes.remove(count);
    let mut markers = Vec::new();
    for id in (0..config.states.len()).filter(|_| !config.has_dispatch) {
        let marker = pool::claim_stackless(caller).ok_or("cannot map memory for a state")?;
        marker.set_state(id);
        routes[id].give_to(marker);
        markers.push(Marker(marker));
    }
    let states = config.states.iter().enumerate();
    let syscall_points = states.filter_map(|(id, state)| match state.point {
        Some(Point::Syscall(number)) => Some((number, id)),
        _ => None,
    });
    // Without dispatch the program can close a descriptor unseen.
    let config_variables = match config.has_dispatch && descriptors[CONFIG_FILE].is_some() {
        true => Vec::new(),
        false => handover::config_variables(inheritance.encoded),
    };
    let route = |number| table::route_when_allowed(number as u32, config.has_collector);
    Ok(Run {
        front_end,
        routes,
        closed,
        route_when_allowed: core::array::from_fn(route),
        markers,
        syscall_points: syscall_points.collect(),
        descriptors,
        config_variables,
        library: CString::new(config.library.clone())
            .map_err(|_| "the library's path has a NUL")?,
        image,
        blocking_handler: handler::blocking_handler(),
        open_handler: handler::open_handler(),
        has_protection_keys: __cpuid_count(7, 0).ecx & OSPKE != 0,
        is_later_program: inheritance.handover.started,
        on_wakeup: transition::on_wakeup,
        config,
    })
}

/// Lets the gate pass the calls that need no look from Rust.
pub fn open_routes(thread: &Thread) {
    let config = &run().config;
    // While learning exactly, each number is opened once it has been seen.
    let learns_exactly = config.purpose == Purpose::Learn && !config.learns_tolerantly;
    if !config.has_dispatch || learns_exactly || config.trace {
        return;
    }
    for (id, &routes) in run().routes.iter().enumerate() {
        let is_watched = |number| {
            run().leaves(id, number)
                || resources::watches(id, number)
                || run().audits(number)
                || training::watches_wait(number)
                || own_executable::watches(thread, number)
        };
        for number in (0..LIMIT as u32).filter(|&number| !is_watched(number)) {
            match config
                .states
                .get(id)
                .map(|state| &state.table)
                .filter(|table| !table.always_allows(number))
            {
                None => hook::open_route(routes, number),
                Some(table) if !hook::wants(number) => routes.set(
                    number,
                    shortcuts::route(table, number).unwrap_or(Route::Rust),
                ),
                Some(_) => {}
            }
        }
    }
}

/// Takes the run's descriptors over, and maps the region.
pub fn attach(thread: &Thread) -> Result<(), String> {
    for (index, descriptor) in run().descriptors.iter().enumerate() {
        descriptor.inspect(|it| descriptors::set_number(thread, index, it.number));
    }
    let Some(file) = descriptors::intact(thread)[REGION_FILE] else {
        return match run().config.has_collector && run().config.has_dispatch {
            true => Err(
                "nothing could be reported, as a program has closed a descriptor of ours".into(),
            ),
            false => Ok(()),
        };
    };
    let (size, protection) = (file.size as u64 + PAGE, libc::PROT_READ | libc::PROT_WRITE);
    let map = call!(SYS_mmap, 0, size, protection, libc::MAP_SHARED, file.number);
    // SAFETY: maps at a fresh address, for good.
    let address = unsafe { thread.syscall(map) }.map_err(failed("map the memory for events"))?;
    let region = Region::at(address as _, file.size).ok_or("the memory for events is damaged")?;
    // SAFETY: a region is all atomics, and any bytes are valid.
    REGION.call_once(|| unsafe { &*region });
    Ok(())
}
