//! lighttpd, in one process.

use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGUSR1};

use super::web;
use crate::{Recipe, Server, StartMode};

const CONFIG: &str = include_str!("../../config/lighttpd.conf");

pub const RECIPE: Recipe = Recipe {
    name: "lighttpd",
    programs: &["lighttpd", "curl", "wrk"],
    states: &[
        "listen=network_register_fdevents",
        "serve=http_response_handler",
        "cleanup=network_close",
    ],
    accepts_root: true,
    prepare: |directory| web::prepare(directory, CONFIG),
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
    exit_messages: &["server stopped"],
};

fn arguments(start_mode: StartMode) -> Vec<&'static str> {
    let mut words = vec!["-f", "@DIR@/server.conf", "-m", "@TREE@/usr/lib/lighttpd"];
    words.extend((!start_mode.daemon).then_some("-D"));
    words
}
