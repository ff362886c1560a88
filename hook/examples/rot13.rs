//! Makes a call itself and changes what it brings: standard input arrives in ROT13, and in
//! pieces of at most four bytes, which a careful reader must cope with.

use std::io;

use syscomb_hook::libc::{STDIN_FILENO, SYS_read, c_long};
use syscomb_hook::{Call, Hook, Refusal, Reply, Setup};

struct Rot13;

fn rotate(byte: u8) -> u8 {
    match byte.to_ascii_lowercase() {
        b'a'..=b'm' => byte + 13,
        b'n'..=b'z' => byte - 13,
        _ => byte,
    }
}

fn read_rotated(call: &mut Call) -> io::Result<c_long> {
    call.shorten(4)?;
    let length = call.make()?;
    let bytes = call.buffer(length as usize)?;
    call.fill(&Vec::from_iter(bytes.into_iter().map(rotate)))
}

impl Hook for Rot13 {
    fn start(setup: &Setup) -> Result<Self, Refusal> {
        setup.want(&[SYS_read]).map(|()| Rot13)
    }

    fn on_call(&self, call: &mut Call) -> Reply {
        match call.arguments()[0] as i32 {
            STDIN_FILENO => read_rotated(call).into(),
            _ => Reply::Pass,
        }
    }
}

syscomb_hook::export!(Rot13);
