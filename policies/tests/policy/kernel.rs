//! `evaluate` and the compiled programs, against the kernel that runs the tests.
//!
//! A forked child stacks the filters on a shield that fails every call with an errno of its
//! own. So no call under test ever runs, and that errno means that the filters allowed it.

use std::io::{self, Read};
use std::os::fd::AsRawFd;

use libc::c_long;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use syscomb_policy::Action;
use syscomb_policy::seccomp::{
    self, Data, Instruction, QUERY, RET_ALLOW, RET_ERRNO, RET_KILL_PROCESS, evaluate,
};

use crate::generate::{self, seeded};
use crate::support::{RUNTIME, VERSION_1, call, call_numbers, evaluate_stack, number, read};

const SHIELD_ERRNO: u32 = 4000;
/// As the last argument, lets the child's own calls through the shield.
const OWN_CALL: u32 = 0x0bad_cafe;

#[derive(Debug, PartialEq)]
enum Fate {
    Failed(u32),
    Killed,
    NotLoaded,
}

fn step(code: u16, k: u32) -> Instruction {
    Instruction {
        code,
        jt: 0,
        jf: 0,
        k,
    }
}

/// Puts a way for the child's own calls in front of `program`, and resets the accumulator.
fn passable(program: &[Instruction]) -> Vec<Instruction> {
    let unless_own = Instruction {
        jf: 1,
        ..step(0x15, OWN_CALL)
    };
    let front = [
        step(0x20, 56),
        unless_own,
        step(0x06, RET_ALLOW),
        step(0x00, 0),
    ];
    [&front, program].concat()
}

fn expected(stack: &[Vec<Instruction>], calls: &[Data]) -> Vec<Fate> {
    let mut fates = Vec::new();
    for data in calls {
        fates.push(match evaluate_stack(stack, data) {
            RET_ALLOW => Fate::Failed(SHIELD_ERRNO),
            answer if answer & !0xffff == RET_ERRNO => Fate::Failed(answer & 0xffff),
            _ => break,
        });
    }
    if fates.len() < calls.len() {
        fates.push(Fate::Killed);
    }
    fates
}

/// The fate of each call, up to the first that kills.
fn observed(stack: &[Vec<Instruction>], calls: &[Data]) -> Vec<Fate> {
    let mut filters = vec![passable(&[step(0x06, RET_ERRNO | SHIELD_ERRNO)])];
    filters.extend(stack.iter().map(|program| passable(program)));
    let (mut reader, writer) = io::pipe().unwrap();
    // SAFETY: the child makes raw syscalls only, and never returns.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "fork: {}", io::Error::last_os_error());
    if child == 0 {
        run_child(&filters, calls, writer.as_raw_fd());
    }
    drop(writer);
    let mut errnos = Vec::new();
    reader.read_to_end(&mut errnos).unwrap();
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);

    let failed = |bytes: &[u8; 4]| Fate::Failed(u32::from_ne_bytes(*bytes));
    let mut fates: Vec<_> = errnos.as_chunks().0.iter().map(failed).collect();
    if libc::WIFSIGNALED(status) {
        assert_eq!(libc::WTERMSIG(status), libc::SIGSYS);
        fates.push(Fate::Killed);
    } else if libc::WEXITSTATUS(status) != 0 {
        fates.push(Fate::NotLoaded);
    }
    fates
}

fn run_child(filters: &[Vec<Instruction>], calls: &[Data], pipe: i32) -> ! {
    let own_call = |number: c_long, [a, b, c]: [u64; 3]| {
        // SAFETY: each use below passes what its call takes, with pointers to live values.
        unsafe { libc::syscall(number, a, b, c, 0_u64, 0_u64, u64::from(OWN_CALL)) }
    };
    let exit = |status| loop {
        own_call(libc::SYS_exit_group, [status, 0, 0]);
    };
    own_call(libc::SYS_prctl, [libc::PR_SET_DUMPABLE as u64, 0, 0]);
    own_call(libc::SYS_prctl, [libc::PR_SET_NO_NEW_PRIVS as u64, 1, 0]);
    for filter in filters {
        let header = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_ptr().cast_mut().cast(),
        };
        if own_call(libc::SYS_seccomp, [1, 0, &raw const header as u64]) != 0 {
            exit(1);
        }
    }
    for data in calls {
        let [a, b, c, d, e, f] = data.args;
        // SAFETY: the shield keeps the call from running.
        let result = unsafe { libc::syscall(data.number.into(), a, b, c, d, e, f) };
        let errno = io::Error::last_os_error().raw_os_error();
        let errno = errno.filter(|_| result == -1).unwrap_or(0);
        own_call(libc::SYS_write, [pipe as u64, &raw const errno as u64, 4]);
    }
    exit(0)
}

