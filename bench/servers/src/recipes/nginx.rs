//! nginx, with two workers.

use anyhow::Result;
use nix::sys::signal::Signal;

use super::web;
use crate::programs::expect;
use crate::{Manner, Recipe, Server, Site};

pub const RECIPE: Recipe = Recipe {
    name: "nginx",
    programs: &["nginx", "curl", "wrk"],
    states: &[
        "listen=ngx_master_process_cycle",
        "serve=ngx_event_accept",
        "cleanup=ngx_delete_pidfile",
    ],
    accepts_root: true,
    prepare: |site| web::write_pages(site).and_then(|()| configure(site, "first")),
    arguments,
    probe: web::probe,
    fill: |_| Ok(()),
    load: web::load,
    operations: &[
        ("errors", web::errors),
        ("large files", web::large_files),
        ("a listing", web::listing),
        ("statistics", statistics),
        ("log rotation", rotate),
        ("reload", reload),
    ],
    shutdowns: &[Server::terminate, |server| server.signal(Signal::SIGQUIT)],
    farewell: None,
};

fn configure(site: &Site, generation: &str) -> Result<()> {
    let template = include_str!("../../config/nginx.conf");
    site.write("nginx.conf", &template.replace("@GENERATION@", generation))
}

fn arguments(manner: Manner) -> Vec<&'static str> {
    let mut words = vec!["-p", "@DIR@", "-e", "logs/error.log", "-c", "nginx.conf"];
    if !manner.daemon {
        words.extend(["-g", "daemon off;"]);
    }
    words
}

fn statistics(server: &Server) -> Result<()> {
    expect(&web::fetch(server, "/status", &[])?, "Active connections")
}

fn rotate(server: &Server) -> Result<()> {
    let reopen = || server.signal(Signal::SIGUSR1);
    server.rotate("logs/access.log", reopen, || web::probe(server))
}

fn reload(server: &Server) -> Result<()> {
    let old = server.pids();
    web::reload(server, |generation| {
        configure(server, generation)?;
        server.signal(Signal::SIGHUP)?;
        web::await_new_workers(server, &old)
    })
}
