//! Uprobes: the start line, the policy's points and the library's announcements.
//!
//! A uprobe and the library's detour overwrite each other, so in each task a point
//! has one owner: the library while it is there, else a uprobe.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use syscomb_policy::{Point, Policy};
use syscomb_session::Purpose;
use syscomb_session::plan::{LEAVING, START_LINE, STAYING};
use syscomb_symbols::{HostFiles, Image, entry_point, file_offset, find_symbol, is_shared_library};

use crate::error::Attempt;
use crate::layout::{COOKIE_ANNOUNCED, COOKIE_LEAVING, COOKIE_START, COOKIE_STAYING};
use crate::programs::Programs;
use crate::{GuardError, Mission, Subject, boundary, files};

const ANNOUNCER: &str = "syscomb_announce";
const LIBRARY: &str = "libsyscomb.so";

const _: () =
    assert!(COOKIE_START == START_LINE && COOKIE_LEAVING == LEAVING && COOKIE_STAYING == STAYING);

/// Whether the first program's exec is also its entry point, or the best that can be known of it.
pub fn starts_at_exec(mission: &Mission) -> bool {
    let Subject::Launch { program, .. } = &mission.subject else {
        return false;
    };
    let is_static = |elf: &[u8]| files::image_of(elf) == Image::Static;
    let needs_no_start_line = mission.plan.purpose == Purpose::Observe;
    needs_no_start_line
        || !mission.plan.ebpf && HostFiles::open(program).map_or(true, |(elf, _)| is_static(&elf))
}

pub struct Points {
    pub policy: Policy,
    /// The states whose point has no path, and so is looked for in every file.
    pub pathless: BTreeSet<usize>,
    /// Those of them that have been found in none.
    pub unresolved: BTreeSet<usize>,
    /// By device and inode.
    searched: BTreeSet<(u64, u64)>,
    /// The files that points name, with their device and inode when they were probed.
    named: Vec<(usize, PathBuf, (u64, u64))>,
    /// Each state and file in which a probe was placed.
    pub placed: Vec<(usize, PathBuf)>,
}

impl Points {
    pub fn place(mission: &Mission, programs: &mut Programs) -> Result<Points, GuardError> {
        let mut points = Points {
            policy: mission.policy.clone(),
            unresolved: BTreeSet::new(),
            pathless: BTreeSet::new(),
            named: Vec::new(),
            searched: BTreeSet::new(),
            placed: Vec::new(),
        };
        let states = mission.policy.states().iter().zip(&mission.plan.pins);
        for (id, (state, pin)) in states.enumerate() {
            match (state.probe.as_ref().map(|point| (point, point.path())), pin) {
                (Some((_, Some(path))), Some(pin)) => {
                    let (elf, file) = HostFiles::open(path).trying_to(format!("read {path:?}"))?;
                    let changes_ids = file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0
                        && !mission.plan.no_new_privs;
                    let takes_library =
                        files::image_of(&elf) == Image::Glibc || is_shared_library(&elf);
                    if !mission.plan.ebpf || changes_ids || !takes_library {
                        points.probe(programs, id, (path, path), &elf, &pin.addresses)?;
                        points
                            .named
                            .push((id, path.to_owned(), (file.dev(), file.ino())));
                    }
                }
                (Some((Point::Symbol { .. }, None)), _) if !mission.plan.ebpf => {
                    points.pathless.insert(id);
                    points.unresolved.insert(id);
                }
                _ => {}
            }
        }
        if let Subject::Launch { program, ids } = &mission.subject {
            draw_start_line(mission, program, programs)?;
            if !points.unresolved.is_empty() {
                let mut objects = files::libraries_of(program, *ids);
                objects.push(program.clone());
                points.search(
                    programs,
                    objects.into_iter().map(|path| (path.clone(), path)),
                )?;
            }
        }
        Ok(points)
    }

    /// Looks for the points without a path in each file, given as its name and a path that opens it.
    pub fn search(
        &mut self,
        programs: &mut Programs,
        objects: impl Iterator<Item = (PathBuf, PathBuf)>,
    ) -> Result<(), GuardError> {
        let wanted = self.pathless.clone();
        for (name, handle) in objects {
            let Ok((elf, file)) = HostFiles::open(&handle) else {
                continue;
            };
            if !self.searched.insert((file.dev(), file.ino()))
                || name.ends_with(syscomb_symbols::GLIBC_LOADER)
            {
                continue;
            }
            let name = fs::canonicalize(&name).unwrap_or(name);
            for &id in &wanted {
                let Some(Point::Symbol { symbol, offset, .. }) =
                    self.policy.states()[id].probe.clone()
                else {
                    continue;
                };
                let found = find_symbol(&HostFiles, name.as_os_str().as_bytes(), &elf, &symbol);
                let found = found.map_err(|error| self.problem(id, &name, error))?;
                let addresses = Vec::from_iter(
                    found
                        .iter()
                        .map(|function| function.address.wrapping_add(offset)),
                );
                if !addresses.is_empty() {
                    self.unresolved.remove(&id);
                    self.probe(programs, id, (&name, &handle), &elf, &addresses)?;
                }
            }
        }
        Ok(())
    }

