//! What a process holds when it meets a peer in training.

use syscomb_events::{Holding, Holdings};

use super::landlock;
use super::sockets::Socket;
use crate::patching::{self, objects};
use crate::state::Thread;
use crate::state::file::{File, mappings};
use crate::state::run::region;
use crate::sys::call;

/// Listeners and logs are opened early, and so have low numbers.
const DESCRIPTORS: u64 = 1024;

pub fn of(thread: &Thread) -> Holdings {
    let mut holdings = Holdings::default();
    for descriptor in 0..DESCRIPTORS {
        // SAFETY: touches no memory.
        if let Ok(flags) = unsafe { thread.syscall(call!(SYS_fcntl, descriptor, libc::F_GETFL)) } {
            holdings.add_descriptor(flags as i32);
            add_socket_or_pipe(thread, descriptor, &mut holdings);
        }
    }
    holdings.add_signals(
        thread.signals.actions.get().handled(),
        thread.signals.mask(),
    );
    holdings.add_if(
        !landlock::is_possible(thread),
        Holding::FilterAgainstLandlock,
    );
    objects::all().for_each(|object| holdings.add_object(&object.path));
    // A vfork child could be killed with the lock held.
    if !thread.is_vfork_child.get() {
        let _heap_and_no_patch = patching::lock(thread);
        let ours = region().map(|region| (&raw const *region).addr() as u64);
        for (range, rights) in mappings(thread).unwrap_or_default() {
            if Some(range.start) != ours {
                holdings.add_mapping(&rights);
            }
        }
    }
    holdings
}

fn add_socket_or_pipe(thread: &Thread, descriptor: u64, holdings: &mut Holdings) {
    let is_channel = match Socket::at(thread, descriptor) {
        Ok(socket) if socket.family == libc::AF_NETLINK => false,
        Ok(socket) => {
            holdings.add_if(
                socket.option(libc::SO_ACCEPTCONN) == Ok(1),
                Holding::Listener,
            );
            holdings.add_if(socket.is_connectionless(), Holding::DatagramSocket);
            socket.family == libc::AF_UNIX && !socket.has_name()
        }
        Err(_) => (File::borrowed(thread, descriptor).status())
            .is_ok_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFIFO),
    };
    holdings.add_if(is_channel && descriptor > 2, Holding::Channel);
}
