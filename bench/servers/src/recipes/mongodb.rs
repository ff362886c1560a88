//! MongoDB. Its package has neither a shell nor a load tool, so this speaks its protocol.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use bson::{Document, doc};
use nix::sys::signal::Signal;

use crate::load::p90;
use crate::programs::{expect, expect_refusal};
use crate::{Load, Recipe, Server, StartMode};

const CLIENTS: i32 = 4;
const RECORDS: i32 = 1000;

pub const RECIPE: Recipe = Recipe {
    name: "mongodb",
    programs: &["mongod"],
    states: &[
        "listen=mongo::waitForShutdown",
        "serve=mongo::transport::SessionWorkflow::start",
        "cleanup=mongo::shutdown",
    ],
    accepts_root: false,
    prepare: |directory| directory.make_empty("data"),
    arguments,
    probe: |server| admin(server, doc! {"ping": 1}).map(drop),
    fill,
    load,
    operations: &[
        ("errors", errors),
        ("large documents", large_documents),
        ("indexes", indexes),
        ("statistics", statistics),
        ("backup", backup),
        ("log rotation", rotate),
        ("reconfiguration", reconfigure),
    ],
    signals: &[Signal::SIGUSR1],
    shutdowns: &[Server::terminate, |server| {
        // It hangs up without an answer.
        let _ = admin(server, doc! {"shutdown": 1});
        Ok(())
    }],
    exit_messages: &[r#""exitCode":0"#],
};

fn arguments(start_mode: StartMode) -> Vec<&'static str> {
    let mut words = vec![
        "--bind_ip=127.0.0.1",
        "--port=@PORT@",
        "--dbpath=@DIR@/data",
        "--unixSocketPrefix=@DIR@/run",
        "--pidfilepath=@DIR@/run/pid",
        "--logpath=@DIR@/logs/mongod.log",
        "--logappend",
        "--logRotate=reopen",
        "--wiredTigerCacheSizeGB=0.25",
    ];
    words.extend(start_mode.daemon.then_some("--fork"));
    words
}

/// One `OP_MSG` each way: a header of four words, a word of flags, a zero and a document.
fn exchange(stream: &mut TcpStream, database: &str, mut command: Document) -> Result<Document> {
    const OP_MSG: u32 = 2013;
    const PREAMBLE: usize = 21;
    command.insert("$db", database);
    let body = command.to_vec()?;
    let words = [u32::try_from(PREAMBLE + body.len())?, 0, 0, OP_MSG, 0].map(u32::to_le_bytes);
    stream.write_all(&[words.as_flattened(), &[0], &body].concat())?;
    stream.read_exact(&mut [0; PREAMBLE])?;
    let reply = Document::from_reader(stream)?;
    let is_done = reply.get_f64("ok")? == 1.0 && !reply.contains_key("writeErrors");
    ensure!(is_done, "{reply}");
    Ok(reply)
}

fn ask(server: &Server, command: Document) -> Result<String> {
    Ok(exchange(&mut server.connect()?, "test", command)?.to_string())
}

fn admin(server: &Server, command: Document) -> Result<String> {
    Ok(exchange(&mut server.connect()?, "admin", command)?.to_string())
}

fn fill(server: &Server) -> Result<()> {
    let records = (0..RECORDS).map(|id| doc! {"_id": id, "count": 0, "text": "x".repeat(1000)});
    ask(
        server,
        doc! {"insert": "records", "documents": Vec::from_iter(records)},
    )
    .map(drop)
}

/// As many reads as updates, like YCSB's workload A.
fn load(server: &Server, seconds: u32) -> Result<Load> {
    let start = Instant::now();
    let client = |first: i32| {
        let (mut stream, mut latencies) = (server.connect()?, Vec::new());
        for id in (first..RECORDS).step_by(CLIENTS as usize).cycle() {
            let update = doc! {"q": {"_id": id}, "u": {"$inc": {"count": 1}}};
            let read = doc! {"find": "records", "filter": {"_id": id}};
            for command in [read, doc! {"update": "records", "updates": [update]}] {
                let sent = Instant::now();
                exchange(&mut stream, "test", command)?;
                latencies.push(sent.elapsed());
            }
            if start.elapsed() >= Duration::from_secs(seconds.into()) {
                break;
            }
        }
        anyhow::Ok(latencies)
    };
    let latencies = thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|first| scope.spawn(move || client(first))));
        let results = clients
            .into_iter()
            .map(|client| client.join().expect("a client panicked"));
        results.collect::<Result<Vec<_>>>()
    })?
    .concat();
    Ok(Load {
        requests: latencies.len() as u64,
        seconds: start.elapsed().as_secs_f64(),
        p90: p90(latencies),
    })
}

fn errors(server: &Server) -> Result<()> {
    expect_refusal(ask(server, doc! {"nonsense": 1}), "no such command")?;
    let duplicate = doc! {"insert": "records", "documents": [{"_id": 0}]};
    expect_refusal(ask(server, duplicate), "duplicate key")
}

fn large_documents(server: &Server) -> Result<()> {
    let large = doc! {"text": "x".repeat(8_000_000)};
    ask(
        server,
        doc! {"insert": "large", "documents": [large], "writeConcern": {"j": true}},
    )?;
    ensure!(
        ask(server, doc! {"find": "large"})?.len() > 8_000_000,
        "the document is short"
    );
    ask(server, doc! {"drop": "large"}).map(drop)
}

fn indexes(server: &Server) -> Result<()> {
    let index = doc! {"key": {"count": 1}, "name": "by_count"};
    ask(
        server,
        doc! {"createIndexes": "records", "indexes": [index]},
    )?;
    let total = doc! {"aggregate": "records", "pipeline": [{"$sort": {"count": 1}}, {"$count": "all"}], "cursor": {}};
    expect(&ask(server, total)?, &RECORDS.to_string())?;
    ask(server, doc! {"dropIndexes": "records", "index": "by_count"}).map(drop)
}

fn statistics(server: &Server) -> Result<()> {
    expect(&admin(server, doc! {"hello": 1})?, "isWritablePrimary")?;
    expect(&admin(server, doc! {"serverStatus": 1})?, "opcounters")?;
    expect(&admin(server, doc! {"listDatabases": 1})?, "test")?;
    expect(&ask(server, doc! {"dbStats": 1})?, "fsUsedSize")?;
    expect(&ask(server, doc! {"collStats": "records"})?, "storageSize")
}

/// The files are copied while writes are locked out.
fn backup(server: &Server) -> Result<()> {
    admin(server, doc! {"fsync": 1, "lock": true})?;
    let copied = fs::copy(server.path("data/WiredTiger.wt"), server.path("backup.wt"))?;
    ensure!(copied > 0, "the catalogue is empty");
    expect(
        &admin(server, doc! {"fsyncUnlock": 1})?,
        "fsyncUnlock completed",
    )
}

fn rotate(server: &Server) -> Result<()> {
    let reopen = || server.signal(Signal::SIGUSR1);
    server.rotate("logs/mongod.log", reopen, || Ok(()))?;
    admin(server, doc! {"logRotate": 1}).map(drop)
}

fn reconfigure(server: &Server) -> Result<()> {
    admin(
        server,
        doc! {"setParameter": 1, "cursorTimeoutMillis": 654_321},
    )?;
    expect(
        &admin(server, doc! {"getParameter": 1, "cursorTimeoutMillis": 1})?,
        "654321",
    )
}
