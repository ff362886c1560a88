//! What the harnesses of servers share.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

/// An address on loopback that no other test will take.
pub fn free_address() -> SocketAddr {
    (
        Ipv4Addr::LOCALHOST,
        syscomb_servers::reserve_port().unwrap(),
    )
        .into()
}

/// Connects to `address` and writes `text`.
#[track_caller]
pub(crate) fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    let limit = Some(Duration::from_secs(60));
    stream.set_read_timeout(limit).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// Makes one HTTP/1.0 request, and returns the status and the body.
#[track_caller]
pub fn http(address: SocketAddr, method: &str, path: &str) -> (u16, String) {
    response(send(address, &format!("{method} {path} HTTP/1.0\r\n\r\n")))
}

#[track_caller]
pub(crate) fn response(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").expect("there was no response");
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    (status, body.to_owned())
}
