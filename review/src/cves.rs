//! The 45 kernel CVEs of Table 5 in "SysComb: Fine-Grained Transparent System Call Filtering for
//! Attack Surface Reduction", with the calls that the paper gives for each.

use syscalls::Sysno::{self, *};

/// CVEs that are reached through the same calls. They are blocked when all those calls are.
pub(crate) struct Row {
    pub ids: &'static [&'static str],
    pub calls: &'static [Sysno],
}

const fn row(ids: &'static [&'static str], calls: &'static [Sysno]) -> Row {
    Row { ids, calls }
}

#[rustfmt::skip]
pub(crate) const ROWS: &[Row] = &[
    row(&["2008-3527", "2010-3858", "2010-4346", "2012-4530", "2013-0914", "2014-9585",
          "2015-1593", "2015-3339", "2016-3672", "2018-14634"], &[execve, execveat]),
    row(&["2010-4243"], &[uselib, execve, execveat]),
    row(&["2011-1082"], &[epoll_ctl, epoll_pwait, epoll_wait]),
    row(&["2012-3375"], &[epoll_ctl]),
    row(&["2013-1959"], &[write]),
    row(&["2013-1979"], &[recvfrom, recvmsg]),
    // The paper prints the year as 3014.
    row(&["2014-4699"], &[fork, clone, ptrace]),
    row(&["2014-5207"], &[mount]),
    row(&["2014-7970"], &[pivot_root]),
    row(&["2014-9529", "2016-0728"], &[keyctl]),
    row(&["2015-8543"], &[socket]),
    row(&["2016-2383"], &[bpf]),
    row(&["2016-3134", "2016-4997", "2016-4998", "2021-32606"], &[setsockopt]),
    row(&["2017-6001"], &[perf_event_open]),
    row(&["2017-14954"], &[waitid]),
    row(&["2017-17712"], &[sendto, sendmsg]),
    row(&["2017-18509"], &[setsockopt, getsockopt]),
    row(&["2018-11508"], &[adjtimex]),
    row(&["2018-12233"], &[setxattr]),
    row(&["2018-18281"], &[execve, execveat, mremap]),
    row(&["2018-1000199", "2019-13272"], &[ptrace]),
    row(&["2019-10125"], &[io_submit]),
    row(&["2019-11815"], &[clone, unshare]),
    row(&["2021-3609"], &[sendmsg]),
    row(&["2021-44879"], &[openat2]),
    row(&["2022-1198"], &[sendmsg, bind]),
    row(&["2022-1204"], &[connect, bind]),
    row(&["2022-47929"], &[sendto]),
    row(&["2022-47943"], &[preadv2]),
    row(&["2023-23454"], &[connect, sendto]),
    row(&["2023-25012"], &[bind]),
];

impl Row {
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.ids.iter().map(|id| format!("CVE-{id}"))
    }

    pub fn is_blocked(&self, allows: impl Fn(u32) -> bool) -> bool {
        !self.calls.iter().any(|&call| allows(call as u32))
    }
}
