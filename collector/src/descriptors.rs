//! What each descriptor stands for, worked out from the calls alone: by the time
//! a call is read, `/proc` would show something else, or nothing.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::calls::TracedCall;
use crate::pidfd::is_running;

/// All names are forgotten rather than let them take more memory than this.
const MAX_MEMORY: usize = 32 << 20;
const ENTRY_COST: usize = 64;
const TABLE_COST: usize = 1024;

#[derive(Clone)]
pub(crate) struct Descriptor {
    pub(crate) name: Arc<[u8]>,
    pub(crate) closes_on_exec: bool,
}

/// One process's descriptors, with its working directory as `AT_FDCWD`.
#[derive(Clone, Default)]
pub(crate) struct Table {
    pub(crate) open: BTreeMap<i32, Descriptor>,
    fork_report: ForkReport,
}

/// Both sides report a fork, in either order, and only the first may copy the table.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ForkReport {
    #[default]
    Unreported,
    ByParent,
    ByChild,
    ByBoth,
    /// Reported by the child, which has ended since.
    ByEndedChild,
}

impl Table {
    pub(crate) fn name(&self, fd: i32) -> Option<&[u8]> {
        self.open.get(&fd).map(|descriptor| &*descriptor.name)
    }

    fn cost(&self) -> usize {
        TABLE_COST
            + self
                .open
                .values()
                .map(|descriptor| ENTRY_COST + descriptor.name.len())
                .sum::<usize>()
    }
}

pub(crate) struct Descriptors {
    /// For the first process to post an event.
    inherited: Option<Table>,
    tables: BTreeMap<u32, Table>,
    cost_since_count: usize,
}

