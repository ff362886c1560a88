//! MariaDB, with InnoDB.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;

use crate::load::after;
use crate::programs::{expect, expect_refusal, tree};
use crate::{Directory, Load, Recipe, Server, StartMode};

const CONFIG: &str = "--defaults-file=@DIR@/mariadb.cnf";
const SOCKET: &[&str] = &[
    "--host=localhost",
    "--protocol=socket",
    "--socket=@DIR@/run/socket",
];

pub const RECIPE: Recipe = Recipe {
    name: "mariadb",
    programs: &[
        "mariadbd",
        "mariadb",
        "mariadb-dump",
        "mariadb-install-db",
        "sysbench",
    ],
    states: &[
        "listen=handle_connections_sockets",
        "serve=do_command",
        "cleanup=plugin_shutdown",
    ],
    accepts_root: true,
    prepare,
    arguments,
    probe: |server| expect(&ask(server, "SELECT 6 * 7")?, "42"),
    fill,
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
    shutdowns: &[Server::terminate, |server| {
        ask(server, "SHUTDOWN").map(drop)
    }],
    exit_messages: &["Shutdown complete"],
};

fn prepare(directory: &Directory) -> Result<()> {
    directory.write("mariadb.cnf", include_str!("../../config/mariadb.cnf"))?;
    // sysbench looks for its scripts in the working directory and where it was installed.
    for script in ["oltp_common.lua", "oltp_read_write.lua"] {
        fs::copy(
            tree().join("usr/share/sysbench").join(script),
            directory.path(script),
        )?;
    }
    directory.make_empty("logs")?;
    directory.make_empty("run")?;
    let options = [
        "--skip-name-resolve",
        "--auth-root-authentication-method=normal",
    ];
    directory
        .run(
            "mariadb-install-db",
            &[&[CONFIG, "--basedir=@TREE@/usr"], &options],
        )
        .map(drop)
}

fn arguments(start_mode: StartMode) -> Vec<&'static str> {
    Vec::from_iter(
        [CONFIG]
            .into_iter()
            .chain(start_mode.as_root.then_some("--user=www-data")),
    )
}

fn ask(directory: &Directory, statements: &str) -> Result<String> {
    directory.run(
        "mariadb",
        &[&[
            CONFIG,
            "--skip-column-names",
            "test",
            "--execute",
            statements,
        ]],
    )
}

fn sysbench(directory: &Directory, arguments: &[&str]) -> Result<String> {
    let place = [
        "--mysql-host=127.0.0.1",
        "--mysql-port=@PORT@",
        "--mysql-user=root",
        "--mysql-db=test",
    ];
    directory.run(
        "sysbench",
        &[
            &["oltp_read_write", "--table-size=10000"],
            &place,
            arguments,
        ],
    )
}

fn fill(server: &Server) -> Result<()> {
    sysbench(server, &["prepare"]).map(drop)
}

/// A request is a transaction of twenty statements.
fn load(server: &Server, seconds: u32) -> Result<Load> {
    let time = format!("--time={seconds}");
    let report = sysbench(server, &["--threads=4", "--percentile=90", &time, "run"])?;
    Ok(Load {
        requests: after(&report, "transactions:")?,
        seconds: after::<String>(&report, "total time:")?
            .trim_end_matches('s')
            .parse()?,
        p90: Some(Duration::from_secs_f64(
            after::<f64>(&report, "90th percentile:")? / 1e3,
        )),
    })
}

fn errors(server: &Server) -> Result<()> {
    expect_refusal(ask(server, "NONSENSE"), "SQL syntax")?;
    expect_refusal(
        ask(server, "INSERT INTO sbtest1 (id) VALUES (1)"),
        "Duplicate",
    )?;
    ask(
        server,
        "CREATE OR REPLACE USER peer@localhost IDENTIFIED VIA unix_socket",
    )?;
    for wrong_login in [
        &["--password=wrong"][..],
        &[SOCKET, &["--user=peer"]].concat(),
    ] {
        let attempt = server.run(
            "mariadb",
            &[&[CONFIG, "--execute", "SELECT 1"], wrong_login],
        );
        expect_refusal(attempt, "Access denied")?;
    }
    Ok(())
}

/// The second query sorts and groups on disk.
fn large_rows(server: &Server) -> Result<()> {
    ask(
        server,
        "CREATE TABLE large AS SELECT REPEAT('x', 8000000) AS text",
    )?;
    ensure!(
        ask(server, "SELECT * FROM large; DROP TABLE large")?.len() > 8_000_000,
        "the row is short"
    );
    let spill = "SET tmp_memory_table_size = 0, sort_buffer_size = 32768; \
        SELECT COUNT(*) FROM (SELECT id FROM sbtest1 GROUP BY c, id ORDER BY pad LIMIT 99999) AS sorted";
    expect(&ask(server, spill)?, "10000")
}

fn maintenance(server: &Server) -> Result<()> {
    let statements = "CREATE DATABASE spare; CREATE TABLE spare.copy AS SELECT * FROM sbtest1 LIMIT 100; \
        ALTER TABLE spare.copy ADD INDEX (k); OPTIMIZE TABLE spare.copy; TRUNCATE spare.copy; \
        DROP DATABASE spare; CREATE USER guest; DROP USER guest; ANALYZE TABLE sbtest1";
    expect(&ask(server, statements)?, "OK")
}

fn statistics(server: &Server) -> Result<()> {
    expect(&ask(server, "SHOW GLOBAL STATUS")?, "Uptime")?;
    expect(&ask(server, "SHOW ENGINE INNODB STATUS")?, "BUFFER POOL")?;
    expect(
        &ask(server, "SHOW PROCESSLIST; SHOW TABLE STATUS")?,
        "sbtest1",
    )
}

/// Through the Unix socket, as local jobs connect.
fn backup(server: &Server) -> Result<()> {
    let dump = server.run(
        "mariadb-dump",
        &[&[CONFIG], SOCKET, &["--single-transaction", "test"]],
    )?;
    expect(&dump, "INSERT INTO `sbtest1`")?;
    expect(&dump, "Dump completed")
}

fn rotate(server: &Server) -> Result<()> {
    let reopen = || ask(server, "FLUSH LOGS").map(drop);
    let write = || ask(server, "SET long_query_time = 0; SELECT 1").map(drop);
    server.rotate("logs/slow.log", reopen, write)
}

/// SIGHUP reloads the grants and reopens every log.
fn reload(server: &Server) -> Result<()> {
    let reopen = || server.signal(Signal::SIGHUP);
    server.rotate("logs/slow.log", reopen, || Ok(()))?;
    let resize = "SET GLOBAL max_connections = 123; SELECT @@max_connections";
    expect(&ask(server, resize)?, "123")
}
