//! The states of whole processes, and what each needs.

use std::collections::BTreeSet;

use syscomb_config::classes::{O_CREAT, PROT_EXEC};
use syscomb_config::peer::{Peer, Read};
use syscomb_events::Holding;
use syscomb_policy::{Entry, Group, Mode, Notes, Point, State};

use super::history::{History, Item, NodeId, Step};
use super::needs::{Needs, Reason};
use super::placement::Place;

#[derive(Clone, Copy)]
pub struct Tolerance {
    pub is_strict: bool,
    pub has_wide_start: bool,
    pub mode: Mode,
}

/// Fills in `states`, which have only names and points.
pub fn fill(states: &mut [State], history: &History, places: &[Place], tolerance: Tolerance) {
    let mut needs = vec![Needs::default(); states.len()];
    for (id, (node, place)) in history.nodes.iter().zip(places).enumerate() {
        let way = [&[places[node.parent].state], &place.entered[..]].concat();
        way.array_windows()
            .for_each(|&[from, to]| states[from].next.push(to));
        for (&(_, need), caller) in &node.needs {
            needs[place.state].add(need, Reason::seen(caller));
        }
        if let (Step::Read(read), [_, ..]) = (&node.step, &place.entered[..]) {
            credit(&mut needs[place.state], history, id);
            grant(
                &mut needs[place.state],
                history,
                id,
                *read,
                tolerance.is_strict,
            );
            note_sharing(&mut states[place.state].notes, history, id);
        }
    }
    name_processes(states, history, places);
    for (id, _) in history
        .reads()
        .filter(|&(id, _)| places[id].serves_in.is_none())
    {
        let note = format!(
            "in training {} read from a peer in this state",
            history.nodes[id].program
        );
        states[places[id].state]
            .notes
            .seen
            .entry(Notes::PEER.to_owned())
            .or_insert(note);
    }
    // A process that has met no peer yet may idle, and be shut down, as one that has.
    for (id, state) in states
        .iter()
        .enumerate()
        .rev()
        .filter(|_| tolerance.mode == Mode::LeastPrivilege)
    {
        for &to in state
            .next
            .iter()
            .filter(|&&to| matches!(states[to].probe, Some(Point::Read(_))))
        {
            let later = needs[to].clone();
            needs[id].absorb(&later);
        }
    }
    (states[0].syscalls).extend(
        tolerance
            .has_wide_start
            .then_some(Entry::Group(Group::SystemServiceV2)),
    );
    states
        .iter_mut()
        .zip(needs)
        .for_each(|(state, needs)| needs.write_to(state));
}

/// What raced with the read at `id`, and all that a child does whose fork did.
fn credit(needs: &mut Needs, history: &History, id: NodeId) {
    for item in &history.nodes[id].credited {
        let &Item::Call(need) = item else { continue };
        let mut earlier = history.path(id).flat_map(|node| &node.needs);
        let caller = earlier.find_map(|(key, caller)| caller.clone().filter(|_| key.1 == need));
        needs.add(need, Reason::Credited(caller));
    }
    for (key, caller) in raced_children(history, id)
        .into_iter()
        .flat_map(|child| &history.nodes[child].needs)
    {
        needs.add(key.1, Reason::Credited(caller.clone()));
    }
}

/// The nodes of the children whose fork raced with the read at `id`.
pub fn raced_children(history: &History, id: NodeId) -> BTreeSet<NodeId> {
    let (node, mut family) = (&history.nodes[id], BTreeSet::new());
    let forks = |item: &Item| matches!(item, &Item::Call((number, _)) if [libc::SYS_clone, libc::SYS_fork, libc::SYS_vfork].contains(&number.into()));
    if node.credited.iter().any(forks) {
        for (other, child) in history.nodes.iter().enumerate() {
            if family.contains(&child.parent)
                || child.parent == node.parent && child.step == Step::Fork
            {
                family.insert(other);
            }
        }
    }
    family
}

