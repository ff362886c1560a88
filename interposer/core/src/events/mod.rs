//! Telling the collector what happened.

pub mod audit;
pub mod calls;
pub mod learning;
pub mod report;
pub mod stats;
pub mod status;
pub mod trace;
