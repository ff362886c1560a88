//! `seccomp` and `prctl(PR_SET_SECCOMP)`.

use alloc::vec::Vec;

use syscomb_config::seccomp::bpf::{ARCH_X86_64, Instruction};
use syscomb_trampoline::Context;

use super::filter_stack::{add_program, adding, has_succeeded};
use super::filter_sync;
use crate::events::report;
use crate::patching;
use crate::signals::perform;
use crate::state::dispatch::dispatch_on;
use crate::state::own_filters::{INCOMING, OURS, OwnFilters, Rules, action_of, allows};
use crate::state::run::run;
use crate::state::{Thread, pool};
use crate::sys::{Errno, Syscall, SyscallResult, call, memory};

pub fn seccomp(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let [operation, flags, program, ..] = call.args;
    match operation as u32 {
        libc::SECCOMP_SET_MODE_STRICT if flags == 0 => strict(thread, call),
        libc::SECCOMP_SET_MODE_FILTER if program != 0 => filter(thread, call, flags),
        _ => perform(thread, call),
    }
}

pub fn strict(thread: &Thread, call: Syscall) -> SyscallResult {
    patching::sweep(thread);
    report::lose_clock(thread);
    adding(thread, Rules::Strict, || perform(thread, call))
}

/// The third argument of `call` is the filter's `sock_fprog`.
pub fn filter(thread: &Thread, call: Syscall, flags: u64) -> SyscallResult {
    // The last chance, if the filter takes mprotect away.
    patching::sweep(thread);
    let program = {
        let _heap = patching::lock(thread);
        read_program(call.args[2]).map(|program| sparing_runtime(thread, program))?
    };
    let install = || {
        add_program(
            thread,
            program,
            |address| perform(thread, call.with(2, address)),
            flags,
        )
    };
    if flags & libc::SECCOMP_FILTER_FLAG_TSYNC == 0 {
        return install();
    }
    if filter_sync::is_needed(thread) {
        return filter_sync::install_in_turn(thread, program, flags);
    }
    // From this moment no other thread may start a call of ours that the filter refuses.
    {
        let _heap = patching::lock(thread);
        INCOMING.inherit(&thread.own_filters.with(Rules::Program(program)));
    }
    pool::await_others_syscalls(thread);
    let answer = install();
    if answer.is_ok_and(|result| has_succeeded(result, flags)) {
        pool::siblings(thread).for_each(|sibling| sibling.own_filters.inherit(&thread.own_filters));
    }
    INCOMING.inherit(&OwnFilters::default());
    answer
}

fn read_program(address: u64) -> Result<Vec<Instruction>, Errno> {
    let [length, start] = memory::read::<[u64; 2]>(address)?;
    let length = length as u16;
    if length == 0 || i32::from(length) > libc::BPF_MAXINSNS || start == 0 {
        return Err(Errno(libc::EINVAL));
    }
    let instruction = |index: u16| {
        let word = memory::read::<u64>(start.wrapping_add(8 * u64::from(index)))?;
        let (jt, jf) = ((word >> 16) as u8, (word >> 24) as u8);
        Ok(Instruction {
            code: word as u16,
            jt,
            jf,
            k: (word >> 32) as u32,
        })
    };
    (0..length).map(instruction).collect()
}

/// No new task can be interposed without the prctl that turns dispatch on. Nor can a process narrow
/// unless each thread can add a filter, and be woken for that. These only take rights away, so a
/// filter that refuses one gets an exception for it.
fn sparing_runtime(thread: &Thread, program: Vec<Instruction>) -> &'static [Instruction] {
    let add_filter = call!(SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, 0, 0, OURS);
    let wake = call!(SYS_rt_tgsigqueueinfo, thread.task().pid, 0, libc::SIGSYS);
    let mut spared = Vec::new();
    if !allows(action_of(&program, &dispatch_on(thread))) {
        spared.extend(exception(&dispatch_on(thread), [0, 1]));
    }
    if run().may_be_woken(thread.state()) {
        spared.extend(exception(&add_filter, [0, 4]).chain(exception(&wake, [0, 2])));
    }
    spared.extend(&program);
    if spared.len() <= libc::BPF_MAXINSNS as usize {
        spared.leak()
    } else {
        program.leak()
    }
}

/// Allows `call` if the lower halves of these two arguments are as it has them.
fn exception(call: &Syscall, arguments: [u32; 2]) -> impl Iterator<Item = Instruction> + use<> {
    const LOAD_FIELD: u16 = (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16;
    const LOAD_CONSTANT: u16 = (libc::BPF_LD | libc::BPF_IMM) as u16;
    const IF_EQUAL: u16 = (libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K) as u16;
    const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;
    // By their offsets in `seccomp_data`.
    let [first, second] = arguments.map(|index| (16 + 8 * index, call.args[index as usize] as u32));
    let fields = [(4, ARCH_X86_64), (0, call.number), first, second];
    let step = |code, jf, k| Instruction { code, jt: 0, jf, k };
    let tests =
        (0..fields.len() as u8)
            .rev()
            .zip(fields)
            .flat_map(move |(later, (offset, value))| {
                [
                    step(LOAD_FIELD, 0, offset),
                    step(IF_EQUAL, 2 * later + 1, value),
                ]
            });
    tests.chain([
        step(RETURN, 0, libc::SECCOMP_RET_ALLOW),
        step(LOAD_CONSTANT, 0, 0),
    ])
}
