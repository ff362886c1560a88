//! What the web servers share: their pages, curl and wrk.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;

use crate::load::{after, before};
use crate::programs::{self, expect, expect_refusal};
use crate::{Directory, Load, Server};

const INDEX: &str = "<h1>It works</h1>\n";

fn large_page() -> String {
    (0..600_000).map(|line| format!("{line}\n")).collect()
}

fn configure(directory: &Directory, template: &str, generation: &str) -> Result<()> {
    directory.write("server.conf", &template.replace("@GENERATION@", generation))
}

pub fn prepare(directory: &Directory, template: &str) -> Result<()> {
    configure(directory, template, "first")?;
    directory.make_empty("included")?;
    directory.write("included/empty.conf", "")?;
    directory.make_empty("html")?;
    directory.make_empty("html/listed")?;
    directory.write("html/listed/entry.txt", "")?;
    directory.write("html/index.html", INDEX)?;
    directory.write("html/large.txt", &large_page())
}

fn fetch(directory: &Directory, path: &str, options: &[&str]) -> Result<String> {
    let address = format!("http://127.0.0.1:@PORT@{path}");
    let always = [
        "-q",
        "--silent",
        "--show-error",
        "--fail",
        "--max-time",
        "60",
    ];
    directory.run("curl", &[&always, options, &[&address]])
}

pub fn probe(server: &Server) -> Result<()> {
    expect(&fetch(server, "/index.html", &[])?, INDEX)
}

pub fn load(server: &Server, seconds: u32) -> Result<Load> {
    let duration = format!("-d{}s", seconds.max(1));
    let wrk = programs::find("wrk")?.display().to_string();
    // Its own limit is in whole seconds. A limit of zero is none.
    let limit = if seconds == 0 { "0.09" } else { "0" };
    let stop = ["--preserve-status", "--signal=INT", limit, &wrk];
    let options = ["-t1", "-c16", "--latency", "--timeout=60s", &duration];
    let report = server.run(
        "timeout",
        &[&stop, &options, &["http://127.0.0.1:@PORT@/index.html"]],
    )?;
    let has_failures = report.contains("Non-2xx") || report.contains("Socket errors");
    ensure!(!has_failures, "requests failed: {report}");
    let requests = before(&report, "requests in")?;
    Ok(Load {
        requests,
        seconds: requests as f64 / after::<f64>(&report, "Requests/sec:")?,
        p90: Some(duration_of(&after::<String>(&report, " 90% ")?)?),
    })
}

fn duration_of(text: &str) -> Result<Duration> {
    let units = [("us", 1e-6), ("ms", 1e-3), ("s", 1.0)];
    let seconds = units
        .into_iter()
        .find_map(|(unit, scale)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * scale));
    let seconds = seconds.with_context(|| format!("{text:?} is no duration"))?;
    Ok(Duration::from_secs_f64(seconds))
}

pub fn errors(server: &Server) -> Result<()> {
    expect_refusal(fetch(server, "/missing", &[]), "404")?;
    expect_refusal(fetch(server, "/", &["--request-target", "nonsense"]), "400")?;
    // A large body, sent to where nothing takes it.
    let upload = ["--data-binary", "@html/large.txt", "--header", "Expect:"];
    expect_refusal(fetch(server, "/missing", &upload), "error: 4")
}

pub fn large_files(server: &Server) -> Result<()> {
    let page = large_page();
    for options in [&[][..], &["--compressed"]] {
        ensure!(
            fetch(server, "/large.txt", options)? == page,
            "the page differs"
        );
    }
    expect(
        &fetch(server, "/large.txt", &["--range", "10-13"])?,
        &page[10..14],
    )?;
    // The client hangs up in the middle.
    expect_refusal(
        fetch(server, "/large.txt", &["--max-filesize", "1"]),
        "(63)",
    )
}

pub fn listing(server: &Server) -> Result<()> {
    expect(&fetch(server, "/", &[])?, INDEX)?;
    expect(&fetch(server, "/listed/", &[])?, "entry.txt")
}

/// Writes the configuration with a new value for the header `X-Generation`, sends `signal`, and
/// waits until only that value is served.
pub fn reload(server: &Server, template: &str, signal: Signal) -> Result<()> {
    let (old, generation) = (server.pids(), format!("run{}-{signal}", server.runs));
    configure(server, template, &generation)?;
    server.signal(signal)?;
    server.await_new_workers(&old)?;
    server.until("the new configuration is served", || {
        let head = fetch(server, "/index.html", &["--head"]);
        Ok(head.is_ok_and(|head| head.contains(&generation)))
    })
}

pub fn statistics(server: &Server, heading: &str) -> Result<()> {
    expect(&fetch(server, "/status", &[])?, heading)
}

pub fn rotate(server: &Server, signal: Signal) -> Result<()> {
    let reopen = || server.signal(signal);
    server.rotate("logs/access.log", reopen, || probe(server))
}
