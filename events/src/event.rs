//! What a process can tell the collector.

use crate::audit_event::{AuditEvent, Task};
use crate::audited::AuditNote;
use crate::frame::Frame;
use crate::training::Note;
use crate::usage::Use;

/// A way into the kernel other than the x86-64 syscall table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    I386,
    X32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViolationKind {
    Syscall { number: u32, args: [u64; 6] },
    Foreign { number: u32, abi: Abi },
    Transition { to: u32 },
}

/// What was done about a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// For a transition: the state stayed as it was.
    Errno(u16),
    Killed,
    /// Nothing stopped the call, so it may have had its effect before the process was killed.
    KilledLate,
    Allowed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub slow_path_calls: u64,
    pub sites_call_rax: u64,
    pub sites_detoured: u64,
    pub sites_left: u64,
}

/// How a traced call ended. Results are the kernel's: an error is `-errno`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Returned(i64),
    Denied(i64),
    Killed,
    /// An exit, a return from a signal handler, or an exec that is not followed.
    NoReturn,
    /// An exec, whose result comes in [`Event::ExecEnded`].
    Pending,
}

/// What an audit needs of a call, beside its arguments and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notes {
    /// From [`crate::cycles`], or zero if the program has turned that clock off.
    pub cycles: u64,
    /// Whether an `open` made its file, if the library has found out.
    pub created: Option<bool>,
}

impl Notes {
    pub const NONE: Notes = Notes {
        cycles: 0,
        created: None,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    Violation {
        task: Task,
        state: u32,
        kind: ViolationKind,
        /// The file or port that was refused, where the call itself is not.
        usage: Option<Use<'a>>,
        answer: Answer,
        /// The site, then the return addresses of its callers.
        frames: [Option<Frame<'a>>; 4],
        /// From [`crate::Tally::Report`].
        tally: Option<u32>,
    },
    Call {
        task: Task,
        state: u32,
        number: u32,
        args: [u64; 6],
        outcome: Outcome,
        /// From [`crate::capture`].
        captured: &'a [u8],
        notes: Notes,
    },
    /// `task` is as in the pending call.
    ExecEnded {
        task: Task,
        result: i64,
    },
    /// A traced child's first word. Its calls can overtake the parent's `fork`,
    /// and always overtake a `vfork`, so this says whose descriptors it has.
    Forked {
        parent: Task,
        child: u32,
        state: u32,
        notes: Notes,
    },
    AuditNote {
        task: Task,
        state: u32,
        /// As in [`Notes`].
        cycles: u64,
        event: AuditNote<'a>,
    },
    /// From the guard only. It cannot cross the region, so no program can forge one.
    Audit {
        task: Task,
        state: u32,
        /// Nanoseconds on `CLOCK_MONOTONIC`.
        time: u64,
        event: AuditEvent<'a>,
        /// `Returned`, `Denied` or `Killed`.
        outcome: Outcome,
    },
    Training {
        task: Task,
        state: u32,
        history: u64,
        note: Note<'a>,
    },
    /// Cumulative counters, sent at the start and on each change.
    Stats {
        pid: u32,
        stats: Stats,
        last: bool,
    },
    /// Words for the user.
    Notice {
        task: Task,
        text: &'a [u8],
    },
    /// The same, about calls that will go unseen.
    Loss {
        task: Task,
        text: &'a [u8],
    },
    PointResolved {
        state: u32,
        object: &'a [u8],
    },
    PointFired {
        state: u32,
        object: &'a [u8],
    },
    /// Asks for the counts of repeated violations to be written now.
    /// [`crate::Region::await_written`] posts it.
    Settle,
}
