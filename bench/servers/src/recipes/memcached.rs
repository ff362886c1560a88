//! memcached, which has no log file, no backup and nothing to reload.

use std::io::{Read, Write};
use std::net::Shutdown;

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;

use crate::load::{after, before};
use crate::programs::expect;
use crate::{Load, Recipe, Server, StartMode};

const CLIENTS: u32 = 4;
const KEYS_A_SECOND: u32 = 4_000;

pub const RECIPE: Recipe = Recipe {
    name: "memcached",
    programs: &["memcached", "memcslap"],
    states: &[
        "listen=event_base_loop",
        "serve=accept4",
        "cleanup=event_base_free",
    ],
    accepts_root: true,
    prepare: |_| Ok(()),
    arguments,
    probe: |server| expect(&ask(server, "version")?, "VERSION"),
    fill: |_| Ok(()),
    load,
    operations: &[
        ("errors", errors),
        ("large values", large_values),
        ("statistics", statistics),
        ("a dump of keys", dump),
        ("reconfiguration", reconfigure),
    ],
    signals: &[Signal::SIGHUP],
    shutdowns: &[Server::terminate, stop_gracefully],
    exit_messages: &["Exiting normally", "Gracefully stopping"],
};

fn arguments(start_mode: StartMode) -> Vec<&'static str> {
    let mut words = vec!["-l", "127.0.0.1", "-p", "@PORT@", "-m", "64", "-v"];
    words.extend(["-u", "www-data", "-P", "@DIR@/run/pid"]);
    words.extend(start_mode.daemon.then_some("-d"));
    words
}

/// Sends a request, and returns all that comes back.
fn ask(server: &Server, request: &str) -> Result<String> {
    let mut stream = server.connect()?;
    stream.write_all(format!("{request}\r\n").as_bytes())?;
    stream.shutdown(Shutdown::Write)?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    Ok(reply)
}

fn counter(server: &Server, name: &str) -> Result<u64> {
    after(&ask(server, "stats")?, &format!("STAT {name} "))
}

/// The tool stores its keys, and then each client reads as many.
fn load(server: &Server, seconds: u32) -> Result<Load> {
    let served = || anyhow::Ok(counter(server, "cmd_set")? + counter(server, "get_hits")?);
    let (earlier, keys) = (served()?, KEYS_A_SECOND * seconds);
    let size = [format!("-c{CLIENTS}"), format!("-e{keys}")];
    let options = [
        "--servers=127.0.0.1:@PORT@",
        "--test=get",
        &size[0],
        &size[1],
    ];
    let report = server.run("memcslap", &[&options])?;
    let requests = served()? - earlier;
    ensure!(
        requests == u64::from(keys * (CLIENTS + 1)),
        "requests failed: {report}"
    );
    let phases = report
        .lines()
        .filter(|line| line.contains("to set") || line.contains("to get"));
    let seconds = phases
        .map(|line| before::<f64>(line, "seconds"))
        .sum::<Result<_>>()?;
    Ok(Load {
        requests,
        seconds,
        p90: None,
    })
}

fn errors(server: &Server) -> Result<()> {
    expect(&ask(server, "nonsense")?, "ERROR")?;
    expect(&ask(server, "delete missing")?, "NOT_FOUND")?;
    expect(&store(server, "huge", 2_000_000)?, "too large")
}

fn store(server: &Server, key: &str, length: usize) -> Result<String> {
    ask(
        server,
        &format!("set {key} 0 0 {length}\r\n{}", "x".repeat(length)),
    )
}

/// More than fits, so that some are evicted.
fn large_values(server: &Server) -> Result<()> {
    for key in 0..80 {
        store(server, &format!("large{key}"), 900_000)?;
    }
    ensure!(
        ask(server, "get large79")?.len() > 900_000,
        "the value is short"
    );
    ensure!(counter(server, "evictions")? > 0, "nothing was evicted");
    Ok(())
}

fn statistics(server: &Server) -> Result<()> {
    for part in ["", "settings", "items", "slabs", "conns"] {
        expect(&ask(server, &format!("stats {part}"))?, "STAT ")?;
    }
    Ok(())
}

fn dump(server: &Server) -> Result<()> {
    server.until("the crawler has dumped the keys", || {
        Ok(ask(server, "lru_crawler metadump all")?.contains("key=large79"))
    })
}

fn reconfigure(server: &Server) -> Result<()> {
    expect(&ask(server, "cache_memlimit 128")?, "OK")?;
    ensure!(
        counter(server, "limit_maxbytes")? == 128 << 20,
        "the limit is unchanged"
    );
    expect(&ask(server, "flush_all")?, "OK")?;
    expect(&ask(server, "touch large79 0")?, "NOT_FOUND")
}

/// memcached can deadlock if this finds it about to move a slab, so that is turned off first.
fn stop_gracefully(server: &Server) -> Result<()> {
    expect(&ask(server, "slabs automove 0")?, "OK")?;
    server.settle()?;
    server.signal(Signal::SIGUSR1)
}
