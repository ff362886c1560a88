//! Runs a command as a child, and stands in for it until its last descendant ends.
//!
//! Signals are blocked and taken one at a time between drains of the collector,
//! so there are no handlers. Being a subreaper makes every orphan, and so every
//! daemon, a child that can be signalled and waited for.

pub mod attached;
mod children;
mod notify;
mod service;
mod signals;

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use libc::{SIGCHLD, SIGCONT, SIGINT, SIGKILL, SIGTERM, SIGTSTP};
use nix::sys::signal::Signal;
use syscomb_collector::{Collector, Summary};

use self::children::{Change, Children};
use self::notify::Relay;
use self::signals::{Received, Signals};
use crate::console;
use crate::failure::{Failure, OWN_FAILURE, Status};
use crate::inherited;
use crate::launch::Launch;

/// How long a command has to act on SIGINT or SIGTERM before it gets the next.
const GRACE: Duration = Duration::from_secs(10);
/// How long descendants may outlive the command before we explain the wait.
const EXPLAIN_AFTER: Duration = Duration::from_secs(1);

/// By default, signals are only passed on.
#[derive(Clone, Copy, Default)]
pub struct Stopping {
    /// Ctrl-C, or the end of the time given, ends the command by force if need be.
    pub is_enforced: bool,
    pub after: Option<Duration>,
    /// Whether SIGTERM follows Ctrl-C at once, as it does under the guard.
    pub is_prompt: bool,
}

/// The value of `--duration`.
pub fn parse_seconds(text: &str) -> anyhow::Result<Duration> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .context("expected a number of seconds above zero, such as 30 or 0.5")
}

/// Returns the status to exit with, and leaves the collector to be finished.
/// Signals stay blocked, so that none can cut the caller's output short.
pub fn supervise(
    launch: Launch,
    collector: &mut Collector,
    stopping: Stopping,
    after_drain: &mut dyn FnMut(&Collector),
) -> Result<Status, Failure> {
    let signals = Signals::block()?;
    let relay = Relay::open().context("cannot pass on messages for NOTIFY_SOCKET")?;
    let mut supervisor = Supervisor {
        children: Children::start(launch, relay.as_ref().map(Relay::address))?,
        stopping,
        started: Instant::now(),
        ending: None,
        ends_orphans: false,
        status: None,
        unexplained_since: None,
    };
    inherited::release_descriptors();
    let mut has_standard_error = true;
    loop {
        let pause = collector.drain();
        after_drain(collector);
        // After the command's end the caller is waiting for ours, and for what we have to say then.
        if has_standard_error
            && console::flush()
            && let Some(command) = supervisor.children.command()
            && collector.release_standard_error(Some(command))
        {
            has_standard_error = false;
            console::leave_standard_error();
            inherited::release(libc::STDERR_FILENO);
        }
        let received = signals.wait(pause);
        relay.iter().for_each(Relay::pass_on);
        match received {
            Some(Received {
                number: SIGCHLD, ..
            }) => {
                supervisor.reap(collector);
                if let Some(status) = supervisor.status
                    && supervisor.children.is_gone()
                {
                    collector.drain();
                    return Ok(status);
                }
            }
            Some(received) => supervisor.pass_on(received),
            None => {}
        }
        supervisor.keep_time();
    }
}

/// The command's `status`, unless what was to be `done` to it is missing or incomplete.
pub fn conclude(
    status: Status,
    has_run: bool,
    summary: &Summary,
    done: &str,
) -> Result<Status, Failure> {
    if !has_run {
        return Err(anyhow!(
            "nothing was {done}: libsyscomb.so never started in the command, \
             which ended with status {status}; see `syscomb doctor`"
        )
        .into());
    }
    Ok(match summary.lacks_output {
        true => OWN_FAILURE,
        false => status,
    })
}

struct Supervisor {
    children: Children,
    stopping: Stopping,
    started: Instant,
    /// The signal with which we last tried to end the command, and when.
    ending: Option<(libc::c_int, Instant)>,
    /// Whether the command was told to stop, so that what it leaves behind should too.
    ends_orphans: bool,
    status: Option<Status>,
    unexplained_since: Option<Instant>,
}

impl Supervisor {
    fn reap(&mut self, collector: &mut Collector) {
        while let Some(change) = self
            .children
            .next_change(|pid, status| collector.reaped(pid, status))
        {
            match change {
                Change::CommandEnded(status) => {
                    self.status = Some(if self.ending.is_some() { 0 } else { status });
                    self.unexplained_since = Some(Instant::now());
                }
                // The shell takes the terminal back only when we stop too.
                Change::CommandStopped(SIGTSTP) if signals::in_foreground() => self.suspend(),
                Change::CommandStopped(_) | Change::Other => {}
            }
        }
    }

    fn pass_on(&mut self, received: Received) {
        let (enforced, is_prompt) = (self.stopping.is_enforced, self.stopping.is_prompt);
        let interrupt_ignored = received.number == SIGINT && inherited::is_ignored(Signal::SIGINT);
        match received.number {
            SIGCONT => self.children.resume(),
            // A script's background job: Ctrl-C is not meant for it, but `kill -INT` is.
            SIGINT if interrupt_ignored && received.reached_group => {}
            SIGINT if (interrupt_ignored && enforced) || is_prompt => {
                if self.ending.is_none() {
                    self.end_with(SIGTERM);
                }
            }
            number => {
                self.children.signal(number, received.reached_group);
                if matches!(number, SIGINT | SIGTERM) && !interrupt_ignored {
                    self.ends_orphans = true;
                }
                if number == SIGINT && enforced {
                    self.children.resume();
                    self.ending.get_or_insert((SIGINT, Instant::now()));
                }
                if number == SIGTSTP {
                    self.suspend();
                }
            }
        }
    }

    fn suspend(&self) {
        signals::stop_until_continued();
        self.children.resume();
    }

    fn keep_time(&mut self) {
        let seconds = GRACE.as_secs();
        match (self.ending, self.stopping.after) {
            // Each round of deaths hands us the next generation.
            (Some((SIGKILL, _)), _) => self.children.signal(SIGKILL, false),
            (Some((SIGTERM, at)), _) if at.elapsed() >= GRACE => {
                console::say(format_args!(
                    "the command is still running {seconds} s after SIGTERM; sending SIGKILL, \
                     so the calls of its shutdown may be missing"
                ));
                self.end_with(SIGKILL);
            }
            (Some((SIGINT, at)), _) if at.elapsed() >= GRACE => {
                console::say(format_args!(
                    "the command is still running {seconds} s after SIGINT; sending SIGTERM"
                ));
                self.end_with(SIGTERM);
            }
            (None, Some(limit)) if self.started.elapsed() >= limit => self.end_with(SIGTERM),
            _ if self.ends_orphans && self.status.is_some() => self.children.terminate_untold(),
            _ => self.explain_wait(),
        }
    }

    fn end_with(&mut self, number: libc::c_int) {
        self.children.signal(number, false);
        self.children.resume();
        self.ending = Some((number, Instant::now()));
        self.ends_orphans = true;
    }

    fn explain_wait(&mut self) {
        if self
            .unexplained_since
            .take_if(|since| since.elapsed() >= EXPLAIN_AFTER)
            .is_some()
        {
            console::say(
                "the command has ended but left processes running; \
                 following them until they end, or until Ctrl-C",
            );
        }
    }
}
