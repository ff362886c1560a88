//! The files and ports of each state. `docs/files.md` has the rules.

use std::collections::BTreeSet;

use syscomb_config::classes::{MSG_FASTOPEN, O_CREAT};
use syscomb_config::resources::{ancestors, folder_of, is_within, name_of};
use syscomb_events::{Holding, Manner};
use syscomb_policy::folders::{
    Extent, Granting, is_code, is_of_the_kernel, is_shared, is_system_file, looks_secret, on_disk,
};
use syscomb_policy::{
    Access, Entries, Mode, Point, Policy, Resources, State, Table, Target, Verdict, families,
    list_targets,
};

use super::by_process::{raced_children, reloads_itself};
use super::choice::Choice;
use super::history::{History, Item, NodeId, Step, Use};

const MOST_SHOWN: usize = 12;

pub struct Learner<'a> {
    pub history: &'a History,
    /// `None` under thread scope.
    pub choice: Option<&'a Choice>,
    /// The states that were named or are appended to, which come first.
    pub given: &'a Policy,
    pub is_strict: bool,
    pub has_unseen_programs: bool,
}

type Wanted<'a> = Vec<(Access, &'a [u8], Extent)>;

impl<'a> Learner<'a> {
    /// Limits each state that can be. Returns what to say about it.
    pub fn fill(&self, states: &mut [State]) -> Vec<String> {
        let mut lines = Vec::new();
        let targets = BTreeSet::from_iter(
            states
                .iter()
                .flat_map(|state| state.next.clone())
                .chain([0]),
        );
        for id in targets.into_iter().filter(|&id| self.is_limited(id)) {
            let name = states[id].name.clone().unwrap_or(id.to_string());
            let remarks = match self.obstacle(id) {
                Some(why) => vec![format!(
                    "warning: its files and ports are not limited, since {why}"
                )],
                None => self.limit(id, &mut states[id]),
            };
            lines.extend(remarks.into_iter().map(
                |remark| match remark.strip_prefix("warning: ") {
                    Some(remark) => format!("warning: state {name:?}: {remark}"),
                    None => format!("state {name:?}: {remark}"),
                },
            ));
        }
        // As with calls, a process that has met no peer yet may do what one that has does.
        for id in (0..states.len())
            .rev()
            .filter(|_| self.given.mode() == Mode::LeastPrivilege)
        {
            for to in states[id].next.clone() {
                if let (Some(Point::Read(_)), later) =
                    (&states[to].probe, states[to].resources.clone())
                {
                    states[id].resources.absorb(&later);
                }
            }
        }
        lines
    }

    fn state_of(&self, node: NodeId, threads_state: usize) -> usize {
        self.choice
            .map_or(threads_state, |choice| choice.places[node].state)
    }

    /// Each use with the state that it came in.
    fn uses(&self) -> impl Iterator<Item = (usize, &'a Use)> + Clone {
        let (history, nodes) = (self.history, self.history.nodes.iter().enumerate());
        nodes.flat_map(move |(id, node)| {
            node.uses
                .iter()
                .map(move |&(state, usage)| (self.state_of(id, state), &history.uses[usage]))
        })
    }

