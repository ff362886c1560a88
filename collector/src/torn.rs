//! A file that a crash or an editor left without its last newline.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use crate::sink::Sink;

/// Ends such a line, which would otherwise spoil the first one appended.
pub(crate) fn end_last_line(sink: &mut Sink) {
    if last_byte(sink.file()).is_some_and(|byte| byte != b'\n') {
        sink.line(|_| {});
    }
}

fn last_byte(file: &File) -> Option<u8> {
    let metadata = file.metadata().ok().filter(|found| found.is_file())?;
    let offset = metadata.len().checked_sub(1)?;
    // The sink's own descriptor cannot read.
    let readable = File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    let mut byte = [0];
    readable.read_exact_at(&mut byte, offset).ok()?;
    Some(byte[0])
}
