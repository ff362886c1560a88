//! Drains events and writes reports, traces, audit records and statistics.
//!
//! The collector runs unfiltered, either inside the `syscomb` command or as a
//! process of its own ([`Collector::detach`]). The program can write anything
//! into the region, so nothing read there may cause a panic, and every table
//! that it feeds has a bound. Losing the collector loses reports, never
//! enforcement. The formats are described in `docs/reports.md`.

mod address;
mod audit;
mod backoff;
mod calls;
mod collector;
mod descriptors;
mod detach;
mod diagnostics;
mod error;
mod event_source;
mod execs;
mod liveness;
mod losses;
mod memory_file;
mod notices;
mod output_file;
mod outputs;
mod partial_line;
mod pidfd;
mod points;
mod private_code;
mod process;
mod readers;
mod region_file;
mod sink;
mod stats;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod trace;
mod truncation;
mod violations;
mod vocabulary;
mod writers;

pub use collector::Collector;
pub use detach::fork_daemon;
pub use diagnostics::Diagnostics;
pub use error::CollectorError;
pub use event_source::EventSource;
pub use memory_file::{blank_file, fill_and_seal, sealed_file, sealed_program};
pub use outputs::{AuditOutput, Audited, Capture, Outputs, Summary, TraceOutput};
pub use pidfd::Process;
pub use process::{exit, open_descriptors};
pub use readers::Learner;
pub use region_file::cancel_own_exec;
pub use stream::is_connection;
pub use violations::caller_in;
