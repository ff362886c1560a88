//! Words from the library. Each text is said once, and then counted.

use std::collections::BTreeMap;

use syscomb_events::Task;

use crate::diagnostics::Diagnostics;
use crate::text::counted;

const MAX_TEXTS: usize = 256;

#[derive(Default)]
pub(crate) struct Notices {
    repeats: BTreeMap<Vec<u8>, u64>,
    left_out: u64,
}

impl Notices {
    /// Returns whether it was said now.
    pub(crate) fn record(
        &mut self,
        task: Task,
        text: &[u8],
        diagnostics: &mut Diagnostics,
    ) -> bool {
        if let Some(repeats) = self.repeats.get_mut(text) {
            *repeats += 1;
        } else if self.repeats.len() < MAX_TEXTS {
            self.repeats.insert(text.to_vec(), 0);
            diagnostics.say([text, format!(" (pid {})", task.pid).as_bytes()].concat());
            return true;
        } else {
            self.left_out += 1;
        }
        false
    }

    pub(crate) fn finish(&self, diagnostics: &mut Diagnostics) {
        for (text, &repeats) in self.repeats.iter().filter(|(_, repeats)| **repeats > 0) {
            diagnostics.say(
                [
                    format!("{}: ", counted(repeats, "more time")).as_bytes(),
                    text,
                ]
                .concat(),
            );
        }
        if self.left_out > 0 {
            let left_out = counted(self.left_out, "notice");
            diagnostics.say(format!(
                "left out {left_out} after the first {MAX_TEXTS} different ones"
            ));
        }
    }
}
