//! Whether one of glibc's dynamic loaders would load the library.

use core::ffi::CStr;

use super::host::{Host, Name, Opened};
use crate::headers::Headers;
use crate::image::Image;

const LINK_LIMIT: usize = 8;
/// A loader with a longer path is taken for too old.
pub(super) const PATH_SIZE: usize = 512;

/// Whether the libc beside the loader at `path` is new enough. One that is too old stops the program.
#[inline(never)]
pub(super) fn is_new_enough(host: &mut impl Host, path: &CStr) -> bool {
    let status = host.status(Name::Loader(path));
    // If the loader is missing, the exec fails and says so.
    status.map_or(true, |status| {
        host.is_own_loader(status.identity)
            || version_beside(host, path) >= Some(host.needed_glibc())
    })
}

fn version_beside(host: &mut impl Host, loader: &CStr) -> Option<u32> {
    let (mut path, mut link) = ([0; PATH_SIZE], [0; PATH_SIZE]);
    replace_last_part(&mut path, loader.to_bytes())?;
    for _ in 0..LINK_LIMIT {
        match host.read_link(CStr::from_bytes_until_nul(&path).ok()?, &mut link) {
            0 => break,
            length => replace_last_part(&mut path, link.get(..length)?)?,
        }
    }
    replace_last_part(&mut path, b"libc.so.6")?;
    // An image that was put together from `ldd`'s list has them apart. The loader's own versions are never too high.
    let paths = [CStr::from_bytes_until_nul(&path).ok()?, loader];
    let file = paths
        .into_iter()
        .find_map(|path| Opened::new(host, Name::Mapped(path)).ok())??;
    Headers::read(file.reader(host))?.newest_glibc()
}

/// As following a link with the text `part` does. `path` ends in zeros.
fn replace_last_part(path: &mut [u8], part: &[u8]) -> Option<()> {
    let slash = memchr::memrchr(b'/', path).filter(|_| !part.starts_with(b"/"));
    let rest = &mut path[slash.map_or(0, |slash| slash + 1)..];
    rest.fill(0);
    rest.get_mut(..=part.len())?[..part.len()].copy_from_slice(part);
    Some(())
}

/// What the dynamic loader does when it is run as a command.
pub(super) enum Command {
    /// It prints something and exits, as for `ldd`.
    Lists,
    Preloads,
    /// It may execute a static program.
    Other,
}

#[inline(never)]
pub(super) fn as_command(host: &mut impl Host) -> Command {
    let mut buffer = [0; libc::PATH_MAX as usize];
    let mut index = 1;
    loop {
        let Some(argument) = host.argument(index, &mut buffer) else {
            // It prints its usage, or the path is too long to open.
            return if index == 1 {
                Command::Lists
            } else {
                Command::Other
            };
        };
        index += match argument.to_bytes() {
            b"--help"
            | b"--list"
            | b"--list-diagnostics"
            | b"--list-tunables"
            | b"--verify"
            | b"--version" => return Command::Lists,
            b"--inhibit-cache" => 1,
            b"--argv0"
            | b"--audit"
            | b"--glibc-hwcaps-mask"
            | b"--glibc-hwcaps-prepend"
            | b"--inhibit-rpath"
            | b"--library-path"
            | b"--preload" => 2,
            // An option of a later glibc, or a name that it looks for among libraries.
            word if word.starts_with(b"--") || !word.contains(&b'/') => return Command::Other,
            _ => {
                let program = Opened::new(host, Name::Mapped(argument));
                let image = |it: Opened<_>| it.file.is_some().then(|| it.image(host));
                return match program.map(|it| it.and_then(image)) {
                    Ok(Some(Image::Glibc | Image::GlibcLoader)) => Command::Preloads,
                    // The exec succeeds, and the loader prints an error.
                    Err(_) | Ok(Some(Image::Script | Image::Unknown)) => Command::Lists,
                    _ => Command::Other,
                };
            }
        };
    }
}