    fn uses_in(&self, nodes: impl IntoIterator<Item = NodeId>) -> impl Iterator<Item = &'a Use> {
        let history = self.history;
        nodes
            .into_iter()
            .flat_map(move |id| &history.nodes[id].uses)
            .map(move |&(_, usage)| &history.uses[usage])
    }

    /// The nodes at which processes enter the state.
    fn entries(&self, state: usize) -> impl Iterator<Item = NodeId> + Clone {
        let places = self
            .choice
            .map_or(&[][..], |choice| &choice.places)
            .iter()
            .enumerate();
        places
            .filter(move |(_, place)| place.entered.last() == Some(&state))
            .map(|(id, _)| id)
    }

    /// What a process and its forks' parents did before `node`, in the program that it runs now.
    fn before(&self, node: NodeId) -> Vec<NodeId> {
        let mut is_past = self.history.nodes[node].step == Step::Exec;
        let is_same_program = |&id: &NodeId| {
            !std::mem::replace(&mut is_past, self.history.nodes[id].step == Step::Exec)
        };
        Vec::from_iter(
            self.history
                .ids_of_path(node)
                .skip(1)
                .take_while(is_same_program),
        )
    }

    /// The inputs of a program that has no peers change with every run.
    fn is_limited(&self, id: usize) -> bool {
        let was_strict = |state: &State| {
            id == 0
                && state
                    .resources
                    .all()
                    .any(|(_, it)| *it != Target::SystemFiles)
        };
        let (is_wide, serves) = match self.choice {
            Some(Choice {
                tolerance, places, ..
            }) => {
                let serves = tolerance.has_wide_start
                    || places
                        .iter()
                        .any(|it| it.state == id && it.serves_in.is_some());
                (
                    tolerance.has_wide_start && id == 0,
                    serves || tolerance.is_strict,
                )
            }
            None => (false, id != 0 && self.history.has_listened),
        };
        let is_plain = |usage: &Use| {
            usage.access <= Access::List && is_system_file(&usage.path)
                || usage.path == b"/dev/null"
        };
        let names_nothing = || {
            self.uses()
                .all(|(state, usage)| state != id || is_plain(usage))
        };
        !is_wide
            && (serves || self.is_strict || was_strict(&self.given.states()[0]) || names_nothing())
    }

    fn obstacle(&self, id: usize) -> Option<&'static str> {
        let executes = || {
            self.uses()
                .any(|(state, usage)| state == id && usage.access == Access::Execute)
        };
        if self.entries(id).any(|node| {
            self.history.nodes[node]
                .holdings
                .has(Holding::FilterAgainstLandlock)
        }) {
            Some("the program's own seccomp filter forbids Landlock")
        } else {
            (self.has_unseen_programs && executes())
                .then_some("it runs a program that could not be followed")
        }
    }

    fn limit(&self, id: usize, state: &mut State) -> Vec<String> {
        state.resources = Resources::none();
        state.resources.add(Access::Read, Target::SystemFiles);
        let own = self.own_uses(id);
        own.iter()
            .filter(|it| !it.access.is_of_files())
            .for_each(|it| _ = state.resources.add(it.access, Target::Port(it.port)));
        let mut remarks = BTreeSet::new();
        if self.uses_fast_open(id) {
            Access::OF_PORTS
                .into_iter()
                .for_each(|access| state.resources.set(access, None));
            remarks.insert(
                "warning: its ports are not limited, since it uses TCP Fast Open".to_owned(),
            );
        }

        let of_files = own
            .iter()
            .filter(|it| it.access.is_of_files() && it.destination.is_empty());
        let mut wanted = Vec::from_iter(of_files.map(|it| self.want(it)));
        let mut has_scratch = false;
        for node in self.entries(id) {
            has_scratch |= self.add_what_is_held(node, &mut wanted, &mut remarks);
        }
        let start_files = self.start_files(id, &wanted);
        let folders = start_files
            .iter()
            .map(|path| folder_of(path))
            .filter(|it| !matches!(*it, b"/" | b"/etc"));
        state.notes.secrets_in.extend(folders.map(Target::path));
        let earlier = self
            .given
            .states()
            .get(id)
            .into_iter()
            .flat_map(|it| &it.notes.secrets_in);
        state.notes.secrets_in.extend(earlier.cloned());

        wanted
            .sort_by_key(|&(access, path, extent)| (std::cmp::Reverse(access), path, extent as u8));
        wanted.dedup();
        grant_all(state, &wanted, &mut remarks);
        let moves = own.iter().filter(|it| !it.destination.is_empty());
        let moves = moves.filter(|it| {
            state
                .resources
                .allows(Access::Read, &Target::path(&it.destination))
        });
        let moves = Vec::from_iter(moves.map(|it| (Access::Read, &it.path[..], Extent::Folder)));
        grant_all(state, &moves, &mut remarks);
        state.resources.prune();
        allow_opening(state, has_scratch);
        let single = state
            .resources
            .listed(Access::Read)
            .into_iter()
            .flatten()
            .filter_map(Target::as_path);
        let replaced = Vec::from_iter(
            single
                .filter(|it| self.history.changed.contains(*it) && on_disk(it).is_file())
                .map(Target::path),
        );
        remarks.extend((!replaced.is_empty()).then(|| format!(
"warning: training made or replaced {}, and once that happens again it cannot be read; give such a file a folder of its own",
list_targets(&replaced, MOST_SHOWN)
)));

        let left_out = Vec::from_iter(
            start_files
                .into_iter()
                .map(Target::path)
                .filter(|it| !state.resources.allows(Access::Read, it)),
        );
        let (secret, plain): (Vec<_>, Vec<_>) = left_out
            .iter()
            .partition(|it| it.as_path().is_some_and(looks_secret));
        let left_out = (!left_out.is_empty()).then(|| {
            format!(
                "it cannot read what only the start read: {}",
                list_targets(secret.into_iter().chain(plain), MOST_SHOWN)
            )
        });
        Vec::from_iter(
            [summary(&state.resources)]
                .into_iter()
                .chain(left_out)
                .chain(remarks),
        )
    }

    /// With what raced with its first read.
    fn own_uses(&self, id: usize) -> Vec<&'a Use> {
        let history = self.history;
        let mut own = Vec::from_iter(
            self.uses()
                .filter(|&(state, _)| state == id)
                .map(|(_, usage)| usage),
        );
        for node in self.entries(id) {
            let credited = history.nodes[node]
                .credited
                .iter()
                .filter_map(|item| match item {
                    Item::Use(usage) => Some(&history.uses[*usage]),
                    Item::Call(_) => None,
                });
            own.extend(
                credited
                    .chain(self.uses_in(raced_children(history, node)))
                    .filter(|it| !looks_secret(&it.path)),
            );
        }
        own.retain(|usage| usage.manner != Manner::EnsuresFolder);
        own
    }

    fn uses_fast_open(&self, id: usize) -> bool {
        let sends = [libc::SYS_sendto, libc::SYS_sendmsg, libc::SYS_sendmmsg];
        let nodes = self.history.nodes.iter().enumerate();
        let mut needs = nodes.flat_map(|(node, it)| {
            it.needs
                .keys()
                .filter(move |key| self.state_of(node, key.0) == id)
        });
        needs.any(|(_, (number, class))| {
            sends.contains(&(*number).into()) && class.contains(&MSG_FASTOPEN)
        })
    }

    /// A file or a folder that training made and removed will have another name next time.
    fn want(&self, usage: &'a Use) -> (Access, &'a [u8], Extent) {
        let is_gone =
            |path: &&[u8]| self.history.changed.contains(*path) && !on_disk(path).exists();
        match ancestors(&usage.path).filter(is_gone).last() {
            Some(gone) if usage.access != Access::Execute => (
                if usage.access == Access::List {
                    Access::Read
                } else {
                    usage.access
                },
                gone,
                Extent::Folder,
            ),
            _ => (
                usage.access,
                &usage.path,
                if usage.changes_folder {
                    Extent::Folder
                } else {
                    Extent::Usual
                },
            ),
        }
    }

    /// What the process had done by `node` says what it will need. Returns whether it has scratch folders.
    fn add_what_is_held(
        &self,
        node: NodeId,
        wanted: &mut Wanted<'a>,
        remarks: &mut BTreeSet<String>,
    ) -> bool {
        let (history, holdings) = (self.history, self.history.nodes[node].holdings);
        let read = match history.nodes[node].step {
            Step::Read(read) => Some(read),
            _ => None,
        };
        let is_strict = self.choice.is_some_and(|it| it.tolerance.is_strict);
        let reloads = read.is_some_and(|read| reloads_itself(history, node, read)) && !is_strict;
        let has_log = holdings.has(Holding::AppendOnlyFile) || holdings.has(Holding::AppendedFile);
        let program = history.nodes[node].program.as_bytes();
        let mut has_scratch = false;
        for usage in self
            .uses_in(self.before(node))
            .filter(|it| it.destination.is_empty())
        {
            let (access, path) = (usage.access, &usage.path[..]);
            match usage.manner {
                Manner::Appends if has_log => wanted.push((access, path, Extent::Usual)),
                // A master makes sure of the folders in which its workers will spool large bodies.
                Manner::EnsuresFolder
                    if has_log
                        && read.is_some_and(|it| it.by_worker)
                        && is_empty(path)
                        && !is_shared(path) =>
                {
                    wanted.extend([
                        (Access::Write, path, Extent::File),
                        (Access::Read, path, Extent::File),
                    ]);
                    has_scratch = true;
                }
                _ if access > Access::List || usage.changes_folder => {}
                _ if access == Access::Read && is_code(path) => wanted.push(self.want(usage)),
                _ if !reloads || is_system_file(path) || !on_disk(path).exists() => {}
                _ if access == Access::List || is_own_settings(path, program) => {
                    wanted.push((access, path, Extent::Usual))
                }
                _ => {
                    wanted.push((access, path, Extent::File));
                    remarks.insert("on a reload it may read again the files that it read at the start, unless they have been replaced; \
                        list the folder of any that your editor or a renewal replaces".to_owned());
                }
            }
        }
        // Where a runtime tells its heap's size, it reads this.
        wanted.extend(holdings.has(Holding::WritableCode).then_some((
            Access::Read,
            &b"/proc/self/stat"[..],
            Extent::File,
        )));
        has_scratch
    }

    /// The files that earlier states read and this one does not. One that is written too is data, unless it was
    /// only just made, as a key may be.
    fn start_files(&self, id: usize, wanted: &Wanted) -> BTreeSet<&'a [u8]> {
        let reaches = |from: usize| match self.choice {
            Some(choice) => from != id && (from == 0 || choice.states[from].next.contains(&id)),
            None => from == 0 && id != 0,
        };
        let written = self
            .uses()
            .filter(|(_, it)| it.access == Access::Write || it.access == Access::Execute);
        let mut known = BTreeSet::from_iter(
            written
                .map(|(_, it)| &it.path[..])
                .filter(|it| !looks_secret(it) && !self.history.changed.contains(*it)),
        );
        known.extend(wanted.iter().map(|&(_, path, _)| path));
        let read = self.uses().filter(|&(state, it)| {
            reaches(state) && it.access == Access::Read && it.destination.is_empty()
        });
        let is_plain = |path: &[u8]| {
            is_code(path)
                || is_system_file(path)
                || is_of_the_kernel(path)
                || !path.starts_with(b"/")
                || self.history.changed.contains(path) && !on_disk(path).exists()
        };
        read.map(|(_, it)| &it.path[..])
            .filter(|path| !known.contains(path) && !is_plain(path))
            .collect()
    }
}

