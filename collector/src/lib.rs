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
mod error;
mod execs;
mod notices;
mod outputs;
mod points;
mod presence;
mod readers;
mod region_file;
mod sink;
mod stats;
#[cfg(test)]
mod tests;
mod text;
mod torn;
mod trace;
mod violations;
mod vocabulary;
mod voice;
mod witness;
mod writers;

pub use collector::Collector;
pub use error::CollectorError;
pub use outputs::{AuditOutput, Audited, Capture, Outputs, Summary, TraceOutput};
pub use region_file::cancel_own_exec;
pub use witness::Witness;