    pub fn words_on_unresolved(&self) -> impl Iterator<Item = String> {
        self.unresolved.iter().map(|&id| {
            format!(
                "the point of state {:?} is in no file that is loaded at the start; the ebpf layer \
                 finds it only moments after its file is loaded, so give it a path",
                self.policy.label(id)
            )
        })
    }

    /// Says, once for each, which named files have been replaced since they were probed.
    pub fn replaced_files(&mut self) -> Vec<String> {
        let is_replaced = |(_, path, identity): &mut (usize, PathBuf, (u64, u64))| {
            fs::metadata(path).is_ok_and(|file| (file.dev(), file.ino()) != *identity)
        };
        let words = |(id, path, _)| {
            format!(
                "{path:?} has been replaced since the run began, so a process that loads it now cannot enter state {:?}",
                self.policy.label(id)
            )
        };
        self.named.extract_if(.., is_replaced).map(words).collect()
    }

    fn probe(
        &mut self,
        programs: &mut Programs,
        id: usize,
        (name, handle): (&Path, &Path),
        elf: &[u8],
        addresses: &[u64],
    ) -> Result<(), GuardError> {
        for &address in addresses {
            // The breakpoint goes into every process that maps the file, so a wrong one harms them all.
            if let Some(start) = boundary::split_instruction(name, elf, address) {
                let why = format!("{address:#x} is in the middle of the instruction at {start:#x}");
                return Err(self.problem(id, name, why));
            }
            let offset = file_offset(elf, address)
                .ok_or_else(|| self.problem(id, name, "it is not in the file"))?;
            if let Some(pid) = detoured_in(handle, elf, offset) {
                let why = format!(
                    "{LIBRARY} has rewritten that place in process {pid}, which a uprobe would break"
                );
                return Err(self.problem(id, name, why));
            }
            programs.attach_uprobe(handle, offset, id as u32)?;
        }
        self.placed.push((id, name.to_owned()));
        Ok(())
    }

    fn problem(&self, id: usize, file: &Path, problem: impl ToString) -> GuardError {
        GuardError::Point {
            label: self.policy.label(id),
            file: file.to_owned(),
            problem: problem.to_string(),
        }
    }
}

fn draw_start_line(
    mission: &Mission,
    program: &Path,
    programs: &mut Programs,
) -> Result<(), GuardError> {
    let (file, cookie) = match mission.plan.ebpf {
        true => (mission.plan.library.as_path(), COOKIE_ANNOUNCED),
        false if starts_at_exec(mission) => return Ok(()),
        false => (program, COOKIE_START),
    };
    let action = format!("find the start line in {file:?}");
    let (elf, _) = HostFiles::open(file).trying_to(&action)?;
    let address = match cookie {
        COOKIE_START => entry_point(&elf),
        _ => find_symbol(&HostFiles, b"", &elf, ANNOUNCER)
            .trying_to(&action)?
            .first()
            .map(|found| found.address),
    };
    let offset = address.and_then(|address| file_offset(&elf, address));
    let offset = offset
        .ok_or(std::io::Error::other("it is not in the file"))
        .trying_to(action)?;
    programs.attach_uprobe(file, offset, cookie)
}

/// A process of another run in which the library has patched that byte of the file.
fn detoured_in(file: &Path, elf: &[u8], offset: u64) -> Option<u32> {
    const BREAKPOINT: u8 = 0xcc;
    let (inode, original) = (fs::metadata(file).ok()?.ino(), *elf.get(offset as usize)?);
    let is_patched = |pid: u32| {
        let mappings = files::mapped_by(pid);
        mappings
            .iter()
            .find(|mapping| mapping.name.to_string_lossy().contains(LIBRARY))?;
        let code = mappings
            .iter()
            .find(|mapping| mapping.inode == inode && mapping.offsets.contains(&offset))?;
        let mut byte = [0];
        let memory = File::open(format!("/proc/{pid}/mem")).ok()?;
        memory
            .read_exact_at(&mut byte, code.start + offset - code.offsets.start)
            .ok()?;
        (![original, BREAKPOINT].contains(&byte[0])).then_some(pid)
    };
    let processes = procfs::process::all_processes().ok()?.flatten();
    processes
        .map(|process| process.pid.cast_unsigned())
        .find_map(is_patched)
}
