//! `trace`: one line for each call, or totals at the end.

mod argument;
mod changes;
mod decode;
mod line;
mod names;
mod totals;

use syscomb_events::Event;
use syscomb_policy::Policy;

use self::changes::Changes;
use self::totals::Totals;
use crate::calls::{Calls, TracedCall};
use crate::descriptors::Descriptors;
use crate::diagnostics::Diagnostics;
use crate::sink::Sink;
use crate::vocabulary::labels;
use crate::{CollectorError, TraceOutput};

pub(crate) struct Trace {
    /// Without one, lines share standard error's buffer and so stay in order with its words.
    pub(crate) file: Option<Sink>,
    json: bool,
    totals: Option<Totals>,
    /// The policy's states, if there is one.
    labels: Vec<String>,
    descriptors: Descriptors,
    calls: Calls,
}

impl Trace {
    pub(crate) fn open(
        output: &TraceOutput,
        policy: Option<&Policy>,
    ) -> Result<Trace, CollectorError> {
        Ok(Trace {
            file: (output.file.as_ref())
                .map(|path| Sink::open("trace file", path, true))
                .transpose()?,
            json: output.json,
            totals: output.summary.then(Totals::default),
            labels: labels(policy),
            descriptors: Descriptors::inherited(),
            calls: Calls::default(),
        })
    }

    pub(crate) fn is_backlogged(&self, diagnostics: &Diagnostics) -> bool {
        (self.file.as_ref().or(diagnostics.standard_error.as_ref()))
            .is_some_and(Sink::is_backlogged)
    }

    pub(crate) fn record(&mut self, event: &Event<'_>, diagnostics: &mut Diagnostics) {
        if let Event::Forked { parent, child, .. } = *event {
            self.descriptors.child_started(parent.pid, child);
        }
        let mut calls = std::mem::take(&mut self.calls);
        calls.take(event, |call| self.write(call, diagnostics));
        self.calls = calls;
    }

    pub(crate) fn finish(&mut self, diagnostics: &mut Diagnostics) {
        std::mem::take(&mut self.calls).finish(|call| self.write(call, diagnostics));
        if let Some(totals) = &self.totals
            && let Some(sink) = self.file.as_mut().or(diagnostics.standard_error.as_mut())
        {
            totals.write(self.json, sink);
        }
    }

    fn write(&mut self, call: &TracedCall<'_>, diagnostics: &mut Diagnostics) {
        if let Some(totals) = &mut self.totals {
            return totals.count(call);
        }
        // Arguments are named as they were before the call, and its result as after.
        let descriptors = self.descriptors.of(call.task.pid);
        let changes = Changes::of(call, descriptors);
        if let Some(sink) = self.file.as_mut().or(diagnostics.standard_error.as_mut()) {
            let context = decode::Context {
                descriptors,
                created: &changes,
                state: self.labels.get(call.state as usize).map(String::as_str),
            };
            sink.line(|out| {
                if self.json {
                    line::json(call, &context, out)
                } else {
                    line::text(call, &context, out)
                }
            });
        }
        for (fd, descriptor) in changes.entries.into_iter().flatten() {
            self.descriptors.set(call.task.pid, fd, descriptor);
        }
        self.descriptors.follow(call);
    }
}
