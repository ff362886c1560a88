//! nginx, with two workers.

use nix::sys::signal::Signal::{SIGHUP, SIGQUIT, SIGUSR1};

use super::web;
use crate::{Manner, Recipe, Server};

const CONFIG: &str = include_str!("../../config/nginx.conf");

pub const RECIPE: Recipe = Recipe {
    name: "nginx",
    programs: &["nginx", "curl", "wrk"],
    states: &[
        "listen=ngx_master_process_cycle",
        "serve=ngx_event_accept",
        "cleanup=ngx_delete_pidfile",
    ],
    refusals: &[],
    naps: &[],
    accepts_root: true,
    prepare: |site| web::prepare(site, CONFIG),
    arguments,
    probe: web::probe,
    fill: |_| Ok(()),
    load: web::load,
    operations: &[
        ("errors", web::errors),
        ("large files", web::large_files),
        ("a listing", web::listing),
        ("statistics", |server| web::statistics(server, "Active")),
        ("log rotation", |server| web::rotate(server, SIGUSR1)),
        ("reload", |server| web::reload(server, CONFIG, SIGHUP)),
    ],
    signals: &[SIGUSR1, SIGHUP],
    shutdowns: &[Server::terminate, |server| server.signal(SIGQUIT)],
    farewells: &[],
};

fn arguments(manner: Manner) -> Vec<&'static str> {
    let mut words = vec!["-p", "@DIR@", "-e", "logs/error.log", "-c", "server.conf"];
    words.extend([
        "-g",
        if manner.daemon {
            "daemon on;"
        } else {
            "daemon off;"
        },
    ]);
    words
}
