//! Ports for servers that run side by side.

use std::collections::BTreeSet;
use std::ops::Range;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Mutex;

use anyhow::{Context, Result};

/// Below those that the kernel gives to clients, one of which could take a port between two runs
/// of its server.
const PORTS: Range<u16> = 20_000..32_768;

/// A TCP port that is free, and that no other caller gets while this process lives.
pub fn reserve_port() -> Result<u16> {
    // An abstract socket is a lock between users that leaves no file behind.
    static LOCKS: Mutex<Vec<UnixDatagram>> = Mutex::new(Vec::new());
    let with_lock = |port| {
        let name = SocketAddr::from_abstract_name(format!("syscomb-port-{port}")).ok()?;
        Some((port, UnixDatagram::bind_addr(&name).ok()?))
    };
    let used = ports_in_use();
    let mut free = PORTS.filter(|port| !used.contains(port));
    let (port, lock) = free.find_map(with_lock).context("no port is free")?;
    LOCKS.lock().expect("nothing panics under it").push(lock);
    Ok(port)
}

/// A trial `bind` would not do: another thread's fork could keep that socket open.
fn ports_in_use() -> BTreeSet<u16> {
    let tables = [procfs::net::tcp(), procfs::net::tcp6()];
    let rows = tables.iter().flatten().flatten();
    rows.map(|row| row.local_address.port()).collect()
}

#[test]
fn a_port_is_given_once_and_seen_to_be_in_use() -> Result<()> {
    let port = reserve_port()?;
    assert_ne!(reserve_port()?, port);
    assert!(!ports_in_use().contains(&port));
    let _listener = std::net::TcpListener::bind(("127.0.0.1", port))?;
    assert!(ports_in_use().contains(&port));
    Ok(())
}
