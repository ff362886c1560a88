//! What each kind of process can still do, and why. Every level comes from the kernel's tables;
//! a policy's notes only say where training saw the need.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};
use syscalls::Sysno;
use syscomb_policy::{
    Ability, Access, Compiled, Entries, Entry, Group, Level, Notes, Point, Policy, Resources,
    Scope, Table, Verdict, Way, list_targets,
};

use crate::{MAX_MENTION, excerpt};

/// How many calls a detail names.
const MAX_WAYS: usize = 4;
const MAX_PLACES: usize = 24;
/// `AF_UNIX`, with each type.
const UNIX_SOCKETS: [[u64; 6]; 3] = [[1, 1, 0, 0, 0, 0], [1, 2, 0, 0, 0, 0], [1, 5, 0, 0, 0, 0]];
const MAX_NOTE: usize = 200;

/// The processes that are in some states.
#[derive(Debug, Serialize)]
pub struct Kind {
    /// By program, as training saw them. Empty if the policy does not say.
    pub processes: Vec<String>,
    pub states: Vec<usize>,
    /// Those of the states.
    pub names: Vec<String>,
    #[serde(serialize_with = "as_map")]
    pub abilities: Vec<(Ability, Rating)>,
    /// Whole sentences.
    pub remarks: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Rating {
    pub level: Level,
    pub detail: String,
}

#[derive(Debug, Serialize)]
pub struct Abilities {
    /// Each kind of process that reads from peers. Where none does, each program.
    pub serving: Vec<Kind>,
    /// Those that stay in an earlier state.
    pub wide: Vec<Kind>,
    /// How code that has taken over one of the first can reach one of the second.
    pub indirect_ways: Vec<String>,
}

fn as_map<S: Serializer>(pairs: &[(Ability, Rating)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(ability, rating)| (ability, rating)))
}

impl Abilities {
    pub fn of(policy: &Policy) -> Abilities {
        let compiled = policy.compile();
        let kind = |states: Vec<usize>| Kind::of(policy, &compiled, states);
        let mut serving = Vec::from_iter(serving_states(policy).into_iter().map(kind));
        let mut earlier = BTreeSet::from_iter(policy.reachable_from(0));
        for id in serving.iter().flat_map(|kind| &kind.states) {
            policy
                .reachable_from(*id)
                .iter()
                .for_each(|id| _ = earlier.remove(id));
        }
        for id in Vec::from_iter(earlier.extract_if(.., |&id| is_at_read(policy, id))) {
            let (between, ahead) = (kind(vec![id]), policy.reachable_from(id));
            for later in serving
                .iter_mut()
                .filter(|it| ahead.contains(&it.states[0]))
            {
                later.remarks.push(between.beyond(later));
            }
        }
        let wide = Vec::from_iter(earlier.into_iter().map(|id| kind(vec![id])));
        Abilities {
            indirect_ways: if wide.is_empty() {
                Vec::new()
            } else {
                indirect_ways(policy, &serving)
            },
            serving,
            wide,
        }
    }
}

fn is_at_read(policy: &Policy, id: usize) -> bool {
    matches!(policy.states()[id].probe, Some(Point::Read(_)))
}

/// For each kind, the states that its threads are in.
fn serving_states(policy: &Policy) -> Vec<Vec<usize>> {
    let reached = policy.reachable_from(0);
    let each = |test: &dyn Fn(usize) -> bool| {
        Vec::from_iter(reached.iter().filter(|&&id| test(id)).map(|&id| vec![id]))
    };
    let is_last_read = |id| {
        let mut ahead = policy.reachable_from(id).into_iter();
        is_at_read(policy, id) && !ahead.any(|later| later != id && is_at_read(policy, later))
    };
    let at_reads = each(&is_last_read);
    let named = reached.iter().find(|&&id| policy.label(id) == "serve");
    match (named, policy.scope()) {
        _ if !at_reads.is_empty() => at_reads,
        (Some(&serve), Scope::Process) => vec![vec![serve]],
        (Some(&serve), Scope::Thread) => {
            let company = policy.together().iter().filter(|set| set.contains(&serve));
            vec![Vec::from_iter(BTreeSet::from_iter(
                company.flatten().copied().chain([serve]),
            ))]
        }
        (None, _) => each(&|id| matches!(policy.states()[id].probe, None | Some(Point::Exec(_)))),
    }
}

