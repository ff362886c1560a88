//! nginx, with two workers.

use nix::sys::signal::Signal::{SIGHUP, SIGQUIT, SIGUSR1};

use super::web;
use crate::{Recipe, Server, StartMode};

const CONFIG: &str = include_str!("../../config/nginx.conf");

pub const RECIPE: Recipe = Recipe {
    name: "nginx",
    programs: &["nginx", "curl", "wrk"],
    states: &[
        "listen=ngx_master_process_cycle",
        "serve=ngx_event_accept",
        "cleanup=ngx_delete_pidfile",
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
        ("statistics", |server| web::statistics(server, "Active")),
        ("log rotation", |server| web::rotate(server, SIGUSR1)),
        ("reload", |server| web::reload(server, CONFIG, SIGHUP)),
    ],
    signals: &[SIGUSR1, SIGHUP],
    shutdowns: &[Server::terminate, |server| server.signal(SIGQUIT)],
    exit_messages: &[],
};

fn arguments(start_mode: StartMode) -> Vec<&'static str> {
    let mut words = vec!["-p", "@DIR@", "-e", "logs/error.log", "-c", "server.conf"];
    words.extend([
        "-g",
        if start_mode.daemon {
            "daemon on;"
        } else {
            "daemon off;"
        },
    ]);
    words
}
