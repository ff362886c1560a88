//! From a file that was used to the place that a policy grants for it. `docs/files.md` has the rules.
//! `learn` and `update` both choose here, by what is on this machine now.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use syscomb_config::resources::{Access, ancestors, folder_of, is_within, name_of};

use crate::resources::SYSTEM_FILES;
use crate::{State, Target, list_targets};

/// Many programs keep their files in these, so one file says nothing of the others.
#[rustfmt::skip]
const SHARED: [&str; 22] = [
    "/", "/bin", "/boot", "/etc", "/home", "/media", "/mnt", "/opt", "/root", "/run", "/run/secrets", "/sbin",
    "/tmp", "/usr", "/usr/bin", "/usr/local", "/usr/sbin", "/var", "/var/cache", "/var/lib", "/var/log", "/var/tmp",
];
const OF_THE_KERNEL: [&str; 3] = ["/dev", "/proc", "/sys"];
#[rustfmt::skip]
const CODE_ENDINGS: [&str; 16] = [
    ".beam", ".cjs", ".class", ".jar", ".js", ".lua", ".mjs", ".node", ".php", ".pl", ".pm", ".py", ".pyc", ".rb", ".so",
    "/package.json",
];
const LIBRARY_TREES: [&str; 3] = ["dist-packages", "node_modules", "site-packages"];
/// These names have other uses too, and so count only above code.
const TREES_OF_CODE: [&str; 2] = ["gems", "vendor"];
#[rustfmt::skip]
const SECRET_ENDINGS: [&str; 13] = [
    ".jks", ".key", ".p12", ".pfx", "/.env", "/.htpasswd", "/.netrc", "/.pgpass", "/.ssh", "/id_ecdsa", "/id_ed25519",
    "/id_rsa", "/shadow",
];
/// How many files below a folder are looked at for a secret, the nearest first.
const MOST_SEARCHED: usize = 20_000;

/// How far beyond a file to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// As far as is careful.
    Usual,
    File,
    /// It will be another file next time, so only a rule on its folder can allow it.
    Folder,
}

/// Adds to one state's files.
pub struct Granting<'a> {
    /// False if the paths are a container's, and would mean other files here.
    pub sees_disk: bool,
    state: &'a mut State,
    /// Whole sentences.
    pub remarks: BTreeSet<String>,
    obstacles: BTreeMap<Vec<u8>, Option<String>>,
}

pub fn on_disk(path: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(path))
}

fn shown(path: &[u8]) -> String {
    list_targets([&Target::path(path)], 1)
}

pub fn is_system_file(path: &[u8]) -> bool {
    // Several are links, and a use is known by where its path leads.
    static ALL: std::sync::LazyLock<Vec<Vec<u8>>> = std::sync::LazyLock::new(|| {
        let resolved = SYSTEM_FILES
            .iter()
            .flat_map(fs::canonicalize)
            .map(|it| it.as_os_str().as_bytes().to_vec());
        resolved.chain(SYSTEM_FILES.map(Vec::from)).collect()
    });
    ALL.iter().any(|place| is_within(path, place))
}

pub fn is_of_the_kernel(path: &[u8]) -> bool {
    OF_THE_KERNEL.iter().any(|place| is_within(path, place)) && !is_within(path, "/dev/shm")
}

pub fn is_shared(folder: &[u8]) -> bool {
    SHARED.iter().any(|it| it.as_bytes() == folder)
        || folder == b"/dev/shm"
        || folder_of(folder) == b"/home"
        || is_of_the_kernel(folder)
}

fn library_tree(path: &[u8]) -> Option<&[u8]> {
    let is_tree = |folder: &&[u8]| {
        let name = name_of(folder);
        LIBRARY_TREES
            .iter()
            .chain(TREES_OF_CODE.iter().filter(|_| has_ending_of_code(path)))
            .any(|it| it.as_bytes() == name)
            || name.starts_with(b"python3") && name_of(folder_of(folder)) == b"lib"
    };
    ancestors(path).filter(is_tree).last()
}

