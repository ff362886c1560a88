//! Which calls race with a process's first read from a peer.
//!
//! After a restart under load a client is waiting at once. So what the idle loop did before the
//! first one in training, and what other threads did after the `listen`, may then come after it.

use std::collections::{BTreeMap, BTreeSet};

use syscomb_config::peer::WAITS;

use super::history::{Item, Need};

/// Counts a process's events.
type Time = u64;
/// A call, and the stack pointer at it.
type Wait = (u32, u64);

const MAX_WAITS: usize = 64;
/// Stands for all the threads that have ended.
const ENDED: u32 = 0;

#[derive(Default)]
pub struct Race {
    now: Time,
    /// Its first `listen`. A server of datagrams has only a last `bind`, and a worker neither.
    listened_at: Option<Time>,
    bound_at: Time,
    threads: BTreeMap<u32, Thread>,
}

#[derive(Default)]
struct Thread {
    began_at: Time,
    last_needed_at: BTreeMap<Item, Time>,
    first_waited_at: BTreeMap<Wait, Time>,
    /// When it first made the wait that it has made last.
    loop_began_at: Option<Time>,
    /// The same, as of its first accept.
    accepts_since: Option<Time>,
    created_threads_at: Vec<Time>,
}

impl Race {
    /// `need` is `None` for a call of the baseline.
    pub fn call(&mut self, tid: u32, number: u32, stack: u64, need: Option<Need>) {
        self.now += 1;
        let now = self.now;
        let thread = self.threads.entry(tid).or_insert_with(|| Thread {
            began_at: now,
            ..Thread::default()
        });
        thread
            .last_needed_at
            .extend(need.map(|need| (Item::Call(need), now)));
        match number.into() {
            libc::SYS_accept | libc::SYS_accept4 => {
                _ = thread
                    .accepts_since
                    .get_or_insert(thread.loop_began_at.unwrap_or(now))
            }
            libc::SYS_bind | libc::SYS_listen if thread.accepts_since.is_none() => {
                // It is still setting up, so what it has waited for was no client.
                (thread.first_waited_at, thread.loop_began_at) = Default::default();
                self.bound_at = now;
                if number == libc::SYS_listen as u32 {
                    self.listened_at.get_or_insert(now);
                }
            }
            libc::SYS_clone if need.is_none() && thread.created_threads_at.len() < 4096 => {
                thread.created_threads_at.push(now)
            }
            libc::SYS_exit => self.end_thread(tid),
            _ if WAITS.iter().any(|&wait| wait as u32 == number) => {
                if thread.first_waited_at.len() == MAX_WAITS {
                    thread.first_waited_at.pop_first();
                }
                thread.loop_began_at =
                    Some(*thread.first_waited_at.entry((number, stack)).or_insert(now));
            }
            _ => {}
        }
    }

    /// Of the call that the thread has just made.
    pub fn add_to_call(&mut self, tid: u32, item: Item) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.last_needed_at.insert(item, self.now);
        }
    }

    fn end_thread(&mut self, tid: u32) {
        let ended = self.threads.remove(&tid).unwrap_or_default();
        self.threads
            .entry(ENDED)
            .or_default()
            .last_needed_at
            .extend(ended.last_needed_at);
    }

    /// What may come after the read that thread `reader` is about to make.
    pub fn credit(&self, reader: u32) -> BTreeSet<Item> {
        // No client is read before these have started: the one that accepts, and the reader.
        let leads =
            |&(&tid, thread): &(&u32, &Thread)| tid == reader || thread.accepts_since.is_some();
        let leaders = self
            .threads
            .iter()
            .filter(leads)
            .map(|(_, thread)| thread.began_at);
        let began_at = leaders.min().unwrap_or(self.now + 1);
        let mut credited = BTreeSet::new();
        for (tid, thread) in &self.threads {
            let since = match leads(&(tid, thread)) {
                // Go's threads wait in one loop from the start, and any of them may do the setting up.
                true => (thread.accepts_since.or(thread.loop_began_at)).map_or(Time::MAX, |at| {
                    at.max(self.listened_at.map_or(0, |at| at + 1))
                }),
                // What a thread did before it created theirs cannot be late.
                false => {
                    let created = thread.created_threads_at.iter().rfind(|&&at| at < began_at);
                    (self.listened_at.unwrap_or(self.bound_at) + 1)
                        .max(created.copied().unwrap_or(0))
                }
            };
            let needs = thread.last_needed_at.iter();
            credited.extend(needs.filter(|&(_, &at)| at >= since).map(|(&need, _)| need));
        }
        credited
    }
}