/// What the process held at the read says what it will need.
fn grant(needs: &mut Needs, history: &History, id: NodeId, read: Read, is_strict: bool) {
    const UNIX_STREAM: [u64; 6] = [libc::AF_UNIX as u64, libc::SOCK_STREAM as u64, 0, 0, 0, 0];
    let holds = |holding| history.nodes[id].holdings.has(holding);
    let need = |call: libc::c_long, third: u64| (call as u32, [0, 0, third, 0, 0, 0]);
    let open = |flags: i32, more| need(libc::SYS_openat, flags as u64 | more);
    // It cannot open again what it was only given.
    let has_opened_log = history.path(id).any(|node| node.opens_to_append);
    let log = "held a file open for appending, and logs get reopened";
    let reads_files = history
        .path(id)
        .flat_map(|node| node.needs.keys())
        .any(|key| key.1 == open(libc::O_RDONLY, 0));
    let grants = [
        (
            holds(Holding::Listener),
            need(libc::SYS_accept4, 0),
            "held a listening socket",
        ),
        // Told to stop, a worker of php-fpm puts one in its listener's place. It connects to nothing.
        (
            holds(Holding::Listener) && read.by_worker,
            (libc::SYS_socket as u32, UNIX_STREAM),
            "was a worker with a listener, which it may swap for an idle socket",
        ),
        (
            holds(Holding::DatagramSocket) || read.peer == Peer::Datagram,
            need(libc::SYS_sendto, 0),
            "held a datagram socket",
        ),
        (
            holds(Holding::WritableCode),
            need(libc::SYS_mprotect, PROT_EXEC),
            "held memory that is writable and executable",
        ),
        (
            holds(Holding::AppendOnlyFile) && has_opened_log,
            open(libc::O_WRONLY, O_CREAT),
            log,
        ),
        (
            holds(Holding::AppendedFile) && has_opened_log,
            open(libc::O_RDWR, O_CREAT),
            log,
        ),
        (
            reloads_itself(history, id, read) && reads_files && !is_strict,
            open(libc::O_RDONLY, 0),
            "handled SIGHUP, on which it will read its files again",
        ),
    ];
    for (_, need, words) in grants.into_iter().filter(|&(applies, ..)| applies) {
        needs.add(need, Reason::Held(words));
    }
}

pub fn reloads_itself(history: &History, id: NodeId, read: Read) -> bool {
    let holdings = history.nodes[id].holdings;
    !read.by_worker
        && holdings.has(Holding::HangupHandler)
        && !holdings.has(Holding::RuntimesHandlers)
}

fn note_sharing(notes: &mut Notes, history: &History, id: NodeId) {
    for (holding, key, words) in [
        (
            Holding::SharedMemory,
            Notes::SHARED_MEMORY,
            "in training it held writable shared memory",
        ),
        (
            Holding::Channel,
            Notes::CHANNEL,
            "in training it held a pipe or a socket pair",
        ),
    ] {
        if history.nodes[id].holdings.has(holding) {
            notes.seen.insert(key.to_owned(), words.to_owned());
        }
    }
}

/// Where a process enters a state; and in a server's start, those that are still there once peers come.
fn name_processes(states: &mut [State], history: &History, places: &[Place]) {
    let workers = history.reads().filter(|(_, read)| read.by_worker);
    let forks = workers.filter_map(|(id, _)| history.path(id).find(|node| node.step == Step::Fork));
    let masters = BTreeSet::from_iter(forks.map(|fork| history.birth_of(fork.parent)));
    let has_peers = history.reads().next().is_some();
    for (id, (node, place)) in history.nodes.iter().zip(places).enumerate().skip(1) {
        let birth = history.birth_of(id);
        let role = match node.step {
            Step::Read(read) if read.by_worker && !place.entered.is_empty() => " worker",
            _ if !has_peers || !place.entered.is_empty() => "",
            Step::Exec if place.serves_in.is_some() => "",
            _ if place.serves_in.is_some() || !node.is_stayed_in => continue,
            _ if masters.contains(&birth) => " master",
            _ if birth != 0 && history.nodes[birth].program == node.program => " child",
            _ => "",
        };
        states[place.state]
            .notes
            .processes
            .insert(format!("{}{role}", node.program));
    }
}