impl Kind {
    fn of(policy: &Policy, compiled: &Compiled, states: Vec<usize>) -> Kind {
        let mut table = compiled.kernel_table(states[0]);
        states[1..]
            .iter()
            .for_each(|&id| table.absorb(&compiled.kernel_table(id)));
        let mut resources = Resources::none();
        states
            .iter()
            .for_each(|&id| resources.absorb(&compiled.states[id].reachable_resources));
        // Its own notes come before those of later states.
        let ahead = states.iter().flat_map(|&id| policy.reachable_from(id));
        let sources = Vec::from_iter(states.iter().copied().chain(BTreeSet::from_iter(ahead)));
        let groups = sources
            .iter()
            .flat_map(|&id| &policy.states()[id].syscalls)
            .filter_map(|entry| match entry {
                Entry::Group(group) => Some(*group),
                _ => None,
            });
        let groups = Vec::from_iter(
            BTreeSet::from_iter(groups)
                .into_iter()
                .map(|it| (it, Table::of(&[Entry::Group(it)]))),
        );
        let rate = |ability: Ability| {
            let seen = sources
                .iter()
                .find_map(|&id| policy.states()[id].notes.seen.get(ability.as_str()));
            (
                ability,
                Rating::of(ability, &table, &resources, &groups, seen),
            )
        };
        let processes = states
            .iter()
            .flat_map(|&id| &policy.states()[id].notes.processes);
        let by_thread = policy.scope() == Scope::Thread && states[0] != 0;
        let mut remarks = Vec::from_iter(by_thread.then(|| {
            "Each thread has its own state, so this holds only while none is in an earlier one."
                .to_owned()
        }));
        let concerns = states.iter().flat_map(|&id| policy.writable_and_loaded(id));
        remarks.extend(
            concerns
                .take(MAX_PLACES)
                .map(|concern| format!("Warning: {concern}.")),
        );
        let peers = states
            .iter()
            .filter_map(|&id| policy.states()[id].notes.seen.get(Notes::PEER));
        remarks.extend(peers.map(|note| {
            format!(
                "Warning: {}, and so can be taken over here.",
                excerpt(note, MAX_NOTE)
            )
        }));
        remarks.extend(resources.limits(&Access::ALL).then(|| "Its limits on files and ports need Landlock; `syscomb doctor` says what this kernel has.".to_owned()));
        Kind {
            processes: Vec::from_iter(BTreeSet::from_iter(processes.cloned())),
            names: Vec::from_iter(states.iter().map(|&id| policy.label(id))),
            abilities: Ability::ALL.map(rate).into(),
            remarks,
            states,
        }
    }

    /// Such as `nginx worker, in state "serve"`, and fit to print.
    pub fn title(&self) -> String {
        let list = |names: &[String], quote: &str| {
            let shown = names
                .iter()
                .take(8)
                .map(|name| format!("{quote}{}{quote}", excerpt(name, MAX_MENTION)));
            let more = (names.len() > 8).then(|| format!("{} more", names.len() - 8));
            Vec::from_iter(shown.chain(more)).join(", ")
        };
        let who = if self.processes.is_empty() {
            "any process".to_owned()
        } else {
            list(&self.processes, "")
        };
        let noun = if self.names.len() == 1 {
            "state"
        } else {
            "states"
        };
        format!("{who}, in {noun} {}", list(&self.names, "\""))
    }

    /// The abilities whose level passes `test`, in words.
    pub fn words(&self, test: impl Fn(Level) -> bool) -> Vec<String> {
        let chosen = self
            .abilities
            .iter()
            .filter(|(_, rating)| test(rating.level));
        Vec::from_iter(chosen.map(|(ability, _)| ability.words().to_owned()))
    }

    /// What a process can do here, on its way to the `later` state.
    fn beyond(&self, later: &Kind) -> String {
        let pairs = self.abilities.iter().zip(&later.abilities);
        let more = pairs
            .filter(|(here, there)| here.1.level > there.1.level)
            .map(|(here, _)| here.0.words());
        let more = match Vec::from_iter(more).join(", ") {
            words if words.is_empty() => "the same".to_owned(),
            words => format!("also {words}"),
        };
        let name = excerpt(&self.names[0], MAX_MENTION);
        format!(
            "From its first peer until its first client it is in state \"{name}\", where it can {more}."
        )
    }
}

