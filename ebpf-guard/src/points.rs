//! Uprobes: the start line, the policy's points and the library's announcements.
//!
//! A uprobe and the library's detour overwrite each other, so in each task a point
//! has one owner: the library while it is there, else a uprobe.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use syscomb_config::CodePoint;
use syscomb_config::announcement::{ENTRY_POINT, LEAVING, STAYING};
use syscomb_policy::{Point, Policy};
use syscomb_session::Purpose;
use syscomb_symbols::{
    GLIBC_LOADER, HostFiles, Image, LoadedFile, entry_point, file_offset, find_symbol,
    is_shared_library, locate_points,
};

use crate::error::Attempt;
use crate::files::Mapping;
use crate::layout::{COOKIE_ANNOUNCED, COOKIE_LEAVING, COOKIE_START, COOKIE_STAYING};
use crate::programs::Programs;
use crate::{GuardConfig, GuardError, Subject, boundary, files};

const ANNOUNCER: &str = "syscomb_announce";
const LIBRARY: &str = "libsyscomb.so";

const _: () =
    assert!(COOKIE_START == ENTRY_POINT && COOKIE_LEAVING == LEAVING && COOKIE_STAYING == STAYING);

/// Whether the first program's exec is also its entry point, or the best that can be known of it.
pub fn starts_at_exec(config: &GuardConfig) -> bool {
    let Subject::Launch { program, .. } = &config.subject else {
        return false;
    };
    let is_static = |elf: &[u8]| files::image_of(elf) == Image::Static;
    let needs_no_start_line = config.plan.purpose == Purpose::Observe;
    needs_no_start_line
        || !config.plan.layers.has_library()
            && HostFiles::open(program).map_or(true, |(elf, _)| is_static(&elf))
}

/// Unlike a file's change time, this outlasts a rename over the file or a change of its mode.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Contents {
    inode: (u64, u64),
    size: u64,
    modified: (i64, i64),
}

impl Contents {
    fn at(path: &Path) -> Option<Contents> {
        fs::metadata(path).ok().map(|file| Contents {
            inode: (file.dev(), file.ino()),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
        })
    }
}

pub struct Points {
    pub policy: Policy,
    code_points: Vec<Option<CodePoint>>,
    is_enforcing: bool,
    /// The states whose point is a uprobe.
    owned: BTreeSet<usize>,
    /// Those whose point has no path, and so is looked for in every file.
    pub pathless: BTreeSet<usize>,
    /// Those of them that have been found in none.
    pub unresolved: BTreeSet<usize>,
    /// For each file that has been searched, why a point that it should hold is not probed.
    searched: BTreeMap<Contents, Option<String>>,
    /// Files probed since the processes were last looked at, each with the message for one that has it loaded.
    probed_late: BTreeMap<Contents, String>,
    /// The library, as it was when its announcements were last probed.
    library: Option<(PathBuf, Option<Contents>)>,
    /// Each state and file in which a probe was placed.
    pub placed: Vec<(usize, PathBuf)>,
}

impl Points {
    pub fn place(config: &GuardConfig, programs: &mut Programs) -> Result<Points, GuardError> {
        let plan = config.plan;
        let has_library = plan.layers.has_library();
        let mut points = Points {
            policy: config.policy.clone(),
            code_points: plan.points.clone(),
            is_enforcing: plan.enforcing().is_some(),
            owned: BTreeSet::new(),
            unresolved: BTreeSet::new(),
            pathless: BTreeSet::new(),
            searched: BTreeMap::new(),
            probed_late: BTreeMap::new(),
            library: has_library.then(|| (plan.library.clone(), Contents::at(&plan.library))),
            placed: Vec::new(),
        };
        for (id, state) in config.policy.states().iter().enumerate() {
            match (&state.probe, points.path_of(id)) {
                (_, Some(path)) => {
                    let (elf, file) = HostFiles::open(&path).trying_to(format!("read {path:?}"))?;
                    let changes_ids =
                        file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0 && !plan.no_new_privs;
                    let takes_library =
                        files::image_of(&elf) == Image::Glibc || is_shared_library(&elf);
                    if !has_library || changes_ids || !takes_library {
                        points.owned.insert(id);
                    }
                }
                (Some(Point::Symbol { .. }), None) if !has_library => {
                    points.owned.insert(id);
                    points.pathless.insert(id);
                    points.unresolved.insert(id);
                }
                _ => {}
            }
        }
        let mut objects = points.named_files();
        if let Subject::Launch { program, ids } = &config.subject {
            probe_first_start(config, program, programs)?;
            if !has_library && points.has_probes() {
                objects.extend(files::libraries_of(program, *ids));
                objects.push(program.clone());
            }
        }
        let objects = objects.into_iter().map(|path| (path.clone(), path));
        points.search(programs, objects)?;
        Ok(points)
    }

    pub fn has_probes(&self) -> bool {
        !self.owned.is_empty()
    }

    fn named_files(&self) -> Vec<PathBuf> {
        self.owned
            .iter()
            .filter_map(|&id| self.path_of(id))
            .collect()
    }

    /// The file that the point of a state names, if it does.
    fn path_of(&self, id: usize) -> Option<PathBuf> {
        let resolved = self.code_points.get(id)?.as_ref()?.resolved.as_ref()?;
        Some(std::ffi::OsStr::from_bytes(&resolved.path).into())
    }

