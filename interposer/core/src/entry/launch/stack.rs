//! The stack that the kernel has made for the launcher, and that the program takes over.

use alloc::vec::Vec;
use core::ffi::CStr;

use libc::{AT_EXECFN, AT_NULL, AT_RANDOM};
use siphasher::sip::SipHasher13;

use crate::entry::start::Environment;
use crate::sys::{Errno, PAGE, call};

/// Where the kernel puts a position-independent program, before it adds a random number of pages.
const PROGRAM_BASE: u64 = 0x5555_5555_4000;
const RANDOM_PAGES: u64 = 1 << 28;
/// The stack's last page, unless addresses are random.
const PLAIN_TOP: u64 = 0x7fff_ffff_e000;

pub struct Stack {
    /// `argc`, which `argv`, `envp` and the auxiliary vector follow.
    pub start: *mut u64,
    pub environment: Environment,
    /// A copy, with its closing entry.
    vector: Vec<[u64; 2]>,
}

impl Stack {
    /// # Safety
    /// `start` is as the kernel made it, and nothing else is using it.
    pub unsafe fn new(start: *mut u64) -> Stack {
        // SAFETY: the caller's promise; a null follows each list, and `AT_NULL` ends the vector.
        unsafe {
            let environment = Environment::new(start.add(start.read() as usize + 2).cast());
            let entries = environment.end().cast::<[u64; 2]>();
            let entries = (0..).map(|index| entries.add(index).read());
            let entries = entries.take_while(|&[key, _]| key != AT_NULL);
            let vector = entries.chain([[AT_NULL, 0]]).collect();
            Stack {
                start,
                environment,
                vector,
            }
        }
    }

    /// Zero for an entry that is missing.
    pub fn get(&self, key: u64) -> u64 {
        self.vector
            .iter()
            .find(|it| it[0] == key)
            .map_or(0, |it| it[1])
    }

    pub fn set(&mut self, key: u64, value: u64) {
        self.vector
            .iter_mut()
            .filter(|it| it[0] == key)
            .for_each(|it| it[1] = value);
    }

    /// Puts the vector right after the environment, which has shrunk, and returns it there.
    pub fn write_vector(&self, executed: u64) -> *const [[u64; 2]] {
        let place = self.environment.end().cast::<[u64; 2]>();
        for (index, &[key, value]) in self.vector.iter().enumerate() {
            // SAFETY: at or below where the kernel had this entry.
            unsafe {
                place
                    .add(index)
                    .write([key, if key == AT_EXECFN { executed } else { value }])
            };
        }
        core::ptr::slice_from_raw_parts(place, self.vector.len())
    }

    /// Where the strings of the arguments begin, and those of the variables if there are any.
    pub fn strings(&self) -> (u64, u64) {
        // SAFETY: `argv[0]` and `envp[0]`, each of which is there or null.
        unsafe {
            (
                self.start.add(1).read(),
                self.start.add(self.start.read() as usize + 2).read(),
            )
        }
    }

    /// For an exec of the arguments after the first: the second, and the addresses of both lists.
    pub fn command(&self) -> Option<(&CStr, u64, u64)> {
        // SAFETY: `argc`, and as many C strings.
        unsafe {
            let count = self.start.read() as usize;
            let name = (count > 1).then(|| CStr::from_ptr(self.start.add(2).read() as _))?;
            Some((
                name,
                self.start.add(2) as u64,
                self.start.add(count + 2) as u64,
            ))
        }
    }

    /// A number below `limit` for this `purpose`, or zero if the kernel does not randomise
    /// addresses. It tells nothing of the bytes from which libc takes its canary.
    pub fn random(&self, purpose: &str, limit: u64) -> u64 {
        // SAFETY: the kernel always gives these sixteen bytes.
        let key = unsafe { (self.get(AT_RANDOM) as *const [u8; 16]).read() };
        match self.top() {
            PLAIN_TOP => 0,
            _ => SipHasher13::new_with_key(&key).hash(purpose.as_bytes()) % limit,
        }
    }

    /// For one that has a dynamic loader, and so lies apart from the libraries.
    pub fn place_for_program(&self) -> u64 {
        PROGRAM_BASE + self.random("program", RANDOM_PAGES) * PAGE
    }

    /// The last page, where the launcher's own name is.
    fn top(&self) -> u64 {
        self.get(AT_EXECFN) & !(PAGE - 1)
    }

    pub fn make_executable(&self) -> Result<u64, Errno> {
        let protection =
            libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC | libc::PROT_GROWSDOWN;
        // SAFETY: only adds a right.
        unsafe { call!(SYS_mprotect, self.top(), PAGE, protection).make() }
    }
}
