//! The programs' notes for tolerant learning, as the events that `learn` knows.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use procfs::process::{FDTarget, MMapPath, MemoryMaps, Process, Status};
use syscomb_config::peer::{Peer, Read};
use syscomb_events::{Event, Holding, Holdings, Note, Step, Task};

use crate::files::read_proc;
use crate::layout::*;
use crate::sites::Sites;

pub fn event<'a>(report: &'a Report, sites: &'a mut Sites) -> Option<Event<'a>> {
    let Report {
        number,
        args,
        stack,
        pid,
        tid,
        ..
    } = *report;
    let step = |step| Note::Step { step, to: args[0] };
    let note = match report.violation {
        NOTE_CALL => Note::Call {
            number,
            args,
            stack,
            frames: [Some(sites.frame(report)), None, None, None],
        },
        NOTE_FORK => step(Step::Fork(number)),
        NOTE_EXEC => step(Step::Exec(
            report.file_name.split(|&byte| byte == 0).next()?,
        )),
        NOTE_POINT => step(Step::Point(number)),
        kind => {
            let read = Read {
                peer: Peer::numbered(number)?,
                by_worker: kind == NOTE_WORKERS_READ,
            };
            step(Step::Read(read, holdings(pid).unwrap_or_default()))
        }
    };
    Some(Event::Training {
        task: Task { pid, tid },
        state: report.state,
        history: report.history,
        note,
    })
}

/// A moment after the read, and only while the process lives. Any socket may be a listener or a channel.
fn holdings(pid: u32) -> Option<Holdings> {
    let (process, mut holdings) = (Process::new(pid.cast_signed()).ok()?, Holdings::default());
    let status = read_proc::<Status>(pid, "status")?;
    holdings.add_signals(status.sigcgt, status.sigblk);
    for descriptor in process.fd().ok()?.flatten() {
        let facts =
            fs::read_to_string(format!("/proc/{pid}/fdinfo/{}", descriptor.fd)).unwrap_or_default();
        let flags = facts.lines().find_map(|line| line.strip_prefix("flags:"));
        holdings.add_descriptor(
            flags
                .and_then(|it| i32::from_str_radix(it.trim(), 8).ok())
                .unwrap_or(0),
        );
        let is_socket = matches!(descriptor.target, FDTarget::Socket(_));
        let is_pipe = matches!(descriptor.target, FDTarget::Pipe(_));
        holdings.add_if(is_socket, Holding::Listener);
        holdings.add_if(
            (is_socket || is_pipe) && descriptor.fd > 2,
            Holding::Channel,
        );
    }
    for mapping in read_proc::<MemoryMaps>(pid, "maps")? {
        holdings.add_mapping(mapping.perms.as_str().as_bytes());
        if let MMapPath::Path(path) = &mapping.pathname {
            holdings.add_object(path.as_os_str().as_bytes());
        }
    }
    Some(holdings)
}
