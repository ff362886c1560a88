//! Names for the code in which a violation happened.

use std::collections::BTreeMap;
use std::sync::Arc;

use syscomb_config::resources::name_of;
use syscomb_events::Frame;
use syscomb_symbols::{Files, HostFiles, Image, classify, function_at, is_go_wrapper, reader_of};

const MAX_CACHED: usize = 4096;
/// Demangled C++ names can run to megabytes.
const MAX_NAME: usize = 1024;

/// A frame in one of these says how a call was made, but not who wanted it.
const WRAPPERS: [&[u8]; 6] = [
    b"ld-musl",
    b"libc.so",
    b"libc-2.",
    b"libpthread",
    b"ld-linux",
    b"libsyscomb",
];

pub(super) struct Site {
    /// The site itself, then its callers.
    frames: Vec<Arc<[u8]>>,
    /// The first frame outside libc and Go's own packages.
    caller_frame: usize,
}

impl Site {
    /// `write+0x10 (/lib/libc.so.6+0xf8350), called from serve+0x1c (/bin/app+0x1234)`
    pub(super) fn words(&self) -> Vec<u8> {
        match &self.frames[..] {
            [] => b"an unknown place".to_vec(),
            [site, ..] if self.caller_frame == 0 => site.to_vec(),
            [site, ..] => [
                site,
                &b", called from "[..],
                &self.frames[self.caller_frame],
            ]
            .concat(),
        }
    }

    pub(super) fn callers(&self) -> impl Iterator<Item = &[u8]> {
        self.frames.iter().skip(1).map(|frame| &**frame)
    }
}

#[derive(Default)]
pub(super) struct Sites {
    /// By object, address, and whether that is a return address.
    cache: BTreeMap<(Vec<u8>, u64, bool), Arc<[u8]>>,
}

impl Sites {
    pub(super) fn describe(&mut self, frames: &[Option<Frame<'_>>]) -> Site {
        let frames = frames.iter().flatten();
        let names = Vec::from_iter(
            frames
                .clone()
                .enumerate()
                .map(|(depth, frame)| self.name(frame, depth > 0)),
        );
        let outside = frames
            .zip(&names)
            .enumerate()
            .position(|(depth, (frame, name))| !is_wrapper(frame, depth, name));
        Site {
            caller_frame: outside.unwrap_or(names.len().saturating_sub(1)),
            frames: names,
        }
    }

    fn name(&mut self, frame: &Frame<'_>, is_return: bool) -> Arc<[u8]> {
        if self.cache.len() >= MAX_CACHED {
            self.cache.clear();
        }
        let key = (frame.object.to_vec(), frame.address, is_return);
        self.cache
            .entry(key)
            .or_insert_with(|| look_up(frame, is_return).into())
            .clone()
    }
}

/// Who wanted a call, in words that are the same in another build: `serve in app`.
pub fn caller_in(frames: &[Option<Frame<'_>>]) -> Option<String> {
    let frames = Vec::from_iter(frames.iter().flatten());
    let name = |depth: usize| function_of(frames[depth], depth > 0).unwrap_or_default().0;
    let outside =
        (0..frames.len()).find(|&depth| !is_wrapper(frames[depth], depth, name(depth).as_bytes()));
    let depth = outside.unwrap_or(frames.len().checked_sub(1)?);
    let frame = frames[depth];
    let file = String::from_utf8_lossy(name_of(frame.object));
    Some(match function_of(frame, depth > 0) {
        // C++ has its parameters in parentheses, and Go a method's receiver.
        Some((name, _)) if name.contains(".(") => format!("{name} in {file}"),
        Some((name, _)) => format!("{} in {file}", name.split('(').next()?),
        None if file.is_empty() => "generated code".to_owned(),
        None => file.into_owned(),
    })
}

/// Its name, and the offset into it.
fn function_of(&Frame { object, address }: &Frame<'_>, is_return: bool) -> Option<(String, u64)> {
    // A call that ends its function returns to the start of the next one.
    let back = u64::from(is_return);
    let elf = HostFiles.map(object)?;
    let (mut name, offset) = function_at(&HostFiles, object, &elf, address.saturating_sub(back))?;
    name.truncate(name.floor_char_boundary(MAX_NAME));
    Some((name, offset.saturating_add(back)))
}

fn is_wrapper(frame: &Frame<'_>, depth: usize, function: &[u8]) -> bool {
    // There libc shares the program's file.
    let is_static = || {
        (HostFiles.map(frame.object)).is_some_and(|elf| classify(reader_of(&elf)) == Image::Static)
    };
    WRAPPERS
        .iter()
        .any(|wrapper| name_of(frame.object).starts_with(wrapper))
        || is_go_wrapper(function)
        || (depth == 0 || function.starts_with(b"__")) && is_static()
}

fn look_up(frame: &Frame<'_>, is_return: bool) -> Vec<u8> {
    let Frame { object, address } = *frame;
    if object.is_empty() {
        return format!("{address:#x} (outside any file)").into_bytes();
    }
    let place = [object, format!("+{address:#x}").as_bytes()].concat();
    match function_of(frame, is_return) {
        Some((name, offset)) => [format!("{name}+{offset:#x} (").as_bytes(), &place, b")"].concat(),
        None => place,
    }
}
