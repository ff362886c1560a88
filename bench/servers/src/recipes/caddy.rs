//! Caddy, which stands for servers in Go. No policy is shipped for it.

use super::web;
use crate::{Recipe, Server};

const CONFIG: &str = "{
admin off
auto_https off
storage file_system @DIR@/run
}
http://:@PORT@ {
bind 127.0.0.1
root * @DIR@/html
file_server
}
";

pub const RECIPE: Recipe = Recipe {
    name: "caddy",
    programs: &["caddy", "curl", "wrk"],
    states: &[],
    accepts_root: false,
    prepare: |directory| web::prepare(directory, CONFIG),
    arguments: |_| {
        "run --adapter caddyfile --config @DIR@/server.conf --pidfile @DIR@/run/pid"
            .split(' ')
            .collect()
    },
    probe: web::probe,
    fill: |_| Ok(()),
    load: web::load,
    operations: &[],
    signals: &[],
    shutdowns: &[Server::terminate],
    exit_messages: &["shutdown complete"],
};
