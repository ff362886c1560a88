//! What each filter answers.

use ::syscalls::{Errno, Sysno};
use syscomb_config::seccomp::bpf::*;
use syscomb_config::seccomp::{QUERY, query_answer};
use thiserror::Error;

use super::assembler::{Assembler, Target};
use super::runtime::{Runtime, runtime_list};
use super::search::search;
use crate::syscalls::{self, LIMIT, X32};
use crate::{Action, Compiled, Condition, Entries, Entry, Table, Verdict};

const _: () = assert!(query_answer(crate::MAX_STATES) <= crate::MAX_ERRNO);

const ALLOW: Target = Target::Return(RET_ALLOW);

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error(
    "the seccomp filter needs {instructions} instructions and the kernel takes \
     {MAX_INSTRUCTIONS}; use fewer argument conditions"
)]
pub struct TooLong {
    pub instructions: usize,
}

/// The filter of `state`: its reachable set and its runtime list. Under [`Action::Log`] it
/// refuses nothing but the query.
pub fn program(
    compiled: &Compiled,
    state: usize,
    action: Action,
    runtime: Runtime,
) -> Result<Vec<Instruction>, TooLong> {
    let runtime_entries = runtime_list(compiled, state)
        .into_iter()
        .filter_map(|call| call.exact_entry(runtime));
    let state = &compiled.states[state];
    let mut table = Table::of(&runtime_entries.collect::<Vec<_>>());
    table.absorb(&state.reachable);
    assemble(&table, action, Some(query_answer(state.filter)))
}

/// Refuses only what no probe on a syscall's function can see: other ABIs, and numbers that
/// the table lacks. The calls that are `missing` get their ENOSYS here too.
pub fn native_calls_program(action: Action, missing: &[u32]) -> Result<Vec<Instruction>, TooLong> {
    let entry = |(number, _)| match missing.contains(&number) {
        true => enosys(number),
        false => Entry::Call(number),
    };
    assemble(
        &Table::of(&Vec::from_iter(syscalls::all().map(entry))),
        action,
        None,
    )
}

/// Gives the calls that are `missing` ENOSYS, and refuses nothing else.
pub fn fallbacks_program(missing: &[u32]) -> Vec<Instruction> {
    let mut assembler = Assembler::default();
    let refusal = answer(Verdict::Missing, Action::Errno);
    let native = (missing.iter()).fold(ALLOW, |otherwise, &number| {
        assembler.branch(IF_EQUAL, number, refusal, otherwise)
    });
    let native = assembler.load(NUMBER_OFFSET, native);
    let any = assembler.branch(IF_EQUAL, ARCH_X86_64, native, ALLOW);
    assembler.load(ARCH_OFFSET, any);
    assembler.finish()
}

fn enosys(number: u32) -> Entry {
    Entry::Errno {
        number,
        errno: libc::ENOSYS as u16,
    }
}

fn assemble(
    table: &Table,
    action: Action,
    query_answer: Option<u16>,
) -> Result<Vec<Instruction>, TooLong> {
    let mut assembler = Assembler::default();
    let mut steps = Vec::with_capacity(LIMIT + 3);
    for number in (0..=LIMIT as u32).chain([X32.start, X32.end]) {
        let mut target = verdict_code(&mut assembler, table, number, action);
        if let Some(errno) = query_answer.filter(|_| number == Sysno::seccomp as u32) {
            let answer = Target::Return(RET_ERRNO | u32::from(errno));
            target = assembler.test_all(&[Condition::equals(3, QUERY)], answer, target);
        }
        steps.push((number, target));
    }
    let native = search(&mut assembler, &steps);
    let native = assembler.load(NUMBER_OFFSET, native);
    let foreign = answer(Verdict::Deny, action);
    let any = assembler.branch(IF_EQUAL, ARCH_X86_64, native, foreign);
    assembler.load(ARCH_OFFSET, any);

    let program = assembler.finish();
    match program.len() {
        ..=MAX_INSTRUCTIONS => Ok(program),
        instructions => Err(TooLong { instructions }),
    }
}

/// [`Table::verdict`] for one number, as code.
fn verdict_code(assembler: &mut Assembler, table: &Table, number: u32, action: Action) -> Target {
    if table.always_allows(number) || action == Action::Log {
        return ALLOW;
    }
    let refusal = answer(table.refusal(number), action);
    table.alternatives(number).fold(refusal, |otherwise, all| {
        assembler.test_all(all, ALLOW, otherwise)
    })
}

fn answer(verdict: Verdict, action: Action) -> Target {
    let fail = |errno: Errno| RET_ERRNO | errno.into_raw() as u32;
    Target::Return(match (verdict, action) {
        (Verdict::Allow, _) | (_, Action::Log) => RET_ALLOW,
        (Verdict::Errno(errno), _) => RET_ERRNO | u32::from(errno),
        (Verdict::Missing, _) => fail(Errno::ENOSYS),
        (Verdict::Deny, Action::Errno) => fail(Errno::EPERM),
        (Verdict::Deny, Action::Kill) => RET_KILL_PROCESS,
    })
}
