//! The process that stays on the host for a program in a container, and alone writes files there.
//! What the container says reaches it only as lines from the [collector](super::collector).

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, bail, ensure};
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockType, send, setsockopt, socketpair, sockopt,
};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use serde_json::Value;
use syscomb_collector::{Process, blank_file, exit, fill_and_seal, fork_daemon, sealed_program};
use syscomb_config::container;
use syscomb_policy::{MAX_BYTES, Policy};
use syscomb_session::{SessionError, launcher_in};
use syscomb_symbols::HostFiles;

use super::bundle;
use super::collector::{Collection, NEVER_STARTED};
use super::command_line::CommandLine;
use super::job::Job;
use super::log::{Log, QUOTA};
use crate::inherited::Inherited;
use crate::learn::Addition;
use crate::library;

/// Where the container's first process finds those of [`container`].
pub struct Descriptors {
    pub first: RawFd,
    preserved: RawFd,
}

impl Descriptors {
    pub fn new(line: &CommandLine, activated: u16) -> anyhow::Result<Descriptors> {
        let preserved = line
            .option("preserve-fds")
            .map(|it| it.to_string_lossy().parse::<u16>());
        let preserved = RawFd::from(
            preserved
                .transpose()
                .context("--preserve-fds")?
                .unwrap_or(0),
        );
        Ok(Descriptors {
            first: 3 + RawFd::from(activated) + preserved,
            preserved,
        })
    }

    pub fn option(&self) -> (&'static str, OsString) {
        (
            "--preserve-fds",
            (self.preserved + container::DESCRIPTORS).to_string().into(),
        )
    }

    pub fn launcher(&self) -> String {
        format!("/proc/self/fd/{}", self.first)
    }

    pub fn begin_with_launcher(&self, process: Option<&mut Value>) -> anyhow::Result<()> {
        let words = process.and_then(|it| it.get_mut("args")?.as_array_mut());
        let words = words
            .filter(|it| !it.is_empty())
            .context("the process has no \"args\"")?;
        words.insert(0, self.launcher().into());
        Ok(())
    }
}

/// Returns the files for the container. `first` is its first process, if this job is for an exec.
pub fn start(
    job: Job,
    descriptors: &Descriptors,
    copy: &Path,
    first: Option<Process>,
) -> anyhow::Result<Vec<OwnedFd>> {
    // A container's root could write to the installed file through its link in `/proc`.
    let original = library::Original::find()?;
    let library =
        blank_file(c"libsyscomb.so", original.bytes().len()).context("cannot copy the library")?;
    let launcher = container::launcher(
        launcher_in(original.bytes()).ok_or(SessionError::NoLauncher)?,
        descriptors.first,
    );
    let launcher =
        sealed_program(c"syscomb-launcher", &launcher)?.ok_or(SessionError::NoLauncher)?;
    let (socket, theirs) = socketpair(
        AddressFamily::Unix,
        SockType::SeqPacket,
        None,
        SockFlag::SOCK_CLOEXEC,
    )?;
    setsockopt(&socket, sockopt::PassCred, &true)?;
    let lock = File::open(copy).with_context(|| format!("cannot open {copy:?}"))?;

    let kept = [socket.as_fd(), library.as_fd(), lock.as_fd()]
        .into_iter()
        .chain(first.as_ref().map(AsFd::as_fd));
    if !fork_daemon(c"syscomb-monitor", kept.map(|it| it.as_raw_fd()).collect())? {
        return Ok(vec![launcher.into(), library.into(), theirs]);
    }
    let (
        Job {
            request,
            mut log,
            learning,
        },
        is_exec,
    ) = (job, first.is_some());
    let (training, addition) = learning.unzip();
    let filled = fill_and_seal(library, original.bytes()).context("cannot copy the library");
    let watched = filled.and_then(|library| {
        // Until it was sealed, a container that runs already could have reached it.
        ensure!(
            *HostFiles::map_file(&library)? == *original.bytes(),
            "the library's copy was changed"
        );
        // If the real runtime has failed already, the collector finds that out.
        let _ = send(
            socket.as_raw_fd(),
            &[request.needs_landlock().into()],
            MsgFlags::MSG_NOSIGNAL,
        );
        let collection = Collection {
            request,
            training,
            socket,
            library,
            first,
        };
        watch(collection, &lock, &mut log, addition)
    });
    match watched {
        Ok(false) if !is_exec => bundle::remove(copy),
        Ok(_) => {}
        Err(error) => log.loss(&format!("{error:#}")),
    }
    exit(0)
}

/// Returns whether the program ever asked for its run.
fn watch(
    collection: Collection,
    lock: &File,
    log: &mut Log,
    addition: Option<Addition>,
) -> anyhow::Result<bool> {
    Inherited::set_aside()?;
    let ((lines, for_lines), (words, for_words), (learned, for_learned)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    // SAFETY: this process has one thread.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        drop((lines, words, learned));
        collection.run(lock, for_lines, for_words, for_learned)
    };
    drop((collection, for_lines, for_words, for_learned));
    let (shared, mut policy) = (Mutex::new(&mut *log), Vec::new());
    let locked = || shared.lock().expect("a panic ends the process");
    thread::scope(|scope| {
        scope.spawn(|| {
            each_line(words, |line| {
                let text = String::from_utf8_lossy(line.trim_ascii_end());
                locked().notice(text.strip_prefix("syscomb: ").unwrap_or(&text))
            })
        });
        each_line(lines, |line| locked().add(line));
        learned.take(MAX_BYTES as u64 + 1).read_to_end(&mut policy)
    })?;
    if let Some(addition) = addition.filter(|_| !policy.is_empty()) {
        let policy = Policy::from_json(&policy).context("what was learned is no policy")?;
        addition
            .write(&policy)
            .iter()
            .for_each(|note| log.notice(note));
    }
    match waitpid(child, None)? {
        WaitStatus::Exited(_, status @ (0 | NEVER_STARTED)) => Ok(status == 0),
        ending => bail!("the collector has ended early ({ending:?}); enforcement is not affected"),
    }
}

fn each_line(pipe: PipeReader, mut take: impl FnMut(&[u8])) {
    let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
    while let Ok(1..) = (&mut pipe).take(QUOTA as u64).read_until(b'\n', &mut line) {
        take(&line);
        line.clear();
    }
}