impl Rating {
    fn of(
        ability: Ability,
        table: &Table,
        resources: &Resources,
        groups: &[(Group, Table)],
        seen: Option<&String>,
    ) -> Rating {
        let ways = ability.ways_in(table, resources);
        let Some(level) = ways.iter().map(|way| way.level).max() else {
            let sends = ability == Ability::Connect && table.may_allow(Sysno::sendmsg as u32);
            let caveat = if sends {
                ", except sendmsg on a datagram socket that it already holds"
            } else {
                ""
            };
            let detail = match ability.ways_in(table, &Resources::default()).is_empty() {
                true => format!("the kernel refuses each call for it{caveat}"),
                false => "Landlock refuses each file that would give it".to_owned(),
            };
            return Rating {
                level: Level::No,
                detail,
            };
        };
        let mut own = Vec::from_iter(
            ways.iter()
                .filter(|way| way.comes_with.is_none() && way.level == level),
        );
        // Those that go beyond the listed places must not be among the ones that are left out.
        own.sort_by_key(|way| level == Level::Limited && way.how.is_empty());
        let group = groups
            .iter()
            .find(|(_, table)| ability.level_in(table, &Resources::default()) == level);
        let detail = match (&own[..], seen, group) {
            ([], ..) => {
                let way = ways
                    .iter()
                    .rfind(|way| way.level == level)
                    .unwrap_or(&ways[0]);
                let cause = way.comes_with.map_or("", Ability::words);
                format!("{}, since it can {cause}", calls(&[way]))
            }
            (_, Some(seen), _) => format!("{}; {}", calls(&own), excerpt(seen, MAX_NOTE)),
            (_, _, Some((group, _))) => format!("{}; in {group}", calls(&own)),
            _ => calls(&own),
        };
        let detail = match places(ability, table, resources) {
            Some(places) if level == Level::Limited => format!("{places}; by {detail}"),
            Some(places) if ability == Ability::Connect => format!("{detail}; {places}"),
            _ => detail,
        };
        Rating { level, detail }
    }
}

/// Where Landlock leaves an ability, and what it has no say in.
fn places(ability: Ability, table: &Table, resources: &Resources) -> Option<String> {
    let list = |access| {
        resources
            .listed(access)
            .map(|it| list_targets(it, MAX_PLACES))
    };
    let opens_unix = || {
        UNIX_SOCKETS
            .iter()
            .any(|args| table.verdict(Sysno::socket as u32, args) == Verdict::Allow)
    };
    let unix = if opens_unix() {
        ", and any Unix socket"
    } else {
        ""
    };
    Some(match ability {
        Ability::ReadFiles => match resources.listed(Access::List)?.is_empty() {
            true => format!("only {}", list(Access::Read)?),
            false => format!(
                "only {}, and the names in {}",
                list(Access::Read)?,
                list(Access::List)?
            ),
        },
        Ability::WriteFiles => format!("only {}", list(Access::Write)?),
        Ability::RunPrograms => format!(
            "only {}, though syscomb's launcher runs whatever it may read",
            list(Access::Execute)?
        ),
        Ability::Connect => format!(
            "of TCP ports only {}, at any address{unix}",
            list(Access::Connect)?
        ),
        Ability::Listen => format!(
            "of TCP ports only {}, or one that the kernel picks; UDP is not limited",
            list(Access::Bind)?
        ),
        _ => return None,
    })
}

/// Such as `mmap, mprotect with PROT_EXEC`.
fn calls(ways: &[&Way]) -> String {
    let (shown, rest) = ways.split_at(ways.len().min(MAX_WAYS));
    let alike = shown.chunk_by(|one, next| one.how == next.how).map(|ways| {
        let names = Vec::from_iter(ways.iter().map(|way| Entry::Call(way.number).name()));
        format!("{} {}", names.join(", "), ways[0].how)
            .trim_end()
            .to_owned()
    });
    let text = Vec::from_iter(alike).join(", ");
    if rest.is_empty() {
        text
    } else {
        format!("{text} and {} more", rest.len())
    }
}

fn indirect_ways(policy: &Policy, serving: &[Kind]) -> Vec<String> {
    let can = |wanted| {
        let mut all = serving.iter().flat_map(|kind| &kind.abilities);
        all.any(|(ability, rating)| *ability == wanted && rating.level != Level::No)
    };
    let states = || {
        serving
            .iter()
            .flat_map(|kind| &kind.states)
            .map(|&id| &policy.states()[id])
    };
    // Only learning at a read looks at what the process holds.
    let is_known = states()
        .all(|it| matches!(it.probe, Some(Point::Read(_))) && !it.notes.processes.is_empty());
    let held = |key: &str, way: &str| match states().any(|state| state.notes.seen.contains_key(key))
    {
        true => Some(way.to_owned()),
        false => (!is_known).then(|| format!("{way}, if they have one")),
    };
    let ways = [
        held(Notes::SHARED_MEMORY, "a region of shared memory"),
        held(Notes::CHANNEL, "a channel, such as a pipe or a socket pair"),
        can(Ability::SignalOthers).then(|| "a signal, if they have the same user".to_owned()),
        can(Ability::WriteFiles)
            .then(|| "a file that the other loads, such as its configuration".to_owned()),
    ];
    Vec::from_iter(ways.into_iter().flatten())
}
