//! The functions in which `learn --auto` has seen threads start.

use alloc::vec::Vec;
use core::hash::{BuildHasher, BuildHasherDefault};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use syscomb_config::MAX_STATES;

use crate::interned::Interned;

const PATH_BYTES: usize = 32 << 10;

/// Why a routine cannot be a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A thread may reach it before or after the policy starts.
    Early = 1,
    NoRoom,
}

pub struct Routine {
    pub path: Vec<u8>,
    /// The ELF virtual address.
    pub address: u64,
    pub flaw: Option<Flaw>,
}

#[repr(C)]
struct Record {
    address: AtomicU64,
    path_start: AtomicU32,
    path_length: AtomicU32,
    flaw: AtomicU8,
}

#[repr(C)]
pub struct Routines {
    hashes: Interned<MAX_STATES>,
    records: [Record; MAX_STATES],
    path_bytes_used: AtomicU32,
    paths: [AtomicU8; PATH_BYTES],
}

impl Routines {
    /// The same index for the same routine, in every process, while there is room.
    pub fn index_of(&self, path: &[u8], address: u64) -> Option<u16> {
        let hash =
            BuildHasherDefault::<siphasher::sip::SipHasher13>::new().hash_one((path, address));
        let slot = self.hashes.intern(hash | 1)?;
        if let Some(record) = self.records.get(slot.index).filter(|_| slot.is_new) {
            let start = self.path_bytes_used.fetch_add(path.len() as u32, Relaxed);
            for (place, &byte) in self.paths.iter().skip(start as usize).zip(path) {
                place.store(byte, Relaxed);
            }
            record.address.store(address, Relaxed);
            record.path_start.store(start, Relaxed);
            record.path_length.store(path.len() as u32, Relaxed);
        }
        Some(slot.index as u16)
    }

    pub fn record_flaw(&self, index: u16, flaw: Flaw) {
        if let Some(record) = self.records.get(usize::from(index)) {
            record.flaw.store(flaw as u8, Relaxed);
        }
    }

    /// Each with its index. One whose path did not fit is left out. This allocates.
    pub fn all(&self) -> impl Iterator<Item = (u16, Routine)> {
        self.hashes.entries().filter_map(|(index, _)| {
            let record = self.records.get(index)?;
            let from_start = self.paths.get(record.path_start.load(Relaxed) as usize..)?;
            let path = from_start.get(..record.path_length.load(Relaxed) as usize)?;
            let routine = Routine {
                path: path.iter().map(|byte| byte.load(Relaxed)).collect(),
                address: record.address.load(Relaxed),
                flaw: [Flaw::Early, Flaw::NoRoom]
                    .into_iter()
                    .find(|&flaw| flaw as u8 == record.flaw.load(Relaxed)),
            };
            Some((index as u16, routine))
        })
    }
}
