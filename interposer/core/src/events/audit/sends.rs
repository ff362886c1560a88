//! Sends that reach a peer without a `connect`.

use libc::{SYS_sendmmsg, SYS_sendmsg, SYS_sendto};
use syscomb_events::Outcome;

use crate::sys::{Syscall, call, memory, number};

/// The `connect` that a Fast Open send makes.
#[expect(non_upper_case_globals)]
pub fn as_connect(send: &Syscall) -> Option<Syscall> {
    let flags = match send.number.into() {
        SYS_sendto | SYS_sendmmsg => send.args[3],
        SYS_sendmsg => send.args[2],
        _ => return None,
    };
    let is_fast_open = flags as i32 & libc::MSG_FASTOPEN != 0;
    let (address, length) = is_fast_open.then(|| destination(send, 0))??;
    Some(call!(SYS_connect, send.args[0], address, length))
}

/// Whether a message went to an address of its own, other than the kernel's.
pub fn has_named_a_peer(send: &Syscall, outcome: Outcome) -> bool {
    let messages = match outcome {
        Outcome::Returned(sent @ 0..) if send.number == number!(SYS_sendmmsg) => sent as u64,
        Outcome::Returned(0..) => 1,
        _ => 0,
    };
    let mut addresses = (0..messages).filter_map(|nth| destination(send, nth));
    addresses.any(|(address, _)| {
        memory::read(address)
            .is_ok_and(|family| i32::from(u16::from_le_bytes(family)) != libc::AF_NETLINK)
    })
}

/// Where the address of the `nth` message is, and its length.
fn destination(send: &Syscall, nth: u64) -> Option<(u64, u32)> {
    let [address, length] = match send.args {
        [.., address, length] if send.number == number!(SYS_sendto) => [address, length],
        // A header begins with the two.
        [_, headers, ..] => {
            memory::read(headers.wrapping_add(nth * size_of::<libc::mmsghdr>() as u64)).ok()?
        }
    };
    (address != 0 && length as u32 != 0).then_some((address, length as u32))
}
