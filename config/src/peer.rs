//! The boundary: which reads are points, and which of several points a read reaches.

use alloc::string::String;

use ::syscalls::Sysno::{self, *};
use serde::{Deserialize, Serialize};

/// The calls that read from the descriptor in one of their arguments, with that argument.
/// `io_submit` has its descriptors in memory.
pub const READS: [(Sysno, usize); 8] = [
    (read, 0),
    (readv, 0),
    (preadv2, 0),
    (recvfrom, 0),
    (recvmsg, 0),
    (recvmmsg, 0),
    (splice, 0),
    (sendfile, 1),
];

/// The calls in which an idle thread waits for descriptors.
pub const WAITS: [Sysno; 7] = [
    epoll_pwait,
    epoll_pwait2,
    epoll_wait,
    poll,
    ppoll,
    pselect6,
    select,
];

/// Who is at the other end of a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    /// One that the program connected to, such as its database.
    Outgoing = 1,
    /// One that came to the program.
    Client,
    /// A client on a socket that has no connections.
    Datagram,
}

impl Peer {
    pub fn numbered(number: u32) -> Option<Peer> {
        [Self::Outgoing, Self::Client, Self::Datagram]
            .into_iter()
            .find(|&it| it as u32 == number)
    }
}

/// A read from a peer, as far as a point can ask about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    pub peer: Peer,
    /// Whether the process is a worker: a child that runs its parent's program. A daemon, whose
    /// parent has gone, is none.
    pub by_worker: bool,
}

/// Fires just before a process reads from a peer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReadPoint {
    /// The name by which the program was executed. Without one, the point is for each program
    /// that no other armed point names.
    pub program: Option<String>,
    pub clients_only: bool,
    pub workers_only: bool,
}

impl Read {
    pub fn is_from_client(self) -> bool {
        self.peer != Peer::Outgoing
    }

    /// The state to which this read by `program` leads, of those whose points are `armed`.
    /// The most particular point wins. *Raw.*
    pub fn reaches<'a>(
        self,
        program: &[u8],
        armed: impl Iterator<Item = (usize, &'a ReadPoint)> + Clone,
    ) -> Option<usize> {
        let names = |point: &ReadPoint| point.program.as_ref().map(|it| it.as_bytes() == program);
        let wanted = armed.clone().any(|(_, point)| names(point) == Some(true));
        let matching = armed.filter(|(_, point)| {
            names(point) == wanted.then_some(true)
                && (!point.clients_only || self.is_from_client())
                && (!point.workers_only || self.by_worker)
        });
        let best = matching.max_by_key(|(_, point)| (point.clients_only, point.workers_only));
        best.map(|(state, _)| state)
    }
}
