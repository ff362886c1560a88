//! From a request and its decision to the config that the core reads.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use syscomb_collector::Capture;
use syscomb_config::landlock::WITH_TRUNCATION;
use syscomb_config::resources::Allowed;
use syscomb_config::seccomp::EXEMPT_RANGE;
use syscomb_config::{self as config, CodePoint, Config, Filter, Resolved, State};
use syscomb_policy::seccomp::{self, Runtime, TooLong};
use syscomb_policy::{
    Access, CompiledState, Point, Policy, Resources, Scope, Version, beyond_landlock,
};

use crate::landlock::Paths;
use crate::{Decision, Purpose, Request};

pub(crate) fn code_points(
    policy: &Policy,
    resolved: Vec<Option<Resolved>>,
) -> Vec<Option<CodePoint>> {
    let states = policy.states().iter().zip(resolved);
    Vec::from_iter(states.map(|(state, resolved)| {
        let symbol = match state.probe.as_ref()? {
            Point::Symbol { symbol, offset, .. } => Some((symbol.clone(), *offset)),
            Point::Address { .. } => None,
            Point::Syscall(_) | Point::Read(_) | Point::Exec(_) => return None,
        };
        Some(CodePoint { symbol, resolved })
    }))
}

pub(crate) fn config(
    request: &Request,
    decision: &Decision,
    points: &[Option<CodePoint>],
    library: &Path,
) -> Result<Config, TooLong> {
    let bytes = |path: &Path| path.as_os_str().as_bytes().to_vec();
    let (trace, stats) = (request.trace.is_some(), request.stats.is_some());
    let audit = decision.capture == Some(Capture::Interposer);
    let header = request.policy().map(Policy::header).unwrap_or_default();
    let mut config = Config {
        library: bytes(library),
        glibc: None,
        purpose: request.purpose,
        states: Vec::new(),
        filters: Vec::new(),
        paths: Vec::new(),
        landlock: decision.landlock,
        refuses_multipath: false,
        is_process_scope: header.scope == Scope::Process,
        learns_tolerantly: request.purpose == Purpose::Learn && header.version == Version::Two,
        has_dispatch: decision.layers.arms_dispatch(),
        has_seccomp: decision.layers.installs_filters(),
        has_guard: decision.layers.has_guard_beside_library(),
        has_collector: request.policy.is_some() || trace || stats || audit,
        no_new_privs: decision.no_new_privs,
        trace,
        audit,
        stats,
        hook: request.hook.as_deref().map(bytes),
        page_zero: request.page_zero,
        rewrite: request.rewrite,
        policy_variable: None,
    };
    if let Some(policy) = request.policy() {
        add_states(&mut config, policy, points)?;
    }
    Ok(config)
}

fn add_states(
    config: &mut Config,
    policy: &Policy,
    points: &[Option<CodePoint>],
) -> Result<(), TooLong> {
    let compiled = policy.compile();
    // The next program's dynamic loader must be able to read the library.
    let paths = Paths::of(
        policy,
        Vec::from_iter(
            [Some(config.library.clone()), config.hook.clone()]
                .into_iter()
                .flatten(),
        ),
    );

    let gaps = |state: &CompiledState, abi| {
        beyond_landlock(&state.reachable, &state.reachable_resources, abi).len()
    };
    // One answer for all states, so that equal lists stay equal.
    let is_truncation_filtered = config.has_seccomp
        && compiled
            .states
            .iter()
            .all(|it| gaps(it, WITH_TRUNCATION - 1) == gaps(it, WITH_TRUNCATION));
    let allowed = |resources: &Resources| Allowed {
        is_truncation_filtered,
        ..paths.allowed(resources, &[Access::Read])
    };
    config.refuses_multipath = config.learns_tolerantly
        || compiled
            .states
            .iter()
            .any(|it| it.resources.limits(&Access::OF_PORTS));
    let runtime = Runtime {
        dispatch: config.has_dispatch.then_some(EXEMPT_RANGE),
    };
    let first_with = |filter| compiled.states.iter().position(|it| it.filter == filter);
    for id in (0..).map_while(first_with) {
        let state = &compiled.states[id];
        config.filters.push(Filter {
            reachable: state.reachable.clone(),
            creates_tasks: state.creates_tasks,
            narrows: state.narrows,

            allowed: allowed(&state.reachable_resources),
            program: match config.purpose.enforcing().filter(|_| config.has_seccomp) {
                Some(action) => seccomp::program(&compiled, id, action, runtime)?,
                None => Vec::new(),
            },
        });
    }
    let is_at_read = |id: usize| matches!(policy.states()[id].probe, Some(Point::Read(_)));
    for (id, state) in compiled.states.into_iter().enumerate() {
        config.states.push(State {
            label: policy.label(id),
            point: match &policy.states()[id].probe {
                Some(Point::Syscall(number)) => Some(config::Point::Syscall(*number)),
                Some(Point::Read(point)) => Some(config::Point::Read(point.clone())),
                Some(Point::Exec(name)) => Some(config::Point::Exec(name.clone())),
                _ => points[id].clone().map(config::Point::Code),
            },
            allowed: allowed(&state.resources),
            is_held_by_landlock: state.resources == state.reachable_resources
                && config.landlock.is_some_and(|abi| {
                    beyond_landlock(&state.reachable, &state.resources, abi).is_empty()
                }),
            next: state.next,
            table: state.table,
            filter: state.filter,
            precedes_read: (policy.reachable_from(id).into_iter())
                .any(|later| later != id && is_at_read(later)),
            is_wide: policy.is_wide(id),
        });
    }
    config.paths = paths.all;
    Ok(())
}
