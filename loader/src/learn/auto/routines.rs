//! Which thread start routines become points, and under what names.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use syscomb_events::{Flaw, Mark, Routine};
use syscomb_policy::Point;
use syscomb_symbols::{Files, HostFiles, find_symbol, function_at, is_code};

use super::callers::is_called_in;
use super::choice::{Choice, Chosen};
use super::timeline::Timeline;
use crate::learn::files::is_lasting;
use crate::learn::observed::Observed;

const LONGEST_NAME: usize = 40;

/// Finds no debug file, since the machine that enforces the policy may have none.
struct NoFiles;

impl Files for NoFiles {
    type Bytes = Vec<u8>;

    fn map(&self, _: &[u8]) -> Option<Vec<u8>> {
        None
    }
}

/// Gives one mark to a routine whose file was loaded by several paths, and sorts the routines.
pub fn merge_aliases(observed: &mut Observed) {
    let mut routines = std::mem::take(&mut observed.routines);
    routines.sort_by_key(|(_, routine)| (routine.path.clone(), routine.address));
    let mut positions = BTreeMap::new();
    for (index, routine) in routines {
        let identity = fs::metadata(path_of(&routine)).map(|file| (file.dev(), file.ino()));
        let place = (identity.map_err(|_| index), routine.address);
        let position = *positions.entry(place).or_insert(observed.routines.len());
        let Some((first_index, first)) = observed.routines.get_mut(position) else {
            observed.routines.push((index, routine));
            continue;
        };
        first.flaw = first.flaw.or(routine.flaw);
        let nodes = observed.nodes.values_mut();
        for node in nodes.filter(|node| node.mark == Mark::Routine(index)) {
            node.mark = Mark::Routine(*first_index);
        }
    }
}

pub fn choose(timeline: &Timeline, choice: &mut Choice) {
    for (index, routine) in &timeline.observed.routines {
        let mark = Mark::Routine(*index);
        let path = path_of(routine);
        let elf = HostFiles.map(&routine.path);
        let elf = elf.filter(|elf| is_lasting(path) && is_code(elf, routine.address));
        let symbol = elf.as_ref().and_then(|elf| symbol_of(routine, elf));
        let name = state_name(routine, symbol.as_deref());
        let point = match symbol {
            Some(symbol) => Point::Symbol {
                path: Some(path.to_owned()),
                symbol,
                offset: 0,
            },
            None => Point::Address {
                path: path.to_owned(),
                address: routine.address,
            },
        };
        let why = match (routine.flaw, elf) {
            (Some(Flaw::Early), _) => "they start in a constructor, before any policy applies",
            (Some(Flaw::NoRoom), _) => "no jump can be put there",
            (_, None) => "its file is gone, or has a path that a policy cannot hold",
            _ if timeline.observed.marked(mark).next().is_none() => "none of them got that far",
            _ if timeline.opens_socket_after(mark) => "one of them sets the server up",
            (_, Some(elf)) if is_called_in(&elf, routine.address) => {
                "it is also called as a function, perhaps before it was watched; --state gives it one"
            }
            _ if !choice.has_room_for_routine() => "a policy has no room for more states",
            _ => {
                choice.kept.insert(mark);
                choice.chosen.push(Chosen {
                    mark,
                    name,
                    point,
                    reason: "threads start there",
                });
                continue;
            }
        };
        choice.pass_over(format!(
            "the threads that start at {point} get no state: {why}"
        ));
    }
}

fn path_of(routine: &Routine) -> &Path {
    Path::new(OsStr::from_bytes(&routine.path))
}

/// A name outlasts an upgrade, but will do only if it means this function and no other.
fn symbol_of(routine: &Routine, elf: &[u8]) -> Option<String> {
    let (symbol, _) = function_at(&NoFiles, &routine.path, elf, routine.address)?;
    let found = find_symbol(&NoFiles, &routine.path, elf, &symbol).ok()?;
    matches!(found[..], [only] if only.address == routine.address).then_some(symbol)
}

/// `thread-run` for `pool::Worker::run(void*)`, or `thread-libpool-4a10` without a symbol.
fn state_name(routine: &Routine, symbol: Option<&str>) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    let first_word = |text: &str| -> String {
        let plain = text.chars().take_while(|&letter| is_plain(letter));
        plain.take(LONGEST_NAME).collect()
    };
    let function = symbol.and_then(|symbol| {
        let symbol = symbol.replace("(anonymous namespace)", "");
        let qualified = symbol.split(['(', '<']).next()?;
        Some(first_word(qualified.rsplit([':', ' ']).next()?)).filter(|word| !word.is_empty())
    });
    let by_address = || {
        let file = path_of(routine).file_name().unwrap_or_default();
        format!(
            "{}-{:x}",
            first_word(&file.to_string_lossy()),
            routine.address
        )
    };
    format!("thread-{}", function.unwrap_or_else(by_address))
}
