//! The points that are events in a process's life: a read from a peer, and the start of a program.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::peer::{Peer, READS, Read};
use syscomb_config::{Action, Point, Purpose};
use syscomb_events::Step;

use super::sockets::Socket;
use super::{holdings, transition};
use crate::events::learning;
use crate::events::report::notice;
use crate::state::Thread;
use crate::state::process::program;
use crate::state::run::run;
use crate::sys::{Errno, Syscall, call, memory, number};

/// Before a call is checked.
pub fn at_call(thread: &Thread, call: &Syscall) {
    let has_met_client = || thread.process().met.load(SeqCst) >= Peer::Client as u8;
    if !run().watches_peers(thread.state()) {
        return;
    }
    if call.number == number!(SYS_connect) {
        let _ = Socket::at(thread, call.args[0]).map(Socket::note_connect);
    } else if !(run().config.learns_tolerantly && has_met_client())
        && let Some(peer) = sources(call).filter_map(|it| peer_at(thread, it)).max()
    {
        meet(thread, peer);
    }
}

/// The descriptors that `call` reads from.
fn sources(call: &Syscall) -> impl Iterator<Item = u64> {
    const IOCB_READS: [u16; 2] = [0, 7];
    let plain = READS.iter().find(|&&(each, _)| each as u32 == call.number);
    let [_, count, list, ..] = call.args;
    let count = if call.number == number!(SYS_io_submit) {
        count
    } else {
        0
    };
    // The third word of an `iocb` has its operation and its descriptor.
    let submitted = (0..count).map_while(move |index| {
        let block: u64 = memory::read(list.wrapping_add(8 * index)).ok()?;
        memory::read::<u64>(block.wrapping_add(16)).ok()
    });
    let submitted = submitted.filter(|&word| IOCB_READS.contains(&(word as u16)));
    submitted
        .map(|word| word >> 32)
        .chain(plain.map(|&(_, index)| call.args[index]))
}

fn peer_at(thread: &Thread, descriptor: u64) -> Option<Peer> {
    match Socket::at(thread, descriptor) {
        Ok(socket) => socket.peer(),
        // It cannot ask, and so assumes what leaves the least.
        Err(Errno(libc::EPERM)) if !run().config.learns_tolerantly => Some(Peer::Client),
        Err(_) => None,
    }
}

fn meet(thread: &Thread, peer: Peer) {
    let (config, process) = (&run().config, thread.process());
    let read = Read {
        peer,
        by_worker: is_worker(thread, peer),
    };
    let is_news = || process.met.fetch_max(peer as u8, SeqCst) < peer as u8;
    if config.learns_tolerantly {
        if is_news() {
            learning::record_step(thread, Step::Read(read, holdings::of(thread)));
        }
        return;
    }
    // A client is a peer too, so one read may lead through two points.
    for _ in 0..2 {
        let points = armed(thread).filter_map(|(to, point)| match point {
            Point::Read(point) => Some((to, point)),
            _ => None,
        });
        if let Some(to) = read.reaches(program(), points) {
            transition::move_process(thread, to);
        }
    }
    // A master's control socket is no news in production. A process without workers is no master.
    let is_worth_saying = config.purpose == Purpose::Apply(Action::Log)
        || read.is_from_client() && !process.has_forked.load(SeqCst);
    let state = &config.states[thread.state()];
    if state.is_wide && is_worth_saying && is_news() {
        notice!(
            thread,
            "warning: \"{}\" reads from a peer in the wide state \"{}\", as no point is for this \
             process; unless it is a master, learn again with it running this way",
            program().escape_ascii(),
            state.label.escape_debug()
        );
    }
}

fn armed(thread: &Thread) -> impl Iterator<Item = (usize, &'static Point)> + Clone + use<> {
    let (states, from) = (&run().config.states, thread.state());
    let next = states[from].next.iter().filter(move |&&to| to != from);
    next.filter_map(|&to| Some((to, states[to].point.as_ref()?)))
}

/// A worker whose master has died looks like a daemon. When enforcing, one that has no children
/// and reads from a client is taken for the worker, so that it does not serve wide.
fn is_worker(thread: &Thread, peer: Peer) -> bool {
    let lineage = thread.process().lineage();
    // SAFETY: touches no memory.
    let parent = unsafe { thread.runtime_call(call!(SYS_getppid)) }.ok();
    let is_orphan =
        !run().config.learns_tolerantly && peer != Peer::Outgoing && !lineage.has_forked;
    lineage.master != 0 && (is_orphan || parent.is_none_or(|pid| pid == lineage.master.into()))
}

/// Before the program's own code runs. It `is_later` if another has passed its entry point before.
pub fn at_program_start(thread: &Thread, is_later: bool) {
    learning::record_step(thread, Step::Exec(program()));
    let names_it = |(_, point): &(_, &Point)| matches!(point, Point::Exec(name) if name.as_bytes() == program());
    if run().config.is_process_scope
        && is_later
        && let Some((to, _)) = armed(thread).find(names_it)
    {
        transition::move_process(thread, to);
    }
}
