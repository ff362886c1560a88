//! A file that a crash or an editor left without its last newline.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

/// Whether the last of `file`'s `length` bytes leaves a line open, which would spoil the next.
pub(crate) fn ends_in_partial_line(file: &File, length: u64) -> bool {
    let mut last = [b'\n'];
    // The writer's own descriptor cannot read.
    let readable = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()));
    length > 0
        && readable.is_ok_and(|file| file.read_exact_at(&mut last, length - 1).is_ok())
        && last != *b"\n"
}