impl Descriptors {
    /// The program starts with those of this process's descriptors that survive an exec.
    pub(crate) fn inherited() -> Descriptors {
        // Listing the directory would start the program's malloc before its time.
        let open = (0..libc::FD_SETSIZE as i32)
            // SAFETY: reads a descriptor's flags, and fails if it has been closed.
            .filter(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } == 0)
            .map(|fd| (fd, PathBuf::from(format!("/proc/self/fd/{fd}"))))
            .chain([(libc::AT_FDCWD, PathBuf::from("/proc/self/cwd"))])
            .filter_map(|(fd, link)| {
                let name = link.read_link().ok()?.into_os_string().into_vec().into();
                Some((
                    fd,
                    Descriptor {
                        name,
                        closes_on_exec: false,
                    },
                ))
            })
            .collect();
        Descriptors {
            inherited: Some(Table {
                open,
                fork_report: ForkReport::ByBoth,
            }),
            tables: BTreeMap::new(),
            cost_since_count: 0,
        }
    }

    pub(crate) fn of(&self, pid: u32) -> Option<&Table> {
        self.tables.get(&pid).or(self.inherited.as_ref())
    }

    /// A descriptor without a name is forgotten.
    pub(crate) fn set(&mut self, pid: u32, fd: i32, descriptor: Option<Descriptor>) {
        self.adopt(pid);
        let name = descriptor.as_ref().map_or(0, |named| named.name.len());
        self.add_cost(TABLE_COST + name);
        let open = &mut self.tables.entry(pid).or_default().open;
        match descriptor {
            Some(descriptor) => open.insert(fd, descriptor),
            None => open.remove(&fd),
        };
    }

    pub(crate) fn forget(&mut self, is_doubted: impl Fn(i32) -> bool) {
        for table in self.tables.values_mut().chain(&mut self.inherited) {
            table.open.retain(|&fd, _| !is_doubted(fd));
        }
    }

    /// Whether `child` has reported the fork, and its parent has not.
    pub(crate) fn is_announced(&self, child: u32) -> bool {
        (self.tables.get(&child)).is_some_and(|table| {
            matches!(
                table.fork_report,
                ForkReport::ByChild | ForkReport::ByEndedChild
            )
        })
    }

    /// Follows the calls that close descriptors, and that begin and end processes.
    pub(crate) fn follow(&mut self, call: &TracedCall<'_>) {
        let pid = call.task.pid;
        self.adopt(pid);
        match (i64::from(call.number), call.result()) {
            (libc::SYS_exit_group, _) => {
                let fork_report = self.tables.remove(&pid).map(|table| table.fork_report);
                if fork_report == Some(ForkReport::ByChild) {
                    self.tables.entry(pid).or_default().fork_report = ForkReport::ByEndedChild;
                }
            }
            (libc::SYS_wait4, Some(child @ 1..))
                if call.memory(1).is_none_or(|[status]| status & 0x7f != 0x7f) =>
            {
                self.tables.remove(&(child as u32));
            }
            (
                libc::SYS_fork | libc::SYS_vfork | libc::SYS_clone | libc::SYS_clone3,
                Some(child @ 1..),
            ) if call.clone_flags() & libc::CLONE_THREAD == 0 => {
                let child = child as u32;
                if self
                    .of(child)
                    .is_some_and(|table| table.fork_report == ForkReport::ByEndedChild)
                {
                    self.tables.remove(&child);
                } else {
                    self.fork(pid, child, ForkReport::ByParent, ForkReport::ByChild);
                }
            }
            (_, Some(0)) => {
                if let Some(table) = self.tables.get_mut(&pid) {
                    close_or_mark(&mut table.open, call);
                }
            }
            _ => {}
        }
    }

    /// Returns whether this is the first word of the child.
    pub(crate) fn child_started(&mut self, parent: u32, child: u32) -> bool {
        self.adopt(parent);
        self.fork(parent, child, ForkReport::ByChild, ForkReport::ByParent);
        self.is_announced(child)
    }

    fn adopt(&mut self, pid: u32) {
        if let Some(table) = self.inherited.take() {
            self.tables.insert(pid, table);
        }
    }

    fn fork(&mut self, parent: u32, child: u32, this_side: ForkReport, other_side: ForkReport) {
        if let Some(table) = self
            .tables
            .get_mut(&child)
            .filter(|table| table.fork_report == other_side)
        {
            table.fork_report = ForkReport::ByBoth;
            return;
        }
        let mut table = Table {
            fork_report: this_side,
            ..self.of(parent).cloned().unwrap_or_default()
        };
        if let Some(mut own) = self
            .tables
            .remove(&child)
            .filter(|table| table.fork_report == ForkReport::Unreported)
        {
            table.open.append(&mut own.open);
        }
        self.add_cost(table.cost());
        self.tables.insert(child, table);
    }

    fn add_cost(&mut self, cost: usize) {
        self.cost_since_count += cost;
        if self.cost_since_count > MAX_MEMORY / 2 {
            self.cost_since_count = 0;
            if self.is_over_limit() {
                // A process that a signal ended may have left its table behind.
                self.tables.retain(|&pid, _| is_running(pid));
                if self.is_over_limit() {
                    self.tables.clear();
                }
            }
        }
    }

    fn is_over_limit(&self) -> bool {
        self.tables.values().map(Table::cost).sum::<usize>() > MAX_MEMORY
    }
}

/// For a call that returned 0.
fn close_or_mark(open: &mut BTreeMap<i32, Descriptor>, call: &TracedCall<'_>) {
    let [first, second, third, ..] = call.args.map(|arg| arg as u32);
    let in_range = |fd: i32| fd >= 0 && (first..=second).contains(&(fd as u32));
    let closes_on_exec = match i64::from(call.number) {
        libc::SYS_close => return drop(open.remove(&(first as i32))),
        libc::SYS_execve | libc::SYS_execveat => {
            return open.retain(|_, descriptor| !descriptor.closes_on_exec);
        }
        libc::SYS_close_range => {
            return open.retain(|&fd, descriptor| {
                descriptor.closes_on_exec |= in_range(fd);
                !in_range(fd) || third & libc::CLOSE_RANGE_CLOEXEC != 0
            });
        }
        libc::SYS_fcntl if second as i32 == libc::F_SETFD => third as i32 & libc::FD_CLOEXEC != 0,
        libc::SYS_ioctl if u64::from(second) == libc::FIOCLEX => true,
        libc::SYS_ioctl if u64::from(second) == libc::FIONCLEX => false,
        _ => return,
    };
    if let Some(descriptor) = open.get_mut(&(first as i32)) {
        descriptor.closes_on_exec = closes_on_exec;
    }
}
