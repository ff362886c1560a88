//! Words from the library. Each text is said once, and then counted.

use std::collections::BTreeMap;

use syscomb_events::Task;

use crate::text::counted;
use crate::voice::Voice;

const MAX_TEXTS: usize = 256;

#[derive(Default)]
pub(crate) struct Notices {
    repeats: BTreeMap<Vec<u8>, u64>,
    unsaid: u64,
}

impl Notices {
    pub(crate) fn record(&mut self, task: Task, text: &[u8], voice: &mut Voice) {
        if let Some(repeats) = self.repeats.get_mut(text) {
            *repeats += 1;
        } else if self.repeats.len() < MAX_TEXTS {
            self.repeats.insert(text.to_vec(), 0);
            voice.say([text, format!(" (pid {})", task.pid).as_bytes()].concat());
        } else {
            self.unsaid += 1;
        }
    }

    pub(crate) fn finish(&self, voice: &mut Voice) {
        for (text, &repeats) in self.repeats.iter().filter(|(_, repeats)| **repeats > 0) {
            voice.say(
                [
                    format!("{}: ", counted(repeats, "more time")).as_bytes(),
                    text,
                ]
                .concat(),
            );
        }
        if self.unsaid > 0 {
            let unsaid = counted(self.unsaid, "notice");
            voice.say(format!(
                "left out {unsaid} after the first {MAX_TEXTS} different ones"
            ));
        }
    }
}
