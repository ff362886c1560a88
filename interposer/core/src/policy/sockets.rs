//! Asking the kernel who is at the other end of a descriptor.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use libc::*;
use syscomb_config::peer::Peer;

use crate::state::Thread;
use crate::sys::{Errno, Syscall, call};

const RESOLVER_PORT: u16 = 53;

/// The cookies of the sockets that this program last connected. Only that tells one from a socket
/// that was accepted, so one that is forgotten, or came from elsewhere, counts as a client.
static CONNECTED: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; _];
static CONNECTS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub struct Socket<'a> {
    thread: &'a Thread,
    descriptor: u64,
    pub family: i32,
}

impl<'a> Socket<'a> {
    /// Fails with `EPERM` if the program's own filter forbids asking.
    pub fn at(thread: &'a Thread, descriptor: u64) -> Result<Socket<'a>, Errno> {
        let socket = Socket {
            thread,
            descriptor,
            family: 0,
        };
        Ok(Socket {
            family: socket.option(SO_DOMAIN)? as i32,
            ..socket
        })
    }

    pub fn option(self, name: i32) -> Result<u32, Errno> {
        let (mut value, mut length) = (0u64, 8u32);
        let ask = call!(
            SYS_getsockopt,
            self.descriptor,
            SOL_SOCKET,
            name,
            &raw mut value,
            &raw mut length
        );
        // SAFETY: the kernel writes within the two locals.
        unsafe { self.thread.runtime_call(ask) }.map(|_| value as u32)
    }

    /// The length of its own address or its peer's, and the port if that has one.
    fn address(self, number: c_long) -> Result<(u32, u16), Errno> {
        let (mut start, mut length) = ([0u16; 2], 4u32);
        let args = [
            self.descriptor,
            &raw mut start as u64,
            &raw mut length as u64,
        ];
        // SAFETY: the kernel writes within the two locals.
        unsafe { self.thread.runtime_call(Syscall::new(number as u32, &args)) }?;
        Ok((length, u16::from_be(start[1])))
    }

    pub fn has_name(self) -> bool {
        !matches!(self.address(SYS_getsockname), Ok((..=2, _)))
    }

    /// Whether it can receive from, and send to, any address.
    pub fn is_connectionless(self) -> bool {
        let has_connections = matches!(
            self.option(SO_TYPE).map(|it| it as i32),
            Ok(SOCK_STREAM | SOCK_SEQPACKET)
        );
        !has_connections && self.address(SYS_getpeername).is_err()
    }

    /// Before the program connects it.
    pub fn note_connect(self) {
        if let Ok(cookie) = self.option(SO_COOKIE) {
            CONNECTED[CONNECTS.fetch_add(1, Relaxed) % CONNECTED.len()].store(cookie, Relaxed);
        }
    }

    pub fn peer(self) -> Option<Peer> {
        let cookie = self.option(SO_COOKIE);
        let mut connected = CONNECTED.iter().take(CONNECTS.load(Relaxed));
        let is_outgoing = connected.any(|known| cookie == Ok(known.load(Relaxed)));
        let is_input = || {
            Socket {
                descriptor: 0,
                ..self
            }
            .option(SO_COOKIE)
                == cookie
        };
        match self.family {
            AF_NETLINK | AF_ALG => None,
            // An accepted socket has its listener's name.
            AF_UNIX if is_outgoing || !(self.has_name() || is_input()) => None,
            _ if is_outgoing => {
                let is_resolver = matches!(self.address(SYS_getpeername), Ok((_, RESOLVER_PORT)));
                (!is_resolver).then_some(Peer::Outgoing)
            }
            _ if self.is_connectionless() => Some(Peer::Datagram),
            _ => Some(Peer::Client),
        }
    }
}
