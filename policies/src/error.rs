//! One variant for each way in which a policy can be wrong.
//!
//! Messages quote the user's text with its control characters escaped.

use std::fmt;

use thiserror::Error;

use crate::{
    Compressed, MAX_BYTES, MAX_CONDITIONAL_ENTRIES, MAX_CONDITIONS, MAX_ERRNO, MAX_STATES,
    PastLimit, UnknownWord, text,
};

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum PolicyError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Compressed(#[from] Compressed),
    #[error("line {0} is not UTF-8; save the file as UTF-8")]
    NotUnicode(usize),
    #[error("line {line}, column {column}: the file ends too early; is it truncated?")]
    Truncated { line: usize, column: usize },
    #[error(
        "line {line}, column {column}: JSON has no comments; remove this one, or move its text \
         to a top-level key such as \"x-comment\""
    )]
    Comment { line: usize, column: usize },
    #[error("line {line}, column {column}: not valid JSON: {message}")]
    Syntax {
        line: usize,
        column: usize,
        message: String,
    },
    /// Valid JSON with a key that is unknown, missing or repeated, or a value of the wrong kind.
    #[error("line {line}, column {column}: {message}")]
    Shape {
        line: usize,
        column: usize,
        message: String,
    },
    #[error("unknown policy version {0}; this syscomb reads versions 1 and 2")]
    UnknownVersion(u64),
    #[error(
        "unknown key {0:?}; the keys are version, arch, scope, mode, builds, together and states, and any that starts with \"x-\""
    )]
    UnknownKey(Box<str>),
    #[error("the policy is for the architecture {0:?}, and this syscomb is for \"x86_64\"")]
    OtherArchitecture(Box<str>),
    #[error(transparent)]
    UnknownScope(#[from] UnknownWord),
    #[error("\"states\" is empty; a policy needs at least its start state")]
    NoStates,
    #[error("{0} states are more than the limit of {MAX_STATES}")]
    TooManyStates(usize),
    #[error("{0} entries with \"args\" are more than the limit of {MAX_CONDITIONAL_ENTRIES}")]
    TooManyConditionalEntries(usize),
    #[error(transparent)]
    PastLimit(#[from] PastLimit),
    #[error("two states have the id {0}")]
    DuplicateId(usize),
    #[error("found id {found} where {expected} belongs; states come in id order, counting from 0")]
    IdOutOfOrder { expected: usize, found: usize },
    #[error("\"builds\" gives {path:?} the build-id {id:?}, which is not hexadecimal bytes")]
    BadBuildId { path: Box<str>, id: Box<str> },
    #[error("\"together\" names state {id}, but the last state is {last}")]
    DanglingTogether { id: usize, last: usize },
    #[error("{state}: {problem}")]
    State {
        state: StateName,
        problem: StateError,
    },
    /// `position` counts from 1.
    #[error("{state}, entry {position} ({name:?}): {problem}")]
    Entry {
        state: StateName,
        position: usize,
        name: Box<str>,
        problem: EntryError,
    },
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum StateError {
    #[error("the name is empty")]
    EmptyName,
    #[error(transparent)]
    PastLimit(#[from] PastLimit),
    #[error("state {0} has the same name")]
    DuplicateName(usize),
    #[error("the name is the id of state {0}")]
    NameIsAnotherId(usize),
    #[error("the start state cannot have a probe")]
    ProbeOnStart,
    #[error("no \"probe\"; every state but the start needs a point at which threads enter it")]
    MissingProbe,
    #[error(
        "a read or an exec is a point of the whole process, and needs \"version\": 2 and \"scope\": \"process\""
    )]
    NeedsProcessScope,
    #[error("\"processes\", \"seen\" and \"x-\" keys in a state need \"version\": 2")]
    NotesInVersion1,
    #[error("\"files\" and \"ports\" need \"version\": 2")]
    ResourcesInVersion1,
    #[error(
        "the path {0:?} is not absolute; give it in full, from \"/\", and without \"~\" or variables"
    )]
    RelativePath(Box<str>),
    #[error("the path {0:?} holds a NUL character")]
    NulInPath(Box<str>),
    #[error(
        "{0:?} is no group of files here; the only one is \"@system-files\", and it is not for \"execute\""
    )]
    UnknownFileGroup(Box<str>),
    #[error("{0} is no port; a port is from 0 to 65535")]
    PortOutOfRange(Box<str>),
    #[error("\"list\" adds to \"read\", which is absent and so unlimited")]
    ListWithoutRead,
    #[error("bad probe: {0}")]
    Probe(PointError),
    #[error("{0} has the same point, and a point can lead to one state only")]
    DuplicatePoint(StateName),
    #[error("\"next\" names state {to}, but the last state is {last}")]
    DanglingEdge { to: usize, last: usize },
    #[error("{syscall} has two errnos, {first} and {second}")]
    ConflictingErrnos {
        syscall: &'static str,
        first: u16,
        second: u16,
    },
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum EntryError {
    /// A syscall, group, op or errno.
    #[error(transparent)]
    Unknown(#[from] UnknownWord),
    #[error("no syscall has the number {0}")]
    UnknownNumber(u32),
    #[error("this group needs \"version\": 2")]
    GroupOfOtherVersion,
    #[error("a group takes no \"args\" or \"errno\"")]
    QualifiedGroup,
    #[error("this call is always allowed, so it takes no \"args\" or \"errno\"")]
    AlwaysAllowed,
    #[error(
        "\"args\" and \"errno\" need an entry each; the errno then answers the calls that \
         the conditions do not allow"
    )]
    ArgsWithErrno,
    #[error("the errno must be a name, or from 1 to {MAX_ERRNO}")]
    ErrnoOutOfRange,
    #[error("more conditions than the limit of {MAX_CONDITIONS}")]
    TooManyConditions,
    #[error("there is no argument {0}; \"index\" is from 0 to 5")]
    NoSuchArgument(u64),
    #[error("\"width\" is 32 or 64, not {0}")]
    UnknownWidth(u64),
    #[error("{number} does not fit in {bits} bits")]
    TooWide { number: String, bits: u32 },
    #[error("the op \"masked_eq\" needs a \"mask\"")]
    MissingMask,
    #[error("the value {value:#x} has bits outside the mask {mask:#x}, so no argument equals it")]
    ValueOutsideMask { value: u64, mask: u64 },
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum PointError {
    #[error(transparent)]
    Unknown(#[from] UnknownWord),
    #[error("no syscall has the number {0}")]
    UnknownNumber(u32),
    #[error(
        "it needs exactly one of \"symbol\", \"address\" and \"syscall\", or of \"read\" and \"exec\""
    )]
    NotOneKind,
    #[error("\"program\" and \"in\" go with \"read\" only, and \"path\" with code only")]
    StrayKey,
    #[error("{0:?} is no program's name; give the last part of the path by which it is executed")]
    BadProgram(Box<str>),
    #[error(
        "the symbol is missing; a point is [PATH:]SYMBOL[+OFFSET], PATH:0xADDRESS or syscall:NAME"
    )]
    MissingSymbol,
    #[error("an address needs the path of the file that it is in")]
    AddressWithoutPath,
    #[error("an offset goes with a symbol only")]
    OffsetWithoutSymbol,
    #[error("a syscall point takes no path")]
    SyscallWithPath,
    #[error("the path {0:?} has no \"/\"; give it in full, or begin it with \"./\"")]
    PathWithoutSlash(Box<str>),
    #[error("the path is not UTF-8, so a policy file cannot hold it")]
    PathNotUtf8,
    #[error("a path or symbol cannot hold a NUL character")]
    Nul,
    #[error(transparent)]
    PastLimit(#[from] PastLimit),
    #[error("{0:?} is not a number from 0 to 0xffffffffffffffff")]
    BadNumber(Box<str>),
}

/// How messages refer to a state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StateName {
    pub id: usize,
    pub name: Option<Box<str>>,
}

impl StateName {
    pub(crate) fn new(id: usize, name: Option<&str>) -> Self {
        let name = name.map(text::shorten);
        Self { id, name }
    }

    pub(crate) fn error(self, problem: StateError) -> PolicyError {
        PolicyError::State {
            state: self,
            problem,
        }
    }

    pub(crate) fn entry_error(self, index: usize, name: &str, problem: EntryError) -> PolicyError {
        PolicyError::Entry {
            state: self,
            position: index + 1,
            name: text::shorten(name),
            problem,
        }
    }
}

impl fmt::Display for StateName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "state {} ({name:?})", self.id),
            None => write!(f, "state {}", self.id),
        }
    }
}
