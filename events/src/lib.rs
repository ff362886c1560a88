//! The shared memory through which observations leave a process.
//!
//! Every interposed process maps one [`Region`] and posts [`Event`]s to it; one
//! collector takes them out with a [`Reader`].
//!
//! The posting side runs between a syscall site and the kernel, so it uses no
//! libc, syscalls, locks or allocation, and cannot panic. Any process that maps
//! the region can write any byte of it, so neither side trusts what it reads
//! there: indices are masked, loops are bounded and waits time out.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod arguments;
mod audit_event;
mod audited;
mod bitmaps;
mod capture;
mod concurrent_states;
mod encoding;
mod event;
mod execs;
mod frame;
mod interned;
mod learned;
mod point_files;
mod reader;
mod region;
mod ring;

pub mod signatures;
mod tallies;
mod task_states;
mod training;
mod usage;

pub use arguments::{argument_count, own_arguments, tested_bits};
pub use audit_event::{AuditEvent, Creation, Ends, FileName, Inode, Naming, Task};
pub use audited::{AuditNote, Base, Gap, is_announced, is_audited};
pub use capture::{CAPTURE_LIMIT, Piece, capture, pieces};
pub use concurrent_states::ConcurrentStates;
pub use event::{Abi, Answer, Event, Notes, Outcome, Stats, ViolationKind};
pub use frame::Frame;
pub use learned::Learned;
pub use point_files::PointFiles;
pub use reader::{Next, Reader};
pub use region::{Region, Ticket, cycles};

pub use tallies::{THREADS_PER_KEY, Tally, VARIANTS_PER_KEY};
pub use task_states::TaskStates;
pub use training::{Holding, Holdings, Note, Step};
pub use usage::{Manner, Use};
