//! Drains events and writes reports, traces and statistics.
