//! What `/proc` says of processes.

use std::fs;

use syscomb_servers::processes;

use crate::Scratch;

/// The ids of the threads of process `pid`; none if it has ended.
pub fn threads_of(pid: u32) -> Vec<u32> {
    Vec::from_iter(processes::threads(pid).map(|thread| thread.tid.cast_unsigned()))
}

/// Whether every thread of process `pid` is waiting for something.
pub fn is_idle(pid: u32) -> bool {
    let threads = Vec::from_iter(processes::threads(pid).map(|thread| thread.stat()));
    !threads.is_empty()
        && (threads.iter()).all(|stat| matches!(stat, Ok(stat) if stat.state == 'S'))
}

/// The living collector whose command line mentions `scratch`. Its memory map is closed to its user.
pub fn collector_in(scratch: &Scratch) -> Option<u32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let mut pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.find(|pid| {
        let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
        read("comm") == "syscomb-collect\n" && read("cmdline").contains(&scratch.arg(""))
    })
}

/// The link in `/proc` for the file in memory of that `name`, which the process holds for syscomb.
#[track_caller]
pub fn descriptor_of(pid: u32, name: &str) -> std::path::PathBuf {
    let links = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let is_it = |link: &std::path::PathBuf| {
        link.read_link()
            .is_ok_and(|it| it.to_string_lossy().contains(name))
    };
    links
        .map(|link| link.path())
        .find(is_it)
        .expect("the program lacks that descriptor")
}
