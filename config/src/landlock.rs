//! From what a state allows to a Landlock ruleset. The core builds one between a syscall site and
//! the kernel, where the `landlock` crate cannot run, and the command builds it in the same way.

use alloc::ffi::CString;
use core::ffi::CStr;

use ::syscalls::Errno;
use ::syscalls::Sysno::{self, close, landlock_add_rule, landlock_create_ruleset, openat};

use crate::resources::{Access, Allowed};

/// The first ABI with each.
pub const WITH_MOVES: u32 = 2;
pub const WITH_TRUNCATION: u32 = 3;
pub const WITH_PORTS: u32 = 4;
pub const WITH_ALL_THREADS: u32 = 8;

/// How many rulesets the kernel stacks on one thread.
pub const MAX_LAYERS: usize = 16;
/// The arguments with which `landlock_create_ruleset` returns the ABI.
pub const ASK_ABI: [u64; 3] = [0, 0, 1];
/// In `landlock_restrict_self`.
pub const ALL_THREADS: u64 = 1 << 3;
/// `O_PATH | O_CLOEXEC`, which opens nothing for reading or writing.
pub const OPEN_FLAGS: u64 = 0o1200_0000;

const EXECUTE: u64 = 1 << 0;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
const READ_DIR: u64 = 1 << 3;
/// Removing a name, and making a folder, a file, a socket, a FIFO or a link.
const CHANGE_NAMES: u64 = 0b1_0111_1011 << 4;
/// No rule grants these, since a node for a disk would open every file on it.
const MAKE_DEVICES: u64 = 0b0_1000_0100 << 4;
const REFER: u64 = 1 << 13;
const TRUNCATE: u64 = 1 << 14;
/// All that a rule may grant on anything but a folder.
const OF_ONE_FILE: u64 = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE;
const BIND_TCP: u64 = 1 << 0;
const CONNECT_TCP: u64 = 1 << 1;

const AT_FDCWD: u64 = -100_i64 as u64;
const PATH_RULE: u64 = 1;
const PORT_RULE: u64 = 2;

pub struct Ruleset<Call> {
    /// Makes a syscall. The kernel only reads what its arguments point to, which outlives it.
    call: Call,
    abi: u32,
    handled: u64,
    pub descriptor: u64,
}

fn rights(access: Access, abi: u32) -> u64 {
    let since = |first, rights| if abi >= first { rights } else { 0 };
    match access {
        Access::Read => READ_FILE,
        Access::List => READ_DIR,
        Access::Write => {
            WRITE_FILE | CHANGE_NAMES | since(WITH_MOVES, REFER) | since(WITH_TRUNCATION, TRUNCATE)
        }
        Access::Execute => EXECUTE,
        Access::Connect => since(WITH_PORTS, CONNECT_TCP),
        Access::Bind => since(WITH_PORTS, BIND_TCP),
    }
}

fn sum(accesses: &[Access], abi: u32, test: impl Fn(Access) -> bool) -> u64 {
    accesses
        .iter()
        .filter(|&&it| test(it))
        .map(|&it| rights(it, abi))
        .sum()
}

impl<Call: Fn(Sysno, [u64; 3]) -> Result<u64, Errno>> Ruleset<Call> {
    /// `None` if this ABI can hold none of what is limited. `opened` gets each path with its
    /// descriptor, or with why it has no rule, and says whether to leave that open. *Raw.*
    pub fn new(
        call: Call,
        abi: u32,
        allowed: &Allowed,
        paths: &[CString],
        opened: impl Fn(&CStr, Result<u64, Errno>) -> bool,
    ) -> Result<Option<Self>, Errno> {
        let is_limited = |access| allowed.list(access).is_some();
        let (files, ports) = (
            sum(&Access::OF_FILES, abi, is_limited),
            sum(&Access::OF_PORTS, abi, is_limited),
        );
        if files | ports == 0 {
            return Ok(None);
        }
        // A layer that does not grant moves between folders forbids them, whatever it handles.
        let moves = rights(Access::Write, abi) & REFER;
        let devices = if is_limited(Access::Write) {
            MAKE_DEVICES
        } else {
            0
        };
        // While it is handled, each open looks for that right in every folder up to the root.
        let needless = if allowed.is_truncation_filtered {
            TRUNCATE
        } else {
            0
        };
        let handled = [files & !needless | moves | devices, ports];
        let descriptor = call(landlock_create_ruleset, [handled.as_ptr() as u64, 16, 0])?;
        let ruleset = Ruleset {
            call,
            abi,
            handled: handled[0],
            descriptor,
        };

        if !is_limited(Access::Write) {
            ruleset.add_path(c"/", moves, &opened)?;
        }
        for (index, path) in (0..).zip(paths) {
            ruleset.add_path(
                path,
                sum(&Access::OF_FILES, abi, |it| allowed.has(it, index)),
                &opened,
            )?;
        }
        for access in Access::OF_PORTS.into_iter().filter(|_| ports != 0) {
            for &port in allowed.list(access).unwrap_or_default() {
                ruleset.add(PORT_RULE, rights(access, abi), port.into())?;
            }
        }
        Ok(Some(ruleset))
    }

    /// Allows an access to the file that is open at `descriptor`.
    pub fn allow(&self, access: Access, descriptor: u64) -> Result<(), Errno> {
        self.add_file(descriptor, rights(access, self.abi))
    }

    fn add_path(
        &self,
        path: &CStr,
        rights: u64,
        opened: impl Fn(&CStr, Result<u64, Errno>) -> bool,
    ) -> Result<(), Errno> {
        if rights == 0 {
            return Ok(());
        }
        let file = match (self.call)(openat, [AT_FDCWD, path.as_ptr() as u64, OPEN_FLAGS]) {
            Err(errno @ (Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM)) => return Err(errno),
            Err(errno) => {
                opened(path, Err(errno));
                return Ok(());
            }
            Ok(file) => file,
        };
        let added = self.add_file(file, rights);
        if !opened(path, Ok(file)) {
            let _ = (self.call)(close, [file, 0, 0]);
        }
        added
    }

    fn add_file(&self, file: u64, rights: u64) -> Result<(), Errno> {
        let rights = rights & self.handled;
        let added = match self.add(PATH_RULE, rights, file) {
            Err(Errno::EINVAL) => self.add(PATH_RULE, rights & OF_ONE_FILE, file),
            added => added,
        };
        match added {
            // No right is left; or it is a pipe or the like, which Landlock never refuses.
            Err(Errno::ENOMSG | Errno::EBADFD) => Ok(()),
            added => added,
        }
    }

    fn add(&self, kind: u64, rights: u64, subject: u64) -> Result<(), Errno> {
        let rule = [rights, subject];
        (self.call)(
            landlock_add_rule,
            [self.descriptor, kind, rule.as_ptr() as u64],
        )
        .map(drop)
    }

    /// Once every thread that needs it has restricted itself.
    pub fn close(self) {
        let _ = (self.call)(close, [self.descriptor, 0, 0]);
    }
}

#[test]
fn the_rights_to_names_are_the_kernels() {
    // From REMOVE_DIR to MAKE_SYM, of which MAKE_CHAR and MAKE_BLOCK are for devices.
    assert_eq!(MAKE_DEVICES, 1 << 6 | 1 << 11);
    assert_eq!(CHANGE_NAMES ^ MAKE_DEVICES, (1 << 13) - (1 << 4));
}
