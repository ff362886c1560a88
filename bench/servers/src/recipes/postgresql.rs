//! PostgreSQL, which forks for each connection.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;

use crate::load::{after, p90};
use crate::programs::{expect, expect_refusal};
use crate::{Directory, Load, Recipe, Server};

const ADDRESS: &[&str] = &["--host=127.0.0.1", "--port=@PORT@", "--username=postgres"];

pub const RECIPE: Recipe = Recipe {
    name: "postgresql",
    programs: &[
        "postgres",
        "initdb",
        "openssl",
        "psql",
        "pgbench",
        "pg_dump",
        "pg_basebackup",
    ],
    states: &[
        "listen=autovac_init",
        "serve=PostgresMain",
        "cleanup=proc_exit",
    ],
    accepts_root: false,
    prepare,
    arguments: |_| vec!["-D", "@DIR@/data"],
    probe: |server| expect(&ask(server, &["SELECT 6 * 7"])?, "42"),
    fill: |server| {
        server
            .run("pgbench", &[ADDRESS, &["--initialize", "postgres"]])
            .map(drop)
    },
    load,
    operations: &[
        ("errors", errors),
        ("large rows", large_rows),
        ("maintenance", maintenance),
        ("statistics", statistics),
        ("backup", backup),
        ("log rotation", rotate),
        ("reload", reload),
    ],
    signals: &[Signal::SIGHUP],
    shutdowns: &[Server::terminate, |server| server.signal(Signal::SIGINT)],
    exit_messages: &["database system is shut down"],
};

/// With TLS, and peer authentication on the Unix socket, as Debian sets it up.
fn prepare(directory: &Directory) -> Result<()> {
    directory.run(
        "initdb",
        &[&["--no-sync", "--auth=trust", "--username=postgres", "data"]],
    )?;
    let key = [
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        "data/server.key",
    ];
    let certificate = ["-x509", "-subj", "/CN=localhost", "-out", "data/server.crt"];
    directory.run("openssl", &[&["req"], &key, &certificate])?;
    directory.write("data/pg_hba.conf", include_str!("../../config/pg_hba.conf"))?;
    directory.write("data/pg_ident.conf", "anyone /.* postgres\n")?;
    directory.write(
        "data/postgresql.conf",
        include_str!("../../config/postgresql.conf"),
    )
}

fn ask(directory: &Directory, statements: &[&str]) -> Result<String> {
    let commands = Vec::from_iter(statements.iter().flat_map(|&statement| ["-c", statement]));
    let options = [
        "--no-psqlrc",
        "--tuples-only",
        "--no-align",
        "--set=ON_ERROR_STOP=1",
    ];
    directory.run("psql", &[ADDRESS, &options, &commands])
}

/// A request is one of pgbench's transactions, of seven statements.
fn load(server: &Server, seconds: u32) -> Result<Load> {
    server.make_empty("latencies")?;
    let time = format!("--time={seconds}");
    let options = [
        "--client=4",
        "--no-vacuum",
        "--log",
        "--log-prefix=latencies/log",
        &time,
        "dbname=postgres sslmode=disable",
    ];
    let report = server.run("pgbench", &[ADDRESS, &options])?;
    let log = fs::read_dir(server.path("latencies"))?.next();
    let log = fs::read_to_string(log.context("pgbench wrote no log")??.path())?;
    let microseconds = log
        .lines()
        .filter_map(|line| line.split(' ').nth(2)?.parse().ok());
    let requests = after(&report, "actually processed:")?;
    Ok(Load {
        requests,
        seconds: requests as f64 / after::<f64>(&report, "tps =")?,
        p90: p90(microseconds.map(Duration::from_micros)),
    })
}

fn errors(server: &Server) -> Result<()> {
    expect_refusal(ask(server, &["NONSENSE"]), "syntax error")?;
    let slow = ["SET statement_timeout = 20", "SELECT pg_sleep(60)"];
    expect_refusal(ask(server, &slow), "statement timeout")?;
    let cancelled = "SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60)";
    expect_refusal(ask(server, &[cancelled]), "user request")?;
    let wrong_login = server.run("psql", &[ADDRESS, &["--username=stranger", "--list"]]);
    expect_refusal(wrong_login, "does not exist")
}

/// The second query sorts on disk, with parallel workers.
fn large_rows(server: &Server) -> Result<()> {
    let row = [
        "CREATE TEMP TABLE large AS SELECT repeat('x', 8000000)",
        "TABLE large",
    ];
    ensure!(ask(server, &row)?.len() > 8_000_000, "the row is short");
    let spill = [
        "SET work_mem = 64; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0",
        "EXPLAIN ANALYZE SELECT aid FROM pgbench_accounts ORDER BY abalance",
    ];
    let plan = ask(server, &spill)?;
    expect(&plan, "Gather").and(expect(&plan, "Disk"))
}

fn maintenance(server: &Server) -> Result<()> {
    let statements = [
        "CREATE DATABASE spare",
        "DROP DATABASE spare",
        "REINDEX TABLE pgbench_tellers",
        "VACUUM FULL pgbench_branches",
        "VACUUM ANALYZE pgbench_tellers",
        "TRUNCATE pgbench_history",
        "DO 'BEGIN PERFORM pg_switch_wal(); END'",
        "CHECKPOINT",
    ];
    expect(&ask(server, &statements)?, "CHECKPOINT")
}

fn statistics(server: &Server) -> Result<()> {
    expect(&ask(server, &["TABLE pg_stat_activity"])?, "checkpointer")?;
    expect(
        &ask(server, &["TABLE pg_stat_user_tables"])?,
        "pgbench_accounts",
    )?;
    expect(
        &ask(
            server,
            &["SELECT pg_size_pretty(pg_database_size('postgres'))"],
        )?,
        "MB",
    )
}

/// A logical one through the Unix socket, and a physical one.
fn backup(server: &Server) -> Result<()> {
    let dump = server.run("pg_dump", &[ADDRESS, &["--host=@DIR@/run"]])?;
    expect(&dump, "COPY public.pgbench_accounts")?;
    server.make_empty("backup")?;
    let options = [
        "--pgdata=backup",
        "--format=tar",
        "--checkpoint=fast",
        "--no-sync",
    ];
    server.run("pg_basebackup", &[ADDRESS, &options])?;
    expect(&server.read("backup/backup_manifest"), "PG_VERSION")
}

fn rotate(server: &Server) -> Result<()> {
    let reopen = || ask(server, &["SELECT pg_rotate_logfile()"]).map(drop);
    let write = || expect_refusal(ask(server, &["NONSENSE"]), "syntax error");
    server.rotate("logs/postgresql.log", reopen, write)
}

fn reload(server: &Server) -> Result<()> {
    let value = (1000 + server.runs).to_string();
    server.write(
        "reloaded.conf",
        &format!("effective_cache_size = {value}\n"),
    )?;
    ask(server, &["ALTER SYSTEM SET log_lock_waits = on"])?;
    server.signal(Signal::SIGHUP)?;
    let query = "SELECT setting FROM pg_settings WHERE name = 'effective_cache_size'";
    server.until("the setting has changed", || {
        Ok(ask(server, &[query])?.contains(&value))
    })
}
