//! What the default layers are meant to cost, and whether they do.

use super::figures;
use crate::contender::{BOTH, Contender};
use crate::results::{Results, Unit};

#[derive(Clone, Copy)]
enum Bound {
    RatioAtMost(f64),
    /// The same, to plain seccomp.
    OverSeccomp(f64),
    AtLeast(f64),
    Under(f64, Unit),
}

use Bound::{AtLeast, OverSeccomp, RatioAtMost, Under};

const MEMORY: Bound = Under(1024.0 * 1024.0, Unit::Bytes);

/// A subject, its measurement and contender, and the bound on the median.
#[rustfmt::skip]
const TARGETS: &[(&str, &str, &str, Bound)] = &[
    ("getpid", "getpid", BOTH, OverSeccomp(1.05)),
    ("sigprocmask", "sigprocmask", BOTH, OverSeccomp(1.2)),
    ("Creating and joining a pthread", "thread", BOTH, OverSeccomp(1.15)),
    ("fork and wait", "fork", BOTH, OverSeccomp(1.3)),
    ("fork, exec and wait", "fork-exec", BOTH, OverSeccomp(1.5)),
    ("A syscall in static Go", "go-static", BOTH, RatioAtMost(1.4)),
    ("A syscall in dynamic Go", "go-dynamic", BOTH, RatioAtMost(1.4)),
    ("nginx with files, to without", "files-nginx", "with-files", RatioAtMost(1.03)),
    ("nginx's CPU per request", "nginx-cpu", BOTH, RatioAtMost(1.05)),
    ("Apache's CPU per request", "apache-cpu", BOTH, RatioAtMost(1.05)),
    ("lighttpd's CPU per request", "lighttpd-cpu", BOTH, RatioAtMost(1.05)),
    ("memcached's CPU per request", "memcached-cpu", BOTH, RatioAtMost(1.05)),
    ("MongoDB's CPU per request", "mongodb-cpu", BOTH, RatioAtMost(1.05)),
    ("MariaDB's CPU per request", "mariadb-cpu", BOTH, RatioAtMost(1.05)),
    ("PostgreSQL's CPU per request", "postgresql-cpu", BOTH, RatioAtMost(1.05)),
    ("BIND's CPU per request", "bind-cpu", BOTH, RatioAtMost(1.05)),
    ("Caddy's CPU per request", "caddy-cpu", BOTH, RatioAtMost(1.05)),
    ("redis's CPU per request", "redis-cpu", BOTH, RatioAtMost(1.05)),
    ("redis's CPU per request under `learn`", "redis-cpu", "learn", RatioAtMost(1.10)),
    ("`python3 -c pass` through `syscomb run`", "python-first", BOTH, RatioAtMost(1.25)),
    ("The same with the default layers", "python-first", "auto", RatioAtMost(1.3)),
    ("`python3 -c pass` under `LD_PRELOAD`", "python-first", "preloaded", RatioAtMost(1.25)),
    ("`python3 -c pass` inside a run", "python-exec", BOTH, RatioAtMost(1.25)),
    ("Time added to a container's start", "container-start", "annotated", Under(15e6, Unit::Nanoseconds)),
    ("Time added to an unannotated one's", "container-start", "unannotated", Under(3e6, Unit::Nanoseconds)),
    ("Creating a Rust thread", "rust-thread", BOTH, RatioAtMost(1.5)),
    ("strace's CPU per call over `trace`'s", "trace-cpu-gain", "strace / trace", AtLeast(10.0)),
    ("`audit` on files of 512 KB", "audit-files", "audit", RatioAtMost(1.12)),
    ("`audit` on connections", "audit-connections", "audit", RatioAtMost(1.06)),
    ("The state's own point, of a getpid", "own-point-share", BOTH, Under(5.0, Unit::Percent)),
    ("getpid through a plain hook", "hook", "hook-passing", RatioAtMost(1.6)),
    ("getpid through a hook that uses libc", "hook", "hook-with-libc", RatioAtMost(1.6)),
    ("Private memory added, wide state", "memory-wide", BOTH, MEMORY),
    ("Private memory added, narrow state", "memory-narrow", BOTH, MEMORY),
    ("Private memory added to Python", "memory-python", BOTH, MEMORY),
    ("Private memory added to nginx", "nginx-memory", BOTH, MEMORY),
    ("Private memory added to redis", "redis-memory", BOTH, MEMORY),
];

pub struct TargetCheck {
    pub subject: &'static str,
    pub bound: String,
    /// The figure, and whether it meets the target.
    pub found: Option<(String, bool)>,
}

pub fn check(results: &Results) -> impl Iterator<Item = TargetCheck> {
    TARGETS
        .iter()
        .map(|&(subject, name, contender, bound)| TargetCheck {
            subject,
            bound: match bound {
                RatioAtMost(limit) => {
                    let thousandths = format!("{limit:.3}");
                    format!(
                        "at most {}",
                        thousandths.strip_suffix('0').unwrap_or(&thousandths)
                    )
                }
                OverSeccomp(limit) => format!("at most {limit} of plain seccomp"),
                AtLeast(limit) => format!("at least {limit}"),
                Under(limit, unit) => format!("under {}", figures::amount(limit, unit)),
            },
            found: find(results, name, contender, bound),
        })
}

fn find(results: &Results, name: &str, contender: &str, bound: Bound) -> Option<(String, bool)> {
    let measurement = results.0.get(name)?;
    let row = measurement.row(contender)?;
    let value = row.value.median;
    Some(match bound {
        RatioAtMost(limit) => {
            let ratio = row.ratio?;
            let margin = ratio.margin(measurement.rounds);
            (
                format!("{:.3} ± {margin:.3}", ratio.median),
                ratio.median <= limit,
            )
        }
        OverSeccomp(limit) => {
            let plain = measurement.row(Contender::PlainSeccomp.name())?;
            let ratio = row.ratio?.median / plain.ratio?.median;
            (format!("{ratio:.3}"), ratio <= limit)
        }
        AtLeast(limit) => (figures::number(value), value >= limit),
        Under(limit, unit) => (figures::amount(value, unit), value < limit),
    })
}
