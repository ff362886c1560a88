//! From the events of a training run to its history. The program can forge them, so every table
//! here has a bound.

use std::collections::BTreeMap;

use syscomb_collector::caller_in;
use syscomb_config::classes::{O_APPEND, class_of};
use syscomb_events::{self as events, Event, Frame, Note, Task};
use syscomb_policy::{Entries, Entry, Group, MAX_STATES, Table, Verdict, syscalls};

use super::history::{History, Item, Need, Node, NodeId, Step, Use, UseId};
use super::race::Race;

const MAX_NODES: usize = 1 << 16;
const MAX_PROCESSES: usize = 1 << 16;
const MAX_NEEDS: usize = 1 << 20;
const MAX_USES: usize = 1 << 17;
const MAX_NAME: usize = 255;

pub struct Recorder {
    history: History,
    /// By the hash that the events carry.
    ids: BTreeMap<u64, NodeId>,
    live: BTreeMap<u32, Process>,
    baseline: Table,
    /// Tasks that were running already get no ENOSYS, and so use no fallback.
    has_fallbacks: bool,
    has_met_peer: bool,
    needs: usize,
    uses: BTreeMap<Use, UseId>,
    callers: BTreeMap<Vec<(Vec<u8>, u64)>, Option<String>>,
}

#[derive(Default)]
struct Process {
    node: NodeId,
    parent: u32,
    /// Until it has read from a client.
    race: Option<Race>,
    /// Those that it has made as a worker.
    reads: Vec<NodeId>,
}

impl Recorder {
    pub fn new(has_fallbacks: bool) -> Recorder {
        Recorder {
            history: History {
                nodes: vec![Node::default()],
                ..History::default()
            },
            ids: BTreeMap::new(),
            live: BTreeMap::new(),
            baseline: Table::of(&[Entry::Group(Group::Baseline)]),
            has_fallbacks,
            has_met_peer: false,
            needs: 0,
            uses: BTreeMap::new(),
            callers: BTreeMap::new(),
        }
    }

    pub fn take(&mut self, event: Event<'_>) {
        let Event::Training {
            task,
            state,
            history,
            note,
        } = event
        else {
            return;
        };
        let node = self.ids.get(&history).copied().unwrap_or(0);
        match note {
            Note::Call {
                number,
                args,
                stack,
                frames,
            } => {
                let is_need = self.is_need(number, &args);
                let need = is_need.then(|| (number, class_of(number, &args)));
                if let Some(need) = need.filter(|_| (state as usize) < MAX_STATES) {
                    self.add_need(node, (state as usize, need), &frames);
                }
                if let Some(race) = self.live.get_mut(&task.pid).and_then(|it| it.race.as_mut()) {
                    race.call(task.tid, number, stack, need);
                }
                self.follow(task.pid, node, number, &args);
            }
            Note::Use(usage) => self.add_use(task, node, state as usize, usage),
            Note::Step { step, to } => self.step(task, node, step, to),
            Note::Hangup => self.history.has_hangup = true,
        }
    }

    pub fn finish(&mut self) -> History {
        for process in self.live.values() {
            self.history.nodes[process.node].is_stayed_in = true;
        }
        std::mem::take(&mut self.history)
    }

    fn is_need(&mut self, number: u32, args: &[u64; 6]) -> bool {
        if self.has_fallbacks && syscalls::WITH_FALLBACK.contains(&number) {
            self.history.refused.insert(number);
            return false;
        }
        syscalls::name(number).is_some() && self.baseline.verdict(number, args) != Verdict::Allow
    }

    fn add_need(&mut self, node: NodeId, key: (usize, Need), frames: &[Option<Frame>; 4]) {
        let needs = &mut self.history.nodes[node].needs;
        if !needs.contains_key(&key) {
            self.needs += 1;
            if self.needs > MAX_NEEDS {
                self.history.has_overflowed = true;
                return;
            }
        }
        let caller = needs.entry(key).or_default();
        if caller.is_none() && frames[0].is_some() && self.callers.len() < MAX_NODES {
            let places = frames
                .iter()
                .flatten()
                .map(|frame| (frame.object.to_vec(), frame.address));
            caller.clone_from(
                self.callers
                    .entry(places.collect())
                    .or_insert_with(|| caller_in(frames)),
            );
        }
    }

