//! `trace -c`: calls and errors for each syscall.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::calls::Call;
use crate::sink::Sink;
use crate::text::Text;
use crate::vocabulary::syscall_name;

/// A program can try any 32-bit number; beyond this many, they share a row.
const MAX_ROWS: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Row {
    calls: u64,
    errors: u64,
}

#[derive(Default)]
pub(super) struct Totals {
    rows: BTreeMap<Option<u32>, Row>,
}

impl Totals {
    pub(super) fn count(&mut self, call: &Call<'_>) {
        let number = Some(call.number).filter(|&number| {
            self.rows.len() < MAX_ROWS
                || (number as usize) < MAX_ROWS
                || self.rows.contains_key(&Some(number))
        });
        let row = self.rows.entry(number).or_default();
        row.calls += 1;
        row.errors += u64::from(call.errno().is_some());
    }

    pub(super) fn write(&self, json: bool, sink: &mut Sink) {
        let mut rows: Vec<_> = (self.rows.iter())
            .map(|(number, &row)| (number.map_or("other".into(), syscall_name), row))
            .collect();
        rows.sort_by_key(|(name, row)| (Reverse(row.calls), name.clone()));
        let mut line = |text: String| sink.line(|out| out.put(&text));
        if json {
            for (name, Row { calls, errors }) in rows {
                line(format!(
                    r#"{{"syscall":"{name}","calls":{calls},"errors":{errors}}}"#
                ));
            }
            return;
        }
        let calls = rows.iter().map(|(_, row)| row.calls).sum();
        let errors = rows.iter().map(|(_, row)| row.errors).sum();
        rows.push(("total".into(), Row { calls, errors }));
        line(format!("{:>10} {:>10} syscall", "calls", "errors"));
        for (name, Row { calls, errors }) in rows {
            line(format!("{calls:>10} {errors:>10} {name}"));
        }
    }
}