/// All but the two that newer kernels keep from seccomp.
fn filtered_numbers() -> impl Iterator<Item = u32> {
    call_numbers().filter(|call| ![number("uretprobe"), number("uprobe")].contains(call))
}

/// Any instruction that may stand in the middle of a program. Only memory words 0 and 1 occur.
fn instruction() -> impl Strategy<Value = Instruction> {
    let binary = select(vec![0x04, 0x14, 0x24, 0x34, 0x44, 0x54, 0x64, 0x74, 0xa4]);
    let branch = select(vec![0x15, 0x25, 0x35, 0x45, 0x1d, 0x2d, 0x3d, 0x4d]);
    prop_oneof![
        (4..16_u32).prop_map(|word| step(0x20, word * 4)),
        (
            select(vec![0x00, 0x01, 0x80, 0x81, 0x07, 0x87, 0x84]),
            any::<u32>()
        )
            .prop_map(|(code, k)| step(code, k)),
        (select(vec![0x02, 0x03, 0x60, 0x61, 0x05]), 0..2_u32).prop_map(|(code, k)| step(code, k)),
        (binary, select(vec![0, 8]), 1..32_u32).prop_map(|(code, x, k)| step(code | x, k)),
        (branch, 0..2_u8, 0..2_u8, 0..3_u32).prop_map(|(code, jt, jf, k)| Instruction {
            code,
            jt,
            jf,
            k
        }),
    ]
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn compiled_stacks_answer_as_evaluated(
        policy in generate::policy(), arguments in generate::arguments(),
    ) {
        let compiled = policy.compile();
        let path = std::iter::successors(Some(0), |&id| compiled.states[id].next.last().copied());
        let program = |id| seccomp::program(&compiled, id, Action::Errno, RUNTIME).unwrap();
        let stack: Vec<_> = path.take(3).map(program).collect();
        let with = |&args| filtered_numbers().map(move |number| call(number, args));
        let calls: Vec<_> = arguments[..2].iter().chain([&[0, 0, 0, QUERY, 0, 0]]).flat_map(with).collect();
        prop_assert_eq!(observed(&stack, &calls), expected(&stack, &calls));
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_program_answers_as_evaluated(
        body in vec(instruction(), 1..14), arguments in generate::arguments(),
    ) {
        let start = [step(0x02, 0), step(0x03, 1), step(0x01, 33), step(0x20, 16)];
        // Folds the accumulator into an errno, and returns it.
        let end = [step(0x24, 0x9e37_79b1), step(0x74, 21), step(0x44, RET_ERRNO), step(0x16, 0)];
        let stack = [[&start, &body[..], &end].concat()];
        let calls: Vec<_> = arguments.iter().map(|&args| call(number("getpid"), args)).collect();
        prop_assert_eq!(observed(&stack, &calls), expected(&stack, &calls));
    }
}

#[test]
fn under_kill_quiet_refusals_outlive_earlier_filters() {
    let compiled = read(VERSION_1).compile();
    let stack = [0, 1].map(|id| seccomp::program(&compiled, id, Action::Kill, RUNTIME).unwrap());
    for fatal in [
        number("bind"),
        number("ptrace"),
        0x4000_0000 | number("read"),
    ] {
        let numbers = [
            number("read"),
            number("io_uring_setup"),
            number("clone3"),
            u32::MAX,
            fatal,
        ];
        let [allowed, enosys] =
            [SHIELD_ERRNO, libc::ENOSYS as u32].map(|errno| move || Fate::Failed(errno));
        let fates = [allowed(), enosys(), enosys(), enosys(), Fate::Killed];
        assert_eq!(
            observed(&stack, &numbers.map(|number| call(number, [0; 6]))),
            fates
        );
    }
}

#[test]
fn what_the_kernel_will_not_load_evaluates_to_kill() {
    let faults = [
        ("a load beyond the data", step(0x20, 64)),
        ("an unaligned load", step(0x20, 18)),
        ("a 16-bit load", step(0x28, 0)),
        ("a read of unset memory", step(0x60, 3)),
        ("a store beyond memory", step(0x02, 16)),
        ("a division by zero", step(0x34, 0)),
        ("a remainder", step(0x94, 3)),
        ("a shift by 32", step(0x64, 32)),
        ("a jump past the end", step(0x05, u32::MAX)),
    ];
    for (fault, instruction) in faults {
        let program = vec![instruction, step(0x06, RET_ALLOW)];
        assert_eq!(
            evaluate(&program, &call(0, [0; 6])),
            RET_KILL_PROCESS,
            "{fault}"
        );
        assert_eq!(observed(&[program], &[]), [Fate::NotLoaded], "{fault}");
    }
}