    fn add_use(&mut self, task: Task, node: NodeId, state: usize, usage: events::Use) {
        let usage = Use {
            access: usage.access,
            path: usage.path.to_vec(),
            port: usage.port,
            manner: usage.manner,
            changes_folder: usage.changes_folder,
            destination: usage.destination.to_vec(),
        };
        let history = &mut self.history;
        if self.needs > MAX_NEEDS || self.uses.len() == MAX_USES && !self.uses.contains_key(&usage)
        {
            history.has_overflowed = true;
            return;
        } else if usage.path.contains(&0) || state >= MAX_STATES {
            return;
        }
        let id = *self.uses.entry(usage).or_insert_with_key(|usage| {
            history
                .changed
                .extend(usage.changes_folder.then(|| usage.path.clone()));
            history.uses.push(usage.clone());
            history.uses.len() - 1
        });
        self.needs += usize::from(history.nodes[node].uses.insert((state, id)));
        if let Some(race) = self.live.get_mut(&task.pid).and_then(|it| it.race.as_mut()) {
            race.add_to_call(task.tid, Item::Use(id));
        }
    }

    fn follow(&mut self, pid: u32, node: NodeId, number: u32, args: &[u64; 6]) {
        let nodes = &mut self.history.nodes;
        match number.into() {
            libc::SYS_open => nodes[node].opens_to_append |= args[1] & O_APPEND != 0,
            libc::SYS_openat => nodes[node].opens_to_append |= args[2] & O_APPEND != 0,
            libc::SYS_listen => self.history.has_listened = true,
            libc::SYS_accept | libc::SYS_accept4 => {
                self.history.has_listened = true;
                self.check_if_daemon(pid);
            }
            libc::SYS_exit_group => {
                self.live.remove(&pid);
                nodes[node].is_stayed_in |= self.has_met_peer;
            }
            _ => {}
        }
    }

    /// A daemon passes for a worker while its launcher waits for it. One that goes on serving when
    /// its parent has gone never was one.
    fn check_if_daemon(&mut self, pid: u32) {
        let orphan = self
            .live
            .get(&pid)
            .filter(|it| !self.live.contains_key(&it.parent));
        for &id in orphan.into_iter().flat_map(|process| &process.reads) {
            if let Step::Read(read) = &mut self.history.nodes[id].step {
                read.by_worker = false;
            }
        }
    }

    fn step(&mut self, task: Task, from: NodeId, step: events::Step, to: u64) {
        let node = self.node_after(from, step, to);
        if self.live.len() == MAX_PROCESSES {
            self.live.pop_first();
        }
        let process = self.live.entry(task.pid).or_default();
        process.node = node;
        match step {
            events::Step::Fork(parent) => {
                *process = Process {
                    node,
                    parent,
                    race: Some(Race::default()),
                    reads: Vec::new(),
                };
                self.check_if_daemon(parent);
            }
            events::Step::Exec(_) => process.race = Some(Race::default()),
            events::Step::Point(_) => {}
            events::Step::Read(read, holdings) => {
                let credited = process.race.iter().flat_map(|race| race.credit(task.tid));
                self.history.nodes[node].credited.extend(credited);
                self.history.nodes[node].holdings.absorb(holdings);
                process.race.take_if(|_| read.is_from_client());
                process
                    .reads
                    .extend((read.by_worker && process.reads.len() < 4).then_some(node));
                self.has_met_peer = true;
                self.check_if_daemon(task.pid);
            }
        }
    }

    fn node_after(&mut self, parent: NodeId, step: events::Step, hash: u64) -> NodeId {
        let nodes = &mut self.history.nodes;
        if let Some(&known) = self.ids.get(&hash) {
            return known;
        } else if nodes.len() == MAX_NODES {
            self.history.has_overflowed = true;
            return 0;
        }
        let mut program = nodes[parent].program.clone();
        let step = match step {
            events::Step::Fork(_) => Step::Fork,
            events::Step::Point(state) => Step::Point(state as usize),
            events::Step::Read(read, _) => Step::Read(read),
            events::Step::Exec(name) => {
                program = String::from_utf8_lossy(&name[..name.len().min(MAX_NAME)]).into_owned();
                if parent == 0 { Step::Start } else { Step::Exec }
            }
        };
        nodes.push(Node {
            parent,
            step,
            program,
            ..Node::default()
        });
        *self.ids.entry(hash).or_insert(nodes.len() - 1)
    }
}
