//! What the harnesses of servers share.

use std::fs;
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

/// The ids of the threads of process `pid`; none if it has ended.
pub fn threads_of(pid: u32) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter();
    let names = tasks.flatten().flatten().map(|task| task.file_name());
    names
        .filter_map(|name| name.to_str()?.parse().ok())
        .collect()
}

/// Whether every thread of process `pid` is waiting for something.
pub fn is_idle(pid: u32) -> bool {
    let sleeps = |tid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/task/{tid}/status"))
            .is_ok_and(|status| status.contains("State:\tS"))
    };
    let threads = threads_of(pid);
    !threads.is_empty() && threads.iter().all(sleeps)
}
