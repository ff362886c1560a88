//! What a task did, as `audit` records it, whichever layer saw it.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

/// How far a path can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// As the kernel resolved it.
    Resolved,
    /// As the program named it, and absolute: symbolic links and `..` are still in it.
    Named,
    /// Relative to a directory that is not known.
    Relative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inode {
    /// As `stat` gives it.
    pub device: u64,
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileName<'a> {
    /// Empty if nothing is known of it.
    pub path: &'a [u8],
    pub naming: Naming,
    /// A part of the path is missing.
    pub truncated: bool,
    pub inode: Option<Inode>,
}

/// What kind of name was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation<'a> {
    File,
    Directory,
    /// Another name for this file.
    Link(FileName<'a>),
    /// With this text.
    Symlink(&'a [u8]),
    /// A device, a FIFO or a socket.
    Node,
}

/// The two ends of a socket, each a raw `sockaddr`, or empty if it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ends<'a> {
    pub local: &'a [u8],
    pub peer: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuditEvent<'a> {
    Opened {
        file: FileName<'a>,
        /// As `open` takes them.
        flags: u32,
        /// Whether this made the file, if that is known.
        created: Option<bool>,
    },
    /// Opened to start a program, before the library ran in it.
    Loaded(FileName<'a>),
    Created {
        file: FileName<'a>,
        kind: Creation<'a>,
    },
    Renamed {
        from: FileName<'a>,
        to: FileName<'a>,
        exchanged: bool,
    },
    Removed {
        file: FileName<'a>,
        directory: bool,
    },
    Executed {
        file: FileName<'a>,
        /// Each ends with a NUL, unless it was cut short. `None` if they are not known.
        arguments: Option<&'a [u8]>,
        arguments_truncated: bool,
    },
    Bound(Ends<'a>),
    Accepted(Ends<'a>),
    Connected(Ends<'a>),
    Spawned {
        /// `None` if there is none, or its ids are not known.
        child: Option<Task>,
        thread: bool,
    },
    /// The process ended.
    Exited {
        /// As `wait` gives it.
        status: i32,
    },
}
