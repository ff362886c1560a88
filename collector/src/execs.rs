//! Execs that began, and after which the library was never entered.

use std::collections::BTreeMap;

use syscomb_events::Region;

use crate::pidfd::is_running;
use crate::text::counted;

const REPORTED_SINGLY: u64 = 8;
/// How many reviews an exec may take. A pid from another namespace can look dead.
const REVIEWS_IF_DEAD: u8 = 2;
const REVIEWS_IF_ALIVE: u8 = 10;

pub(crate) struct Execs {
    /// Whether the user asked for anything that such a program escapes.
    worth_saying: bool,
    /// How often each has been seen in a row.
    seen: BTreeMap<u32, u8>,
    pub(crate) unentered: u64,
}

impl Execs {
    pub(crate) fn new(worth_saying: bool) -> Execs {
        Execs {
            worth_saying,
            seen: BTreeMap::new(),
            unentered: 0,
        }
    }

    /// Frees the places of those that will not end. Returns what to say of them.
    pub(crate) fn review(&mut self, region: &Region) -> Vec<String> {
        let (earlier, mut words) = (std::mem::take(&mut self.seen), Vec::new());
        for pid in region.begun_execs() {
            let count = earlier.get(&pid).unwrap_or(&0) + 1;
            if count >= REVIEWS_IF_ALIVE || count >= REVIEWS_IF_DEAD && !is_running(pid) {
                words.extend(self.give_up(pid, region));
            } else {
                self.seen.insert(pid, count);
            }
        }
        words
    }

    pub(crate) fn finish(&mut self, region: &Region) -> Vec<String> {
        let mut words = Vec::from_iter(
            region
                .begun_execs()
                .filter_map(|pid| self.give_up(pid, region)),
        );
        if self.worth_saying && self.unentered > REPORTED_SINGLY {
            let total = counted(self.unentered, "exec");
            words.push(format!(
                "in all, the library was never entered after {total}"
            ));
        }
        words
    }

    fn give_up(&mut self, pid: u32, region: &Region) -> Option<String> {
        region.cancel_exec(pid);
        self.unentered += 1;
        (self.worth_saying && self.unentered <= REPORTED_SINGLY).then(|| {
            format!(
                "the library was never entered after an exec in pid {pid}: the program \
             ended while it was being loaded, or ran without the interposer"
            )
        })
    }
}
