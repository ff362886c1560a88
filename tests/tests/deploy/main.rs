//! The files of `deploy/`, under systemd and runc.

mod container;
mod image;
mod manager;
mod runtime;
mod services;

/// Makes redis call `mkdir`, which no training here shows it.
const UNTRAINED: &str = "redis-cli config set appendonly yes";
const ITS_EFFECT: &str = "var/lib/redis/appendonlydir";