    /// Probes the points in each file, given as its name and a path that opens it.
    pub fn search(
        &mut self,
        programs: &mut Programs,
        objects: impl Iterator<Item = (PathBuf, PathBuf)>,
    ) -> Result<(), GuardError> {
        for (name, handle) in objects {
            let Some(version) = Contents::at(&handle) else {
                continue;
            };
            if self.has_probes() && !self.searched.contains_key(&version) {
                let outcome = self.search_file(programs, &name, &handle);
                let failure = outcome.as_ref().err().map(GuardError::to_string);
                self.searched.insert(version, failure);
                outcome?;
            }
        }
        Ok(())
    }

    fn search_file(
        &mut self,
        programs: &mut Programs,
        name: &Path,
        handle: &Path,
    ) -> Result<(), GuardError> {
        let Ok((elf, _)) = HostFiles::open(handle) else {
            return Ok(());
        };
        let name = fs::canonicalize(name).unwrap_or(name.to_owned());
        let path = name.as_os_str().as_bytes();
        let file = LoadedFile {
            path: path.strip_suffix(b" (deleted)").unwrap_or(path),
            handle: handle.as_os_str().as_bytes(),
            code_size: syscomb_symbols::code_size(&elf),
        };
        let had_point = |id| self.placed.contains(&(id, name.clone()));
        let points = self.code_points.iter().enumerate();
        let points = points.filter_map(|(id, point)| Some((id, point.as_ref()?)));
        for (id, found) in locate_points(&HostFiles, points, file, had_point) {
            // The loader's private copies of libc's functions are not what anyone means.
            let is_meant = self.path_of(id).is_some() || !name.ends_with(GLIBC_LOADER);
            if self.owned.contains(&id) && is_meant {
                let addresses = found.map_err(|lost| self.problem(id, &name, lost))?;
                self.unresolved.remove(&id);
                self.probe(programs, id, (&name, handle), &elf, &addresses)?;
            }
        }
        Ok(())
    }

    pub fn unresolved_notices(&self) -> impl Iterator<Item = String> {
        self.unresolved.iter().map(|&id| {
            format!(
                "the point of state {:?} is in no file that is loaded at the start; the ebpf layer \
                 finds it only moments after its file is loaded, so give it a path",
                self.policy.label(id)
            )
        })
    }

    /// Searches what these processes have loaded. One that may have missed a point with a path, or
    /// cannot reach it, is killed if the policy is enforced. Returns the messages for that.
    pub fn follow(&mut self, programs: &mut Programs, pids: &BTreeSet<u32>) -> Vec<String> {
        let mappings = |&pid: &u32| (files::mapped_by(pid).into_iter()).map(move |one| (pid, one));
        let mut problems = BTreeMap::new();
        for (pid, Mapping { name, handle, .. }) in pids.iter().flat_map(mappings) {
            let Some(version) = Contents::at(&handle) else {
                continue;
            };
            let is_new = !self.searched.contains_key(&version);
            // A failure is kept with the file.
            let _ = self.search_late(programs, name, handle);
            let failure = self.searched.get(&version).and_then(Option::as_ref);
            let failure = failure.filter(|_| is_new || self.is_enforcing);
            if let Some(message) = failure.or(self.probed_late.get(&version)) {
                problems.insert(pid, message.clone());
            }
        }
        self.probed_late.clear();
        let conclude = |(pid, message): (u32, String)| match self.is_enforcing {
            true => {
                let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
                format!("{message}; process {pid} is killed, as it might not narrow")
            }
            false => format!("{message}; process {pid} may stay in the state that it is in"),
        };
        problems.into_iter().map(conclude).collect()
    }

    /// Whether a process may have loaded a file before its point was probed.
    pub fn awaits_following(&self) -> bool {
        !self.probed_late.is_empty()
    }

    /// Like [`Self::search`], for a file that may be running already.
    fn search_late(
        &mut self,
        programs: &mut Programs,
        name: PathBuf,
        handle: PathBuf,
    ) -> Result<(), GuardError> {
        let (before, version) = (self.placed.len(), Contents::at(&handle));
        let outcome = self.search(programs, [(name.clone(), handle)].into_iter());
        let mut probed = self.placed[before..].iter().map(|&(id, _)| id);
        if let Some((id, version)) = probed.find(|&id| self.path_of(id).is_some()).zip(version) {
            let label = self.policy.label(id);
            let message =
                format!("{name:?} was loaded before the point of state {label:?} was probed in it");
            self.probed_late.insert(version, message);
        }
        outcome
    }

    /// Probes the files that have replaced those of the points and the library, before they run.
    pub fn follow_replaced(&mut self, programs: &mut Programs) -> Vec<String> {
        let mut failures = Vec::new();
        for path in self.named_files() {
            failures.extend(self.search_late(programs, path.clone(), path).err());
        }
        if let Some((path, probed)) = &mut self.library {
            let now = Contents::at(path);
            if now.is_some() && std::mem::replace(probed, now) != now {
                failures.extend(probe_start(path, COOKIE_ANNOUNCED, programs).err());
            }
        }
        failures.iter().map(GuardError::to_string).collect()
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

fn probe_first_start(
    config: &GuardConfig,
    program: &Path,
    programs: &mut Programs,
) -> Result<(), GuardError> {
    match config.plan.layers.has_library() {
        true => probe_start(&config.plan.library, COOKIE_ANNOUNCED, programs),
        false if starts_at_exec(config) => Ok(()),
        false => probe_start(program, COOKIE_START, programs),
    }
}

/// At a program's entry point, or where the library announces.
fn probe_start(file: &Path, cookie: u32, programs: &mut Programs) -> Result<(), GuardError> {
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
