//! Calls with conditions that the gate can decide itself, since servers make them for each request.

use core::sync::atomic::Ordering::Relaxed;

use syscomb_config::classes::{INT, MSG_FASTOPEN};
use syscomb_config::{Condition, Table};
use syscomb_trampoline::{ALLOWED_OPTIONS, Route};

use crate::state::run::run;
use crate::sys::{Syscall, number};

/// Whether `table` allows these `args`, by testing no more than these `bits` of them.
fn allows_by(table: &Table, number: u32, args: &[u64; 6], bits: [u64; 6]) -> bool {
    let holds =
        |it: &Condition| it.holds(args) && it.compared_bits() & !bits[usize::from(it.index)] == 0;
    table.always_allows(number) || table.alternatives(number).any(|all| all.iter().all(holds))
}

/// A route on which the gate passes only what `table` allows.
pub fn route(table: &Table, number: u32) -> Option<Route> {
    let if_plain = |bits, route| allows_by(table, number, &[0; 6], bits).then_some(route);
    match number.into() {
        libc::SYS_setsockopt => Some(Route::UnlessNewOption),
        libc::SYS_sendto => if_plain([0, 0, 0, MSG_FASTOPEN, u64::MAX, 0], Route::PlainSendto),
        libc::SYS_sendmsg => if_plain([0, 0, MSG_FASTOPEN, 0, 0, 0], Route::PlainSendmsg),
        _ => None,
    }
}

/// After Rust has allowed a call.
pub fn remember(call: &Syscall) {
    let [_, level, option, ..] = call.args.map(|argument| argument as u32 as usize);
    let is_allowed = |table| allows_by(table, call.number, &call.args, [0, INT, INT, 0, 0, 0]);
    if call.number == number!(SYS_setsockopt)
        && let Some(known) = ALLOWED_OPTIONS
            .get(level)
            .and_then(|options| options.get(option))
        && run()
            .config
            .states
            .iter()
            .all(|state| is_allowed(&state.table))
    {
        known.store(true, Relaxed);
    }
}