fn has_ending_of_code(path: &[u8]) -> bool {
    name_of(path).windows(4).any(|it| it == b".so.")
        || CODE_ENDINGS.iter().any(|it| path.ends_with(it.as_bytes()))
}

pub fn is_code(path: &[u8]) -> bool {
    has_ending_of_code(path) || library_tree(path).is_some() && !looks_secret(path)
}

/// By its name, or for PEM by its contents.
pub fn looks_secret(path: &[u8]) -> bool {
    let holds_key = || {
        let mut text = Vec::new();
        let file = Some(on_disk(path))
            .filter(|it| it.is_file())
            .and_then(|it| fs::File::open(it).ok());
        file.is_none_or(|file| file.take(1 << 16).read_to_end(&mut text).is_err())
            || text.windows(11).any(|it| it == b"PRIVATE KEY")
    };
    SECRET_ENDINGS
        .iter()
        .any(|it| path.ends_with(it.as_bytes()))
        || path.ends_with(b".pem") && holds_key()
}

fn find_secret(folder: &[u8]) -> Option<Vec<u8>> {
    let mut due = std::collections::VecDeque::from([on_disk(folder).to_owned()]);
    let mut left = MOST_SEARCHED;
    while let Some(folder) = due.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            left = left.checked_sub(1)?;
            let (path, kind) = (entry.path(), entry.file_type().ok()?);
            let bytes = path.as_os_str().as_bytes();
            // A rule does not reach through a link, and libraries carry keys for their tests.
            if kind.is_symlink() || library_tree(bytes).is_some() {
            } else if looks_secret(bytes) {
                return Some(bytes.to_vec());
            } else if kind.is_dir() {
                due.push_back(path);
            }
        }
    }
    None
}

impl<'a> Granting<'a> {
    pub fn new(state: &'a mut State) -> Self {
        Granting {
            state,
            sees_disk: true,
            remarks: BTreeSet::new(),
            obstacles: BTreeMap::new(),
        }
    }

    /// Allows `access` to the file at `path`. Returns what was added for it, and fails if it stays refused.
    /// Grant executing first, then writing: each can spare a rule for reading.
    pub fn grant(
        &mut self,
        access: Access,
        path: &[u8],
        extent: Extent,
    ) -> Result<Option<(Access, Target)>, String> {
        let needed = if extent == Extent::Folder {
            folder_of(path)
        } else {
            path
        };
        let resources = &self.state.resources;
        let has_system_files = resources.allows(Access::Read, &Target::SystemFiles);
        let is_allowed = resources.allows(access, &Target::path(needed))
            || access <= Access::List && has_system_files && is_system_file(path);
        let added = if is_allowed {
            None
        } else {
            Some(self.choose(access, path, extent)?)
        };
        if access == Access::Read && is_code(path) && !is_system_file(path) {
            let place = library_tree(path).unwrap_or(source_folder(path));
            self.state.notes.loads_from.insert(Target::path(place));
        }
        Ok(added.filter(|(access, target)| self.state.resources.add(*access, target.clone())))
    }

