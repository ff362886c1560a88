//! Apache httpd, with the event MPM.

use nix::sys::signal::Signal::{SIGHUP, SIGUSR1, SIGWINCH};

use super::web;
use crate::{Recipe, Server, StartMode};

const CONFIG: &str = include_str!("../../config/apache.conf");

pub const RECIPE: Recipe = Recipe {
    name: "apache",
    programs: &["apache2", "curl", "wrk"],
    states: &[
        "listen=ap_run_mpm",
        "serve=ap_run_process_connection",
        "cleanup=ap_remove_pid",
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
        ("statistics", |server| web::statistics(server, "uptime")),
        ("log rotation", |server| web::rotate(server, SIGUSR1)),
        ("reload", |server| web::reload(server, CONFIG, SIGUSR1)),
        ("restart", |server| web::reload(server, CONFIG, SIGHUP)),
    ],
    signals: &[SIGUSR1, SIGHUP],
    shutdowns: &[Server::terminate, |server| server.signal(SIGWINCH)],
    exit_messages: &[],
};

fn arguments(start_mode: StartMode) -> Vec<&'static str> {
    // `-DFOREGROUND` would leave it in our process group, to all of which it sends its signals.
    let detach = if start_mode.daemon {
        "-kstart"
    } else {
        "-DNO_DETACH"
    };
    vec!["-f", "@DIR@/server.conf", detach]
}
