//! What the guard lets each state do: the policy's lists, and what the other layers need.

use syscomb_policy::seccomp::{RuntimeCall, runtime_list};
use syscomb_policy::{Compiled, Entries, Entry, Point, Table};

use crate::GuardConfig;

/// `uretprobe` and `uprobe`, which the kernel's own trampolines make and seccomp never sees.
pub const KERNELS_OWN: [u32; 2] = [335, 336];

/// Each state's list. Beside the library those come twice: with the runtime list, and then
/// for programs that it cannot follow into.
pub fn of_states(config: &GuardConfig, compiled: &Compiled) -> Vec<Table> {
    let states = compiled.states.iter().enumerate();
    let mut tables =
        Vec::from_iter(states.map(|(id, state)| widen(&state.table, config, compiled, id)));
    if config.plan.layers.has_library() {
        // Such a program may pass a point without a path unseen, and is then in a later state.
        let mut points = config.policy.states().iter().flat_map(|state| &state.probe);
        let may_move_unseen = points.any(|point| matches!(point, Point::Symbol { path: None, .. }));
        tables.extend(compiled.states.iter().map(|state| {
            let table = if may_move_unseen {
                &state.reachable
            } else {
                &state.table
            };
            table.with(&KERNELS_OWN.map(Entry::Call))
        }));
    }
    tables
}

/// All that gets past the library's first seccomp filter.
pub fn of_first_filter(config: &GuardConfig, compiled: &Compiled) -> Table {
    widen(&compiled.states[0].reachable, config, compiled, 0)
}

fn widen(table: &Table, config: &GuardConfig, compiled: &Compiled, state: usize) -> Table {
    let is_needed = |call: &RuntimeCall| match call {
        RuntimeCall::LeaveHandler => false,
        RuntimeCall::ArmDispatch | RuntimeCall::Wake => config.plan.layers.arms_dispatch(),
        RuntimeCall::AddFilter(_) => config.plan.layers.installs_filters(),
        RuntimeCall::Ask(_) | RuntimeCall::Restrict(_) => config.plan.layers.has_library(),
    };
    let runtime = runtime_list(compiled, state).into_iter().filter(is_needed);
    let entries = runtime
        .map(RuntimeCall::entry)
        .chain(KERNELS_OWN.map(Entry::Call));
    table.with(&Vec::from_iter(entries))
}
