//! What Landlock holds of a policy, and the syscall rules that close the ways around it.

use ::syscalls::Sysno::{self, *};
use syscomb_config::classes::{INT, MSG_FASTOPEN, O_ACCMODE, O_TRUNC};
use syscomb_config::landlock::{WITH_PORTS, WITH_TRUNCATION};
use syscomb_config::resources::Access;

use crate::satisfy::may_hold;
use crate::{Condition, Entries, Entry, Op, Resources, Table};

const AF_SMC: u64 = 43;
const IPPROTO_SMC: u64 = 256;

/// `table` without the ways to a TCP port that Landlock does not see: Fast Open, and the sockets
/// that open connections of their own, which are MPTCP and SMC.
pub(crate) fn close_ways_to_ports(table: &Table) -> Table {
    let closed = [
        (sendto, Condition::masked(3, MSG_FASTOPEN, 0)),
        (sendmmsg, Condition::masked(3, MSG_FASTOPEN, 0)),
        (sendmsg, Condition::masked(2, MSG_FASTOPEN, 0)),
        (socket, opposite(Condition::masked(0, INT, AF_SMC))),
        (socket, opposite(Condition::masked(2, INT, IPPROTO_SMC))),
        (
            socket,
            opposite(Condition::masked(2, INT, libc::IPPROTO_MPTCP as u64)),
        ),
    ];
    let narrow = |entry: Entry| {
        let (number, mut conditions) = match entry {
            Entry::Call(number) => (number, Vec::new()),
            Entry::Conditional { number, conditions } => (number, conditions),
            _ => return entry,
        };
        for (_, needed) in closed.iter().filter(|(call, _)| *call as u32 == number) {
            let may_fail = may_hold(conditions.iter().chain([&opposite(*needed)]));
            conditions.extend(may_fail.then_some(*needed));
        }
        if conditions.is_empty() {
            Entry::Call(number)
        } else {
            Entry::Conditional { number, conditions }
        }
    };
    Table::of(&Vec::from_iter(table.entries().map(narrow)))
}

fn opposite(condition: Condition) -> Condition {
    Condition {
        op: if condition.op == Op::Eq {
            Op::Ne
        } else {
            Op::Eq
        },
        ..condition
    }
}

/// What a state limits that Landlock does not hold at this `abi`, in words. Zero is no Landlock.
/// A limit that the state has no call for needs no holding.
pub fn beyond_landlock(table: &Table, resources: &Resources, abi: u32) -> Vec<&'static str> {
    let allows = |call: Sysno| table.may_allow(call as u32);
    let truncates_by = |call: Sysno, index| {
        let wanted = [Condition::masked(index, O_ACCMODE | O_TRUNC, O_TRUNC)];
        table.always_allows(call as u32)
            || table
                .alternatives(call as u32)
                .any(|all| may_hold(all.iter().chain(&wanted)))
    };
    let truncates =
        allows(truncate) || allows(openat2) || truncates_by(open, 1) || truncates_by(openat, 2);
    let uses_ports = resources.limits(&[Access::Connect]) && allows(connect)
        || resources.limits(&[Access::Bind]) && allows(bind);
    let gaps = [
        (abi == 0 && resources.limits(&Access::OF_FILES), "files"),
        (
            (1..WITH_TRUNCATION).contains(&abi) && resources.limits(&[Access::Write]) && truncates,
            "the truncation of files",
        ),
        (abi < WITH_PORTS && uses_ports, "ports"),
    ];
    Vec::from_iter(
        gaps.into_iter()
            .filter_map(|(is_gap, words)| is_gap.then_some(words)),
    )
}