    fn choose(
        &mut self,
        access: Access,
        path: &[u8],
        extent: Extent,
    ) -> Result<(Access, Target), String> {
        let folder = folder_of(path);
        let of_process = ancestors(path)
            .find(|it| folder_of(it) == b"/proc" && it.len() > 5)
            .map(name_of);
        let place = match access {
            _ if !path.starts_with(b"/") => return Err("its folder could not be found out".into()),
            _ if of_process.is_some_and(|it| it.iter().all(u8::is_ascii_digit)) => {
                return Err("that process will have another id".into());
            }
            Access::Read | Access::List if is_within(path, "/proc/self/task") => b"/proc/self/task",
            _ if is_within(path, "/proc/self/task") => {
                return Err("a rule for it would cover the process's memory".into());
            }
            Access::Read if extent == Extent::Folder => return self.choose_for_new_file(folder),
            Access::Write if extent == Extent::Folder => folder,
            _ if extent == Extent::File || is_of_the_kernel(path) => path,
            Access::Write
                if matches!(folder, b"/" | b"/etc")
                    || self.sees_disk && on_disk(path).metadata().is_ok_and(|it| !it.is_file()) =>
            {
                path
            }
            Access::Write => folder,
            Access::List if self.is_writable(path) || self.obstacle(path).is_some() => path,
            Access::List => return Ok((Access::Read, Target::path(path))),
            Access::Read
                if let Some(tree) =
                    library_tree(path).filter(|it| is_code(path) && !self.holds_start_file(it)) =>
            {
                tree
            }
            Access::Read if self.is_temporary(path) => return self.choose_for_new_file(folder),
            Access::Read if looks_secret(path) => path,
            Access::Read => match self.obstacle(source_folder(path)) {
                None => source_folder(path),
                Some(why) => {
                    if !is_shared(source_folder(path)) {
                        self.remarks.insert(format!(
                            "in {} only single files may be read, since {why}",
                            shown(source_folder(path))
                        ));
                    }
                    self.add_source_of(path);
                    path
                }
            },
            _ => path,
        };
        Ok((access, Target::path(place)))
    }

    /// Landlock asks for the right to read even where a program opens a file that it is making.
    fn choose_for_new_file(&mut self, folder: &[u8]) -> Result<(Access, Target), String> {
        let advice = "give the program a folder of its own for such files";
        let is_home =
            matches!(folder, b"/" | b"/etc" | b"/home" | b"/root") || folder_of(folder) == b"/home";
        if is_home
            || self.holds_start_file(folder)
            || !is_shared(folder) && self.sees_disk && self.obstacle(folder).is_some()
        {
            return Err(format!(
                "it is made anew each time, and {} holds secrets; {advice}",
                shown(folder)
            ));
        }
        if is_shared(folder) {
            self.remarks.insert(format!("warning: it makes files in {} and reads them, and so may read all that is there; {advice}", shown(folder)));
        }
        Ok((Access::Read, Target::path(folder)))
    }

    /// A traceback quotes the source of a module that was loaded from its cache.
    fn add_source_of(&mut self, path: &[u8]) {
        let module = name_of(path)
            .split(|&byte| byte == b'.')
            .next()
            .unwrap_or_default();
        if source_folder(path) != folder_of(path) {
            self.state.resources.add(
                Access::Read,
                Target::path(&[source_folder(path), b"/", module, b".py"].concat()),
            );
        }
    }

    fn is_writable(&self, path: &[u8]) -> bool {
        self.state.resources.limits(&[Access::Write])
            && self
                .state
                .resources
                .allows(Access::Write, &Target::path(path))
    }

    fn is_temporary(&self, path: &[u8]) -> bool {
        self.is_writable(folder_of(path)) && !(self.sees_disk && on_disk(path).exists())
    }

    fn holds_start_file(&self, folder: &[u8]) -> bool {
        self.state
            .notes
            .secrets_in
            .iter()
            .filter_map(Target::as_path)
            .any(|it| is_within(it, folder))
    }

    /// Why reading is not widened to `folder`.
    pub fn obstacle(&mut self, folder: &[u8]) -> Option<String> {
        if is_shared(folder) {
            return Some("other programs use it too".into());
        } else if self.holds_start_file(folder) {
            return Some("it holds a file that only the start reads".into());
        } else if !self.sees_disk {
            return Some("a container's folder cannot be searched for secrets from here".into());
        }
        if on_disk(folder).read_dir().is_err() {
            self.remarks.insert(format!("warning: {} cannot be listed from here, as in a chroot, and so was not searched for secrets", shown(folder)));
        }
        let search = || find_secret(folder).map(|secret| format!("it holds {}", shown(&secret)));
        self.obstacles
            .entry(folder.to_vec())
            .or_insert_with(search)
            .clone()
    }
}

fn source_folder(path: &[u8]) -> &[u8] {
    let folder = folder_of(path);
    if name_of(folder) == b"__pycache__" {
        folder_of(folder)
    } else {
        folder
    }
}