fn grant_all(state: &mut State, wanted: &Wanted, remarks: &mut BTreeSet<String>) {
    let mut granting = Granting::new(state);
    for &(access, path, extent) in wanted {
        if let Err(why) = granting.grant(access, path, extent) {
            let path = list_targets([&Target::path(path)], 1);
            granting.remarks.insert(format!(
                "warning: it may not {access} {path}, as training did: {why}"
            ));
        }
    }
    remarks.extend(granting.remarks.into_iter().take(MOST_SHOWN));
}

/// Such as `/etc/mosquitto/conf.d/site.conf`.
fn is_own_settings(path: &[u8], program: &[u8]) -> bool {
    let top = ancestors(folder_of(path)).find(|it| folder_of(it) == b"/etc");
    is_within(path, "/etc") && top.is_some_and(|it| name_of(it).starts_with(program))
}

/// Whether it holds only folders, if any.
fn is_empty(folder: &[u8]) -> bool {
    on_disk(folder).read_dir().is_ok_and(|entries| {
        entries
            .flatten()
            .all(|it| it.path().is_dir() && it.file_name().len() <= 2)
    })
}

/// To open for reading is harmless where files are limited.
fn allow_opening(state: &mut State, has_scratch: bool) {
    let open = |flags: u64| (libc::SYS_openat, [0, 0, flags, 0, 0, 0]);
    let for_scratch = [
        open(libc::O_RDWR as u64 | O_CREAT),
        (libc::SYS_unlink, [0; 6]),
        (libc::SYS_mkdir, [0; 6]),
    ];
    for (call, args) in for_scratch
        .into_iter()
        .filter(|_| has_scratch)
        .chain([open(0)])
    {
        if Table::of(&state.syscalls).verdict(call as u32, &args) != Verdict::Allow {
            state.syscalls.extend(families::entries(call as u32, &args));
        }
    }
}

fn summary(resources: &Resources) -> String {
    let is_shown = |&access: &Access| {
        resources
            .listed(access)
            .is_some_and(|it| access == Access::Write || !it.is_empty())
    };
    let part = |access: Access| {
        let noun = if access.is_of_files() {
            ""
        } else {
            " to TCP port"
        };
        format!(
            "{access}{noun} {}",
            list_targets(resources.listed(access).into_iter().flatten(), MOST_SHOWN)
        )
    };
    format!(
        "it may {}",
        Vec::from_iter(Access::ALL.into_iter().filter(is_shown).map(part)).join("; ")
    )
}
