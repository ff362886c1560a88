//! Syscall names as other files have them: ours, other architectures', newer ones and typos.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use syscomb_policy::{Entry, syscalls};

use crate::limits;

/// The calls that only other architectures have, from the tables of libseccomp and systemd.
const FOREIGN: &str = "\
    _llseek _newselect arc_gettls arc_settls arc_usr_cmpxchg arm_fadvise64_64 \
    arm_sync_file_range atomic_barrier atomic_cmpxchg_32 bdflush break breakpoint cachectl \
    cacheflush chown32 clock_adjtime64 clock_getres_time64 clock_gettime64 \
    clock_nanosleep_time64 clock_settime64 dipc exec_with_loader execv fadvise64_64 fchown32 \
    fcntl64 fstat64 fstatat64 fstatfs64 ftime ftruncate64 futex_time64 get_tls getdomainname \
    getdtablesize getegid32 geteuid32 getgid32 getgroups32 gethostname getpagesize getresgid32 \
    getresuid32 getuid32 getxgid getxpid getxuid gtty idle io_pgetevents_time64 ipc \
    kern_features lchown32 lock lstat64 memory_ordering mmap2 mpx mq_timedreceive_time64 \
    mq_timedsend_time64 multiplexer nice old_adjtimex oldfstat oldlstat oldolduname oldstat \
    oldumount olduname or1k_atomic pciconfig_iobase pciconfig_read pciconfig_write perfctr \
    ppoll_time64 prof profil pselect6_time64 readdir recv recvmmsg_time64 riscv_flush_icache \
    riscv_hwprobe rt_sigtimedwait_time64 rtas s390_guarded_storage s390_pci_mmio_read \
    s390_pci_mmio_write s390_runtime_instr s390_sthyi sched_get_affinity \
    sched_rr_get_interval_time64 sched_set_affinity semtimedop_time64 send sendfile64 set_tls \
    setfsgid32 setfsuid32 setgid32 setgroups32 sethae setpgrp setregid32 setresgid32 setresuid32 \
    setreuid32 setuid32 sgetmask sigaction signal sigpending sigprocmask sigreturn sigsuspend \
    socketcall spu_create spu_run ssetmask stat64 statfs64 stime stty subpage_prot swapcontext \
    switch_endian sync_file_range2 sys_debug_setcontext syscall sysmips timer_gettime64 \
    timer_settime64 timerfd timerfd_gettime64 timerfd_settime64 truncate64 ugetrlimit ulimit \
    umount usr26 usr32 utimensat_time64 utrap_install vm86 vm86old waitpid";

/// The x86-64 calls, up to Linux 7.1, that are beyond the policy format's table.
const NEWER: &str = "listns rseq_slice_yield";

/// What to do with a name that is no syscall anywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unknown {
    #[default]
    Fail,
    Skip,
}

/// Looks names up, and remembers those that it left out.
#[derive(Default)]
pub(crate) struct Names {
    unknown: Unknown,
    mentions: usize,
    foreign: BTreeSet<String>,
    newer: BTreeSet<String>,
    skipped: BTreeSet<String>,
}

impl Names {
    pub fn new(unknown: Unknown) -> Self {
        Self {
            unknown,
            ..Self::default()
        }
    }

    pub fn resolve(&mut self, name: &str) -> Result<Option<u32>> {
        self.count(name)?;
        let is_among = |names: &str| names.split(' ').any(|known| known == name);
        let found = syscalls::number(name);
        // Elsewhere `READ` is no syscall, so allowing `read` for it would widen the source.
        if found.and_then(syscalls::name) == Some(name) {
            return Ok(found);
        }
        if is_among(FOREIGN) {
            self.foreign.insert(name.to_owned());
        } else if is_among(NEWER) {
            self.newer.insert(name.to_owned());
        } else if self.unknown == Unknown::Skip {
            self.skip(name)?;
        } else {
            let problem = match syscalls::parse(name) {
                Ok(_) => format!("unknown syscall {name:?}; names are in lower case"),
                Err(unknown) => unknown.to_string(),
            };
            bail!("{problem} (--skip-unknown leaves such names out)");
        }
        Ok(None)
    }

    /// Counts a mention of a call or a group.
    pub fn count(&mut self, name: &str) -> Result<()> {
        self.mentions += 1;
        ensure!(
            self.mentions <= limits::NAMES,
            "more names of calls than the limit of {}",
            limits::NAMES
        );
        ensure!(
            name.len() <= limits::NAME_BYTES,
            "a name is longer than the limit of {} bytes",
            limits::NAME_BYTES
        );
        Ok(())
    }

    pub fn skip(&mut self, name: &str) -> Result<()> {
        self.skipped.insert(name.to_owned());
        ensure!(
            self.skipped.len() <= limits::UNKNOWN_NAMES,
            "more unknown names than the limit of {}",
            limits::UNKNOWN_NAMES
        );
        Ok(())
    }

    /// Whether a call beyond the table was named.
    pub fn has_newer(&self) -> bool {
        !self.newer.is_empty()
    }

    pub fn notes(self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.foreign.is_empty() {
            let count = self.foreign.len();
            notes.push(format!(
                "left out the names that only other architectures have ({count})"
            ));
        }
        let others = [
            ("calls newer than syscomb, which get ENOSYS", self.newer),
            ("unknown names", self.skipped),
        ];
        for (kind, names) in others.into_iter().filter(|(_, names)| !names.is_empty()) {
            notes.push(format!(
                "left out {kind}: {}",
                Vec::from_iter(names).join(", ")
            ));
        }
        notes
    }
}

pub(crate) fn name(number: u32) -> &'static str {
    Entry::Call(number).name()
}

pub(crate) fn sorted(numbers: impl IntoIterator<Item = u32>) -> Vec<&'static str> {
    let names: BTreeSet<_> = numbers.into_iter().map(name).collect();
    names.into_iter().collect()
}

/// For a message.
pub(crate) fn listed(numbers: impl IntoIterator<Item = u32>) -> String {
    sorted(numbers).join(", ")
}
