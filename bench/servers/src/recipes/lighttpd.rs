//! lighttpd, in one process.

use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGUSR1};

use super::web;
use crate::{Manner, Recipe, Server};

const CONFIG: &str = include_str!("../../config/lighttpd.conf");

pub const RECIPE: Recipe = Recipe {
    name: "lighttpd",
    programs: &["lighttpd", "curl", "wrk"],
    states: &[
        "listen=network_register_fdevents",
        "serve=http_response_handler",
        "cleanup=network_close",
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
        ("statistics", |server| web::statistics(server, "Uptime")),
        ("log rotation", |server| web::rotate(server, SIGHUP)),
        ("reload", |server| web::reload(server, CONFIG, SIGUSR1)),
    ],
    signals: &[SIGHUP, SIGUSR1],
    shutdowns: &[Server::terminate, |server| server.signal(SIGINT)],
    farewells: &["server stopped"],
};

fn arguments(manner: Manner) -> Vec<&'static str> {
    let mut words = vec!["-f", "@DIR@/server.conf", "-m", "@TREE@/usr/lib/lighttpd"];
    words.extend((!manner.daemon).then_some("-D"));
    words
}
