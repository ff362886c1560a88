//! The collector of a program in a container. It reads all that the container writes, so it gives
//! up the host's files and root's rights before that program starts.

use std::fs::File;
use std::io::{IoSlice, IoSliceMut, PipeWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd};

use anyhow::{Context, anyhow};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg, send, sendmsg,
};
use nix::unistd::{close, dup2_stderr, dup2_stdin, dup2_stdout};
use syscomb_collector::{Collector, Process};
use syscomb_config::container::{self, Greeting};
use syscomb_session::{KernelFacts, NoDecision, Request, Session, TargetFacts, decide};

use super::root::Roots;
use crate::console;
use crate::failure::OWN_FAILURE;
use crate::learn::Training;

/// The status if the launcher never asked, as when the real runtime has failed.
pub const NEVER_STARTED: i32 = 1;

pub struct Collection {
    pub request: Request,
    pub training: Option<Training>,
    pub socket: OwnedFd,
    pub library: File,
    /// The container's first process, unless that is the one to be served.
    pub first: Option<Process>,
}

impl Collection {
    /// Writes the log's `lines` and closes that pipe, and then writes what was `learned`.
    pub fn run(self, lock: &File, lines: PipeWriter, words: PipeWriter, learned: PipeWriter) -> ! {
        // The first two would lead to the host's root.
        let _ = (dup2_stdin(&words), dup2_stdout(&words), dup2_stderr(words));
        let _ = prctl::set_name(c"syscomb-collect");
        let Some((pid, greeting)) = self.await_greeting() else {
            console::exit(NEVER_STARTED)
        };
        // The monitor shares it. Any earlier, the hook of a failed `run` would wait for it in vain.
        let _ = (lock.lock_shared(), close(lock.as_raw_fd()));
        let served = self.serve(pid, greeting, lines, learned);
        console::exit(
            served
                .inspect_err(|error| console::say(format_args!("{error:#}")))
                .map_or(OWN_FAILURE, |()| 0),
        )
    }

    /// With the sender's pid on the host.
    fn await_greeting(&self) -> Option<(u32, Greeting)> {
        let (mut bytes, mut room) = ([0; _], nix::cmsg_space!(UnixCredentials));
        let mut parts = [IoSliceMut::new(&mut bytes)];
        let message = recvmsg::<()>(
            self.socket.as_raw_fd(),
            &mut parts,
            Some(&mut room),
            MsgFlags::empty(),
        )
        .ok()?;
        match message.cmsgs().ok()?.next()? {
            ControlMessageOwned::ScmCredentials(sender) if message.bytes > 0 => {
                Some((sender.pid() as u32, Greeting::decode(bytes)))
            }
            _ => None,
        }
    }

    fn serve(
        mut self,
        pid: u32,
        greeting: Greeting,
        lines: PipeWriter,
        mut learned: PipeWriter,
    ) -> anyhow::Result<()> {
        self.request.log = Some(link_of(&lines).into());
        let (mut collector, process) = match self.hand_over(pid, greeting) {
            Ok(started) => started,
            Err(error) => {
                let text = format!("{error:#}");
                let _ = send(
                    self.socket.as_raw_fd(),
                    text.as_bytes(),
                    MsgFlags::MSG_NOSIGNAL,
                );
                console::say(format_args!("the program was not started: {text}"));
                return Ok(());
            }
        };
        drop((lines, self.socket, self.library));
        self.training
            .iter()
            .for_each(|it| collector.set_learner(it.learner(true)));
        let (_pinned, first) = (collector.pin_rules_in_proc(), self.first.unwrap_or(process));
        while !first.ends_within(collector.drain()) && !collector.is_unused() {}
        let Some(training) = self.training else {
            collector.finish();
            return Ok(());
        };
        match training.finish(collector, 0, true)? {
            Some(lesson) => {
                learned.write_all(lesson.policy.to_json().as_bytes())?;
                lesson
                    .notes(&lesson.policy, Vec::new())
                    .iter()
                    .for_each(console::say);
            }
            None => console::say("nothing was learned, as the program made no syscall"),
        }
        Ok(())
    }

    fn hand_over(&self, pid: u32, greeting: Greeting) -> anyhow::Result<(Collector, Process)> {
        let process = Process::open(pid).context("the container's process has gone")?;
        let roots = Roots::enter(pid, &process).context("cannot see the container's files")?;
        // So that `log` shows what enforcing will do to a setuid helper.
        let target = TargetFacts {
            needs_no_new_privs: true,
            ..TargetFacts::default()
        };
        let mut kernel = KernelFacts::new(Err("containers get no guard".into()));
        kernel.landlock = greeting.landlock.map_err(|errno| {
            format!(
                "the kernel or the container's seccomp profile refuses Landlock ({})",
                Errno::from_raw(errno).desc()
            )
        });
        let decision =
            decide(&self.request, &target, Some(&kernel)).map_err(|refusal| match refusal {
                NoDecision::Refused(why) => anyhow!(why),
                NoDecision::NeedsKernel => unreachable!("its facts are given"),
            })?;
        decision.notices.iter().for_each(console::say);
        let session = Session::new(
            self.request.clone(),
            &target,
            &decision,
            container::LIBRARY.into(),
        )?;
        let (collector, handover) = roots.on_host(|| {
            let (mut plan, collector) = session.collect(None)?;
            plan.library = link_of(&self.library).into();
            Ok((
                collector,
                plan.hand_over(None)?.context("the library does not run")?.1,
            ))
        })?;
        roots.stay().context("cannot give up root's rights")?;

        collector.region().begin_exec(greeting.pid);
        let numbers = Vec::from_iter(handover.descriptors.iter().flatten().map(|it| it.number));
        let (variable, files) = (handover.encode(), [ControlMessage::ScmRights(&numbers)]);
        let sent = sendmsg::<()>(
            self.socket.as_raw_fd(),
            &[IoSlice::new(&variable)],
            &files,
            MsgFlags::MSG_NOSIGNAL,
            None,
        );
        numbers.iter().for_each(|&number| _ = close(number));
        sent.context("the container's process has gone")?;
        Ok((collector, process))
    }
}

fn link_of(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
