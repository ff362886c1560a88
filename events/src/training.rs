//! What tolerant learning is told, in the order in which it happens.
//!
//! Each note comes with its process's *history*: a hash of the steps that it and its ancestors
//! have taken. Processes that went the same way have the same one.

use syscomb_config::peer::Read;

use crate::frame::Frame;
use crate::usage::Use;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note<'a> {
    /// One beyond `@baseline`; or a wait, a new thread or an exit, which say what it is doing.
    Call {
        number: u32,
        args: [u64; 6],
        /// The stack pointer, which tells a loop's wait from any other.
        stack: u64,
        /// Only the first time.
        frames: [Option<Frame<'a>>; 4],
    },
    Step {
        step: Step<'a>,
        /// The history from here on.
        to: u64,
    },
    Use(Use<'a>),
    /// A handler has got SIGHUP.
    Hangup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    /// A new process's first, with its parent's pid.
    Fork(u32),
    /// The name of a program that starts.
    Exec(&'a [u8]),
    /// The state of a point that the user has named.
    Point(u32),
    /// Its first read from a peer, and then its first from a client.
    Read(Read, Holdings),
}

/// Something that a process has when it meets a peer, and that says what it will need.
#[derive(Clone, Copy)]
pub enum Holding {
    Listener,
    /// One that is not connected.
    DatagramSocket,
    AppendOnlyFile,
    /// For reading and for appending.
    AppendedFile,
    /// Memory that is writable and executable.
    WritableCode,
    SharedMemory,
    /// A pipe or a pair of sockets.
    Channel,
    /// A handler for SIGHUP, or a mask with which to wait for it.
    HangupHandler,
    /// Handlers that a runtime sets whatever the program wants, as Go and the JVM do.
    RuntimesHandlers,
    /// A seccomp filter of its own that refuses Landlock's calls.
    FilterAgainstLandlock,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holdings(pub(crate) u32);

impl Holdings {
    pub fn has(self, holding: Holding) -> bool {
        self.0 >> holding as u32 & 1 != 0
    }

    pub fn add_if(&mut self, holds: bool, holding: Holding) {
        self.0 |= u32::from(holds) << holding as u32;
    }

    pub fn absorb(&mut self, other: Holdings) {
        self.0 |= other.0;
    }

    /// With the flags of a descriptor.
    pub fn add_descriptor(&mut self, flags: i32) {
        let appends = |mode| flags & (libc::O_APPEND | libc::O_ACCMODE) == libc::O_APPEND | mode;
        self.add_if(appends(libc::O_WRONLY), Holding::AppendOnlyFile);
        self.add_if(appends(libc::O_RDWR), Holding::AppendedFile);
    }

    /// With the rights of a mapping of the program's, as `/proc` spells them.
    pub fn add_mapping(&mut self, rights: &[u8]) {
        self.add_if(matches!(rights, [_, b'w', b'x', _]), Holding::WritableCode);
        self.add_if(matches!(rights, [_, b'w', _, b's']), Holding::SharedMemory);
    }

    /// With the path of a file that is loaded.
    pub fn add_object(&mut self, path: &[u8]) {
        self.add_if(path.ends_with(b"/libjvm.so"), Holding::RuntimesHandlers);
    }

    pub fn add_signals(&mut self, handled: u64, blocked: u64) {
        self.add_if(
            (handled | blocked) & 1 << (libc::SIGHUP - 1) != 0,
            Holding::HangupHandler,
        );
        self.add_if(handled.count_ones() >= 32, Holding::RuntimesHandlers);
    }
}
