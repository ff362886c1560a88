//! `trace -c`: calls and errors for each syscall.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::calls::TracedCall;
use crate::sink::Sink;
use crate::text::Append;
use crate::vocabulary::syscall_name;

/// A program can try any 32-bit number; beyond this many, they share a row.
const MAX_ROWS: usize = 4096;

#[derive(Default, Serialize)]
struct Row {
    syscall: Cow<'static, str>,
    calls: u64,
    errors: u64,
}

#[derive(Default)]
pub(super) struct Totals {
    rows: BTreeMap<Option<u32>, Row>,
}

impl Totals {
    pub(super) fn count(&mut self, call: &TracedCall<'_>) {
        let number = Some(call.number).filter(|&number| {
            self.rows.len() < MAX_ROWS
                || (number as usize) < MAX_ROWS
                || self.rows.contains_key(&Some(number))
        });
        let row = self.rows.entry(number).or_insert_with(|| Row {
            syscall: number.map_or("other".into(), syscall_name),
            ..Row::default()
        });
        row.calls += 1;
        row.errors += u64::from(call.errno().is_some());
    }

    pub(super) fn write(&self, json: bool, sink: &mut Sink) {
        let mut rows = Vec::from_iter(self.rows.values());
        rows.sort_by_key(|row| (Reverse(row.calls), &row.syscall));
        if json {
            return (rows.iter()).for_each(|row| sink.line(|out| syscomb_records::write(row, out)));
        }
        let total = Row {
            syscall: "total".into(),
            calls: rows.iter().map(|row| row.calls).sum(),
            errors: rows.iter().map(|row| row.errors).sum(),
        };
        let mut line = |text: String| sink.line(|out| out.put(&text));
        line(format!("{:>10} {:>10} syscall", "calls", "errors"));
        for row in rows.into_iter().chain([&total]) {
            line(format!(
                "{:>10} {:>10} {}",
                row.calls, row.errors, row.syscall
            ));
        }
    }
}
