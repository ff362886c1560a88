//! Redis, with snapshots and an append-only file.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::load::before;
use crate::programs::{expect, expect_refusal};
use crate::{Directory, Load, Recipe, Server, StartMode};

const REQUESTS_A_SECOND: u32 = 40_000;

pub const RECIPE: Recipe = Recipe {
    name: "redis",
    programs: &["redis-server", "redis-cli", "redis-benchmark"],
    states: &[
        "listen=aeMain",
        "serve=acceptTcpHandler",
        "cleanup=prepareForShutdown",
        "background=bioProcessBackgroundJobs",
    ],
    accepts_root: false,
    prepare,
    arguments,
    probe: |server| expect(&ask(server, "PING")?, "PONG"),
    fill: |_| Ok(()),
    load,
    operations: &[
        ("errors", errors),
        ("large values", large_values),
        ("statistics", statistics),
        ("backup", backup),
        ("the append-only file", append_only),
        ("log rotation", rotate),
        ("reconfiguration", reconfigure),
    ],
    signals: &[],
    shutdowns: &[Server::terminate, |server| {
        ask(server, "SHUTDOWN").map(drop)
    }],
    exit_messages: &["bye bye"],
};

fn prepare(directory: &Directory) -> Result<()> {
    directory.make_empty("data")?;
    directory.write("redis.conf", include_str!("../../config/redis.conf"))
}

fn arguments(start_mode: StartMode) -> Vec<&'static str> {
    let daemon = if start_mode.daemon { "yes" } else { "no" };
    vec!["redis.conf", "--daemonize", daemon]
}

fn ask(directory: &Directory, command: &str) -> Result<String> {
    let words = Vec::from_iter(command.split(' '));
    directory.run(
        "redis-cli",
        &[&["-e", "-h", "127.0.0.1", "-p", "@PORT@"], &words],
    )
}

/// As many `SET` as `GET`.
fn load(server: &Server, seconds: u32) -> Result<Load> {
    let each = (REQUESTS_A_SECOND * seconds / 2).to_string();
    let options = ["-h", "127.0.0.1", "-p", "@PORT@", "-c", "16", "-r", "10000"];
    let report = server.run(
        "redis-benchmark",
        &[&options, &["-t", "set,get", "-n", &each]],
    )?;
    let mut total = Load {
        requests: 0,
        seconds: 0.0,
        p90: None,
    };
    for part in report.split("====== ").skip(1) {
        let requests: u64 = before(part, "requests completed")?;
        total.requests += requests;
        total.seconds += requests as f64 / before::<f64>(part, "requests per second")?;
        total.p90 = total.p90.max(p90(part));
    }
    Ok(total)
}

/// The tool prints no 90th percentile, so this lies between the two that it prints on either side.
fn p90(report: &str) -> Option<Duration> {
    let rows = report.lines().filter_map(|line| {
        let (share, rest) = line.split_once("% <= ")?;
        Some((
            share.parse::<f64>().ok()?,
            before::<f64>(rest, "milliseconds").ok()?,
        ))
    });
    let rows = Vec::from_iter(rows);
    let [(low, fast), (high, slow)] = *rows.array_windows().find(|[_, next]| next.0 >= 90.0)?;
    let milliseconds = fast + (slow - fast) * (90.0 - low) / (high - low);
    Duration::try_from_secs_f64(milliseconds / 1e3).ok()
}

fn errors(server: &Server) -> Result<()> {
    expect_refusal(ask(server, "NONSENSE"), "unknown command")?;
    ask(server, "SET word text")?;
    expect_refusal(ask(server, "LPUSH word item"), "WRONGTYPE")
}

fn large_values(server: &Server) -> Result<()> {
    ask(server, "SETRANGE large 8000000 end")?;
    ensure!(
        ask(server, "GET large")?.len() > 8_000_000,
        "the value is short"
    );
    expect(&ask(server, "UNLINK large")?, "1")?;
    expect(&ask(server, "EVAL return(6*7) 0")?, "42")?;
    expect(&ask(server, "FLUSHDB ASYNC")?, "OK")?;
    expect(&ask(server, "SET word text")?, "OK")
}

fn statistics(server: &Server) -> Result<()> {
    expect(&ask(server, "INFO everything")?, "used_cpu_sys")?;
    expect(&ask(server, "CLIENT LIST")?, "addr=127.0.0.1")?;
    expect(&ask(server, "MEMORY STATS")?, "peak.allocated")
}

fn await_children(server: &Server) -> Result<()> {
    let busy = ["in_progress:1", "scheduled:1"];
    server.until("the background work ends", || {
        let status = ask(server, "INFO persistence")?;
        ensure!(!status.contains("status:err"), "it failed: {status}");
        Ok(!busy.iter().any(|sign| status.contains(sign)))
    })
}

fn backup(server: &Server) -> Result<()> {
    for command in ["SAVE", "BGSAVE"] {
        ask(server, command)?;
        await_children(server)?;
        expect(&server.read("data/dump.rdb"), "word")?;
        fs::remove_file(server.path("data/dump.rdb"))?;
    }
    Ok(())
}

fn append_only(server: &Server) -> Result<()> {
    for command in [
        "CONFIG SET appendonly yes",
        "SET logged yes",
        "BGREWRITEAOF",
    ] {
        ask(server, command)?;
        await_children(server)?;
    }
    let manifest = server.read("data/appendonlydir/appendonly.aof.manifest");
    expect(&manifest, "base.rdb")?;
    ask(server, "CONFIG SET appendonly no").map(drop)
}

/// Redis opens its log for each line, and a save writes one.
fn rotate(server: &Server) -> Result<()> {
    server.rotate(
        "logs/redis.log",
        || Ok(()),
        || ask(server, "SAVE").map(drop),
    )
}

fn reconfigure(server: &Server) -> Result<()> {
    let setting = format!("timeout {}", 1000 + server.runs);
    ask(server, &format!("CONFIG SET {setting}"))?;
    ask(server, "CONFIG REWRITE")?;
    expect(&server.read("redis.conf"), &setting)
}
