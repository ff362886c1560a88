//! What each syscall's arguments and result mean. The same table tells
//! [`crate::capture`] what to copy and the collector how to print it.

mod table;

use syscomb_config::syscalls::LIMIT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Signed, 32 bits.
    Int,
    /// Unsigned, 32 bits.
    Uint,
    Long,
    Size,
    /// Flags without names here, or a value whose meaning depends on another.
    Hex,
    Ptr,
    /// Permission bits.
    Mode,
    Fd,
    /// A descriptor or `AT_FDCWD`.
    DirFd,

    Path,
    /// Any other C string.
    Text,
    Argv,
    /// Bytes for the kernel; the next argument is their length.
    In,
    /// Bytes from the kernel; the result is their length, the next argument its bound.
    Out,
    /// Like `Out`, but kept whole.
    PathOut,
    /// An array of iovecs; the next argument is their number.
    VectorIn,
    VectorOut,
    /// A socket address; the next argument is its length.
    AddressIn,
    /// A socket address; the next argument points to its length.
    AddressOut,
    FdPair,
    WaitStatus,
    Timespec,
    SignalSet,
    CloneArgs,
    OpenHow,

    AccessMode,
    Advice,
    ArchOption,
    AtFlags,
    Clock,
    CloneFlags,
    EpollOp,
    FcntlOp,
    /// `O_CLOEXEC` and `O_NONBLOCK`, under any of their names.
    FdFlags,
    FlockOp,
    FutexOp,
    IoctlOp,
    MapFlags,
    MaskOp,
    MessageFlags,
    OpenFlags,
    PrctlOption,
    Protection,
    RandomFlags,
    Resource,
    ShutdownHow,
    Signal,
    SocketFamily,
    SocketFlags,
    SocketLevel,
    /// Its names depend on the level before it.
    SocketOption,
    SocketType,
    /// `AT_*` flags in which 0x200 is `AT_EACCESS`.
    AccessFlags,
    WaitFlags,
    Whence,
}

#[derive(Clone, Copy, Debug)]
pub struct Signature {
    kinds: [Kind; 6],
    count: u8,
    /// `Fd` if the call makes a descriptor.
    pub result: Kind,
}

impl Signature {
    /// For a number that the table lacks, of whose registers any may be stale.
    pub const UNKNOWN: Signature = Signature::new(&[], Kind::Long);

    const fn new(args: &[Kind], result: Kind) -> Signature {
        let mut kinds = [Kind::Hex; 6];
        kinds.split_at_mut(args.len()).0.copy_from_slice(args);
        Signature {
            kinds,
            count: args.len() as u8,
            result,
        }
    }

    pub fn args(&self) -> &[Kind] {
        self.kinds.get(..self.count.into()).unwrap_or_default()
    }
}

static SIGNATURES: [Option<Signature>; LIMIT] = table::build();

pub fn signature(number: u32) -> Option<&'static Signature> {
    SIGNATURES.get(number as usize)?.as_ref()
}

#[cfg(test)]
mod tests {
    use syscomb_policy::syscalls;

    use super::*;

    #[test]
    fn every_syscall_has_a_signature_under_its_own_name() {
        let named: Vec<_> = (0..LIMIT as u32)
            .filter_map(|number| Some((number, syscalls::name(number)?)))
            .collect();
        let only_in = |these: &[(u32, &'static str)], those: &[(u32, &str)]| -> Vec<_> {
            these
                .iter()
                .copied()
                .filter(|entry| !those.contains(entry))
                .collect()
        };
        assert_eq!(only_in(&named, table::NAMES), []);
        assert_eq!(only_in(table::NAMES, &named), []);
    }
}
