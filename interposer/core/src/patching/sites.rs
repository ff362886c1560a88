//! What became of each site: a hash table that signal handlers read without a lock.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use syscomb_trampoline::SITE_CACHE;

use crate::events::stats;
use crate::sys::SITE_LENGTH;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    /// On the slow path for good.
    Left,
    CallRax,
    Detoured,
    /// Not a site, but the jump in padding through which one at this distance goes.
    Hop(i16),
}

const BITS: u32 = 13;
const PROBES: usize = 64;
const EMPTY: u64 = 0;
const REMOVED: u64 = 1;

/// An entry is an address above sixteen bits of [`Site`].
static TABLE: [AtomicU64; 1 << BITS] = [const { AtomicU64::new(EMPTY) }; 1 << BITS];

impl Site {
    pub fn is_rewritten(self) -> bool {
        matches!(self, Site::CallRax | Site::Detoured)
    }

    fn encode(self) -> u16 {
        match self {
            Site::Left => 0,
            Site::CallRax => 1,
            Site::Detoured => 2,
            Site::Hop(distance) => (distance << 2) as u16 | 3,
        }
    }

    fn decode(bits: u16) -> Site {
        match bits & 3 {
            0 => Site::Left,
            1 => Site::CallRax,
            2 => Site::Detoured,
            _ => Site::Hop(bits as i16 >> 2),
        }
    }
}

fn slots(address: u64) -> impl Iterator<Item = &'static AtomicU64> {
    let home = (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as usize;
    (home..home + PROBES).map(|index| &TABLE[index % TABLE.len()])
}

fn find(address: u64) -> Option<(&'static AtomicU64, Site)> {
    let used = slots(address)
        .map(|slot| (slot, slot.load(Acquire)))
        .take_while(|&(_, entry)| entry != EMPTY);
    let mut matching = used.filter(|&(_, entry)| entry != REMOVED && entry >> 16 == address);
    matching
        .next()
        .map(|(slot, entry)| (slot, Site::decode(entry as u16)))
}

pub fn get(address: u64) -> Option<Site> {
    find(address).map(|(_, site)| site)
}

/// Fails if there is no room, and the site must then stay as it is.
pub fn set(address: u64, site: Site) -> bool {
    let entry = address << 16 | u64::from(site.encode());
    if entry >> 16 != address {
        return false;
    }
    if let Some((slot, _)) = find(address) {
        slot.store(entry, Release);
        return true;
    }
    slots(address).any(|slot| {
        slot.fetch_update(AcqRel, Acquire, |old| (old <= REMOVED).then_some(entry))
            .is_ok()
    })
}

/// Like [`set`], for a site whose fate is new and counts.
pub fn record(address: u64, site: Site) -> bool {
    let counter = match site {
        Site::CallRax => &stats::SITES_CALL_RAX,
        Site::Detoured => &stats::SITES_DETOURED,
        Site::Left | Site::Hop(_) => &stats::SITES_LEFT,
    };
    let is_set = set(address, site);
    counter.fetch_add(is_set.into(), Relaxed);
    is_set
}

/// The site whose detour passes through `address`.
pub fn hopping_through(address: u64) -> Option<u64> {
    match get(address)? {
        Site::Hop(distance) => Some(address.wrapping_add_signed(distance.into())),
        _ => None,
    }
}

/// For code that is gone.
pub fn forget(range: &Range<u64>) {
    for slot in &TABLE {
        let entry = slot.load(Relaxed);
        if entry > REMOVED && range.contains(&(entry >> 16)) {
            slot.store(REMOVED, Release);
            forget_site(entry >> 16);
        }
    }
}

/// Where page zero looks up a `call rax` site's return address.
pub fn cache_slot(resume: u64) -> &'static AtomicU64 {
    &SITE_CACHE[resume as usize % SITE_CACHE.len()]
}

pub fn admit_site(site: u64) {
    cache_slot(site + SITE_LENGTH).store(!(site + SITE_LENGTH), Relaxed);
}

fn forget_site(site: u64) {
    let resume = site + SITE_LENGTH;
    if cache_slot(resume).load(Relaxed) == !resume {
        cache_slot(resume).store(0, Relaxed);
    }
}
