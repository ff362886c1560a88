//! The x86-64 syscall table, under the names that the kernel and strace use.
//!
//! The lookup tables are built at compile time and hold offsets instead of pointers, so they
//! cost the preloaded library no relocations and no start-up work.

use ::syscalls::Sysno;
pub use syscomb_config::syscalls::{LIMIT, X32};

use crate::{UnknownWord, text};

/// Allowed in every state: without them a thread could neither finish a handler nor end.
pub const ALWAYS_ALLOWED: [u32; 4] = [
    Sysno::rt_sigreturn as u32,
    Sysno::restart_syscall as u32,
    Sysno::exit as u32,
    Sysno::exit_group as u32,
];

pub const IO_URING: [u32; 3] = [
    Sysno::io_uring_setup as u32,
    Sysno::io_uring_enter as u32,
    Sysno::io_uring_register as u32,
];

/// The calls that hide their arguments from a filter. Tolerant learning answers them with ENOSYS.
pub const WITH_FALLBACK: [u32; 3] = [
    Sysno::clone3 as u32,
    Sysno::io_uring_setup as u32,
    Sysno::openat2 as u32,
];

/// The calls that shellcode uses most, from Table 2 of the SysComb paper, in order of name.
pub const SENSITIVE: [u32; 17] = [
    Sysno::accept as u32,
    Sysno::accept4 as u32,
    Sysno::bind as u32,
    Sysno::chmod as u32,
    Sysno::clone as u32,
    Sysno::connect as u32,
    Sysno::execve as u32,
    Sysno::execveat as u32,
    Sysno::fork as u32,
    Sysno::listen as u32,
    Sysno::mprotect as u32,
    Sysno::ptrace as u32,
    Sysno::recvfrom as u32,
    Sysno::setgid as u32,
    Sysno::setreuid as u32,
    Sysno::setuid as u32,
    Sysno::socket as u32,
];

/// Whether the call is one of [`SENSITIVE`].
pub fn is_sensitive(number: u32) -> bool {
    SENSITIVE.contains(&number)
}

/// The name of a syscall.
pub fn name(number: u32) -> Option<&'static str> {
    let start = *STARTS.get(number as usize)?;
    let end = *STARTS.get(number as usize + 1)?;
    let name = NAMES.get(usize::from(start)..usize::from(end))?;
    (!name.is_empty()).then_some(name)
}

/// The number of a syscall, whose name may be in any letter case.
pub fn number(wanted: &str) -> Option<u32> {
    let mut slot = first_slot(wanted);
    while BY_NAME[slot] != VACANT {
        let candidate = u32::from(BY_NAME[slot]);
        if name(candidate).is_some_and(|name| name.eq_ignore_ascii_case(wanted)) {
            return Some(candidate);
        }
        slot = (slot + 1) % SLOTS;
    }
    None
}

/// Like [`number`], with an error that suggests the nearest name.
pub fn parse(wanted: &str) -> Result<u32, UnknownWord> {
    number(wanted).ok_or_else(|| UnknownWord {
        kind: "syscall",
        word: text::shorten(wanted),
        hint: text::did_you_mean(wanted, all().map(|(_, name)| name)),
    })
}

/// Every known syscall, in order of number.
pub fn all() -> impl Iterator<Item = (u32, &'static str)> {
    (0..LIMIT as u32).filter_map(|number| Some((number, name(number)?)))
}

const fn name_or_empty(number: usize) -> &'static str {
    match Sysno::new(number) {
        Some(syscall) => syscall.name(),
        None => "",
    }
}

/// Where each number's name starts in `NAMES`. It ends where the next one starts.
static STARTS: [u16; LIMIT + 1] = {
    let mut starts = [0; LIMIT + 1];
    let mut number = 0;
    while number < LIMIT {
        starts[number + 1] = starts[number] + name_or_empty(number).len() as u16;
        number += 1;
    }
    starts
};

static NAME_BYTES: [u8; STARTS[LIMIT] as usize] = {
    let mut bytes = [0; STARTS[LIMIT] as usize];
    let mut number = 0;
    while number < LIMIT {
        let name = name_or_empty(number).as_bytes();
        let (_, rest) = bytes.split_at_mut(STARTS[number] as usize);
        rest.split_at_mut(name.len()).0.copy_from_slice(name);
        number += 1;
    }
    bytes
};

const NAMES: &str = match str::from_utf8(&NAME_BYTES) {
    Ok(names) => names,
    Err(_) => panic!("syscall names are ASCII"),
};

const SLOTS: usize = 2 * LIMIT;
const VACANT: u16 = u16::MAX;

/// Numbers by the hash of their name, with linear probing. At least half the slots are vacant.
static BY_NAME: [u16; SLOTS] = {
    let mut slots = [VACANT; SLOTS];
    let mut number = 0;
    while number < LIMIT {
        let name = name_or_empty(number);
        if !name.is_empty() {
            let mut slot = first_slot(name);
            while slots[slot] != VACANT {
                slot = (slot + 1) % SLOTS;
            }
            slots[slot] = number as u16;
        }
        number += 1;
    }
    slots
};

/// FNV-1a over the lower-case name.
const fn first_slot(name: &str) -> usize {
    let mut hash = 0x811c_9dc5_u32;
    let mut index = 0;
    while index < name.len() {
        let byte = name.as_bytes()[index].to_ascii_lowercase();
        hash = (hash ^ byte as u32).wrapping_mul(0x0100_0193);
        index += 1;
    }
    (hash >> 16) as usize % SLOTS
}
