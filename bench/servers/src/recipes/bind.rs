//! BIND as an authoritative server, with a fixed zone and a dynamic one.

use std::time::Duration;

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;

use crate::load::{after, p90};
use crate::programs::expect;
use crate::{Directory, Load, Recipe, Server, StartMode};

const HOSTS: usize = 2000;

pub const RECIPE: Recipe = Recipe {
    name: "bind",
    programs: &["named", "dig", "dnsperf", "nsupdate", "rndc", "tsig-keygen"],
    states: &[
        "listen=isc_app_run",
        "serve=ns__client_request",
        "cleanup=isc_managers_destroy",
    ],
    accepts_root: true,
    prepare,
    arguments,
    probe: |server| expect(&dig(server, &["host1.example.test"])?, "192.0.2.1"),
    fill: |_| Ok(()),
    load,
    operations: &[
        ("errors", errors),
        ("a zone transfer", transfer),
        ("a dynamic update", update),
        ("statistics", statistics),
        ("backup", backup),
        ("log rotation", rotate),
        ("reload", reload),
    ],
    signals: &[Signal::SIGHUP],
    shutdowns: &[Server::terminate, |server| {
        rndc(server, &["stop"]).map(drop)
    }],
    exit_messages: &[],
};

fn prepare(directory: &Directory) -> Result<()> {
    directory.write("named.conf", include_str!("../../config/named.conf"))?;
    directory.write("rndc.key", &directory.run("tsig-keygen", &[&["rndc-key"]])?)?;
    let queries = (0..HOSTS).map(|host| format!("host{host}.example.test A\n"));
    directory.write("queries", &String::from_iter(queries))?;
    directory.make_empty("data")?;
    write_zone(directory, "data/example.zone", 1)?;
    write_zone(directory, "data/dynamic.zone", 1)
}

fn write_zone(directory: &Directory, file: &str, serial: usize) -> Result<()> {
    let head = format!("$TTL 60\n@ SOA host1 admin {serial} 3600 600 86400 60\n@ NS host1\n");
    let hosts = (0..HOSTS).map(|host| format!("host{host} A 192.0.2.{}\n", host % 256));
    directory.write(file, &(head + &String::from_iter(hosts)))
}

fn arguments(start_mode: StartMode) -> Vec<&'static str> {
    let mut words = vec!["-c", "@DIR@/named.conf", "-n2"];
    words.extend((!start_mode.daemon).then_some("-f"));
    words.extend(start_mode.as_root.then_some("-uwww-data"));
    words
}

fn dig(directory: &Directory, query: &[&str]) -> Result<String> {
    directory.run("dig", &[&["-r", "@127.0.0.1", "-p", "@PORT@"], query])
}

fn rndc(directory: &Directory, command: &[&str]) -> Result<String> {
    directory.run(
        "rndc",
        &[
            &["-s", "127.0.0.1", "-p", "@CONTROL@", "-k", "rndc.key"],
            command,
        ],
    )
}

fn load(server: &Server, seconds: u32) -> Result<Load> {
    let limit = format!("-l{seconds}");
    let options = [
        "-s",
        "127.0.0.1",
        "-p",
        "@PORT@",
        "-d",
        "queries",
        "-c4",
        "-q16",
        "-v",
    ];
    let report = server.run("dnsperf", &[&options, &[&limit]])?;
    let answers = report.lines().filter(|line| line.starts_with("> NOERROR"));
    let latencies = answers.filter_map(|line| line.rsplit(' ').next()?.parse().ok());
    let latencies = Vec::from_iter(latencies.map(Duration::from_secs_f64));
    let requests = after(&report, "Queries sent:")?;
    ensure!(
        latencies.len() as u64 == requests,
        "{} of {requests} queries were answered",
        latencies.len()
    );
    Ok(Load {
        requests,
        seconds: after(&report, "Run time (s):")?,
        p90: p90(latencies),
    })
}

fn errors(server: &Server) -> Result<()> {
    expect(&dig(server, &["missing.example.test"])?, "NXDOMAIN")?;
    expect(&dig(server, &["+tcp", "other.test"])?, "REFUSED")?;
    expect(&dig(server, &["+header-only", "+nocookie"])?, "FORMERR")
}

fn transfer(server: &Server) -> Result<()> {
    expect(
        &dig(server, &["example.test", "AXFR"])?,
        &format!("{} records", HOSTS + 3),
    )
}

fn update(server: &Server) -> Result<()> {
    let name = format!("run{}.dynamic.test", server.runs);
    let script =
        format!("server 127.0.0.1 @PORT@\nzone dynamic.test\nadd {name} 60 TXT added\nsend\n");
    server.write("update", &script)?;
    server.run("nsupdate", &[&["update"]])?;
    expect(&dig(server, &[&name, "TXT"])?, "added")
}

fn statistics(server: &Server) -> Result<()> {
    expect(&rndc(server, &["status"])?, "server is up")?;
    rndc(server, &["stats"])?;
    expect(&server.read("run/statistics"), "Incoming Queries")
}

fn backup(server: &Server) -> Result<()> {
    rndc(server, &["sync", "-clean"])?;
    rndc(server, &["dumpdb", "-zones"])?;
    server.until("the zones are written", || {
        let is_synced = server
            .read("data/dynamic.zone")
            .contains(&format!("run{}", server.runs));
        Ok(is_synced && server.read("run/dump").contains("Dump complete"))
    })
}

fn rotate(server: &Server) -> Result<()> {
    let reopen = || rndc(server, &["reconfig"]).map(drop);
    server.rotate("logs/named.log", reopen, || transfer(server))
}

fn reload(server: &Server) -> Result<()> {
    let serial = 100_000 + server.runs;
    write_zone(server, "data/example.zone", serial)?;
    server.signal(Signal::SIGHUP)?;
    server.until("the new zone is served", || {
        Ok(dig(server, &["example.test", "SOA"])?.contains(&format!(" {serial} ")))
    })
}
