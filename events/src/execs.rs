//! The processes that are between one program and the next.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

#[repr(C)]
pub(crate) struct Execs {
    any_ended: AtomicU32,
    /// Zero marks a free slot.
    pids: [AtomicU32; 1000],
}

impl Execs {
    /// With every slot taken the exec goes unrecorded, and the others keep the collector alive.
    pub(crate) fn begin(&self, pid: u32) {
        if self.pids().all(|begun| begun != pid) {
            let _ = (self.pids.iter())
                .find(|slot| slot.compare_exchange(0, pid, SeqCst, SeqCst).is_ok());
        }
    }

    pub(crate) fn end(&self, pid: u32) {
        self.any_ended.store(1, SeqCst);
        self.cancel(pid);
    }

    pub(crate) fn cancel(&self, pid: u32) {
        for slot in self.pids.iter().filter(|slot| slot.load(SeqCst) == pid) {
            let _ = slot.compare_exchange(pid, 0, SeqCst, SeqCst);
        }
    }

    pub(crate) fn pids(&self) -> impl Iterator<Item = u32> {
        (self.pids.iter().map(|slot| slot.load(SeqCst))).filter(|&pid| pid != 0)
    }

    pub(crate) fn any_ended(&self) -> bool {
        self.any_ended.load(SeqCst) != 0
    }
}
