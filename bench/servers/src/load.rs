//! What a load tool reports.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub requests: u64,
    pub seconds: f64,
    /// The latency that nine requests in ten stayed within; none if the tool does not say.
    pub p90: Option<Duration>,
}

/// The word after `label`.
pub(crate) fn after<T: FromStr>(report: &str, label: &str) -> Result<T> {
    let rest = report.split_once(label).map(|(_, rest)| rest);
    parse(rest.and_then(|rest| rest.split_whitespace().next()))
        .with_context(|| format!("found no figure after {label:?} in {report:.2000}"))
}

/// The word before `label`.
pub(crate) fn before<T: FromStr>(report: &str, label: &str) -> Result<T> {
    let start = report.split_once(label).map(|(start, _)| start);
    parse(start.and_then(|start| start.split_whitespace().next_back()))
        .with_context(|| format!("found no figure before {label:?} in {report:.2000}"))
}

fn parse<T: FromStr>(word: Option<&str>) -> Option<T> {
    word?.trim_end_matches(',').parse().ok()
}

pub(crate) fn p90(latencies: impl IntoIterator<Item = Duration>) -> Option<Duration> {
    let mut sorted = Vec::from_iter(latencies);
    sorted.sort_unstable();
    let rank = (sorted.len() * 9).div_ceil(10);
    sorted.get(rank.checked_sub(1)?).copied()
}
