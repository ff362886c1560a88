//! From the lines of a record to nodes and edges.

use std::collections::HashMap;
use std::io::BufRead;

use syscomb_policy::MAX_STATES;
use syscomb_records::audit::{Address, EventKind, File};

use super::graph::Relation::{self, *};
use super::graph::{Activity, Edge, Entity, Node, Occurrences, Provenance};
use super::line::{Line, Time, names};
use super::record::{self, Problem, RecordError};
use super::summary::Summary;

const MAX_NODES: usize = 1_000_000;
const MAX_EDGES: usize = 1_000_000;
const MAX_TEXT_MIB: usize = 64;

impl Provenance {
    pub fn read(input: impl BufRead) -> Result<Provenance, RecordError> {
        let mut builder = Builder::default();
        record::read(input, |line| builder.take(line))?;
        Ok(builder.graph)
    }
}

#[derive(Default)]
struct Builder {
    graph: Provenance,
    /// By pid: the activities of the program that it runs now, the first one first.
    processes: HashMap<u32, Vec<usize>>,
    files: HashMap<FileKey, Version>,
    sockets: HashMap<String, Node>,
    time: Time,
    /// The bytes of all the nodes' names and arguments.
    text: usize,
}

/// A name that is not whole and absolute means something only within its activity.
type FileKey = (String, Option<usize>);

#[derive(Clone, Copy)]
struct Version {
    entity: Node,
    writer: Option<usize>,
}

impl Builder {
    /// `None` stands for a partial line.
    fn take(&mut self, line: Option<Line>) -> Result<(), Problem> {
        let Some(line) = line else {
            self.summary().partial += 1;
            return Ok(());
        };
        let (pid, activities, entities) = (
            line.pid,
            self.graph.activities.len(),
            self.graph.entities.len(),
        );
        self.time = line.time;
        match line.event {
            EventKind::Start => self.start(line),
            _ => self.add(line),
        }
        let graph = &self.graph;
        let of_activity =
            |new: &Activity| new.state.len() + new.program.len() + new.arguments.len();
        let of_entity = |new: &Entity| new.name.len() + new.naming.as_ref().map_or(0, String::len);
        self.text += (graph.activities[activities..].iter().map(of_activity))
            .chain(graph.entities[entities..].iter().map(of_entity))
            .sum::<usize>();
        let nodes = graph.records.len() + graph.activities.len() + graph.entities.len();
        let states = pid
            .and_then(|pid| self.processes.get(&pid))
            .map_or(0, Vec::len);
        let sizes = [
            (nodes, MAX_NODES, "nodes"),
            (graph.edges.len(), MAX_EDGES, "edges"),
            (
                self.text.div_ceil(1 << 20),
                MAX_TEXT_MIB,
                "MiB of names and arguments",
            ),
            (states, MAX_STATES, "states in one process"),
        ];
        let excess = sizes.into_iter().find(|(size, limit, _)| size > limit);
        excess.map_or(Ok(()), |(_, limit, unit)| {
            Err(Problem::TooLarge(limit, unit))
        })
    }

    /// Each part of a rotated record has the same first line.
    fn start(&mut self, line: Line) {
        let last = self.graph.records.last();
        if !last.is_some_and(|last| last.started == Some(line.time) && !last.has_end) {
            self.processes = HashMap::new();
            self.text += names(&line).map(str::len).sum::<usize>();
            self.graph.records.push(Summary::begun_by(line));
        }
    }

    fn summary(&mut self) -> &mut Summary {
        let records = &mut self.graph.records;
        records.resize_with(records.len().max(1), Summary::default);
        records.last_mut().expect("there is one by now")
    }

    fn add(&mut self, mut line: Line) {
        self.summary().count(&line);
        let (Some(pid), Some(state)) = (line.pid, &line.state) else {
            return;
        };
        let is_refused = matches!(line.outcome.as_deref(), Some("denied" | "killed"))
            || matches!(line.error.as_deref(), Some("EACCES" | "EPERM"));
        let is_done = matches!(line.outcome.as_deref(), Some("ok" | "pending" | "unknown"));
        match (line.event, &line.file) {
            (EventKind::Unknown, _) => {}
            (EventKind::Executed, Some(file)) if is_done => {
                let arguments = line.arguments.take().map(|arguments| arguments.0);
                self.execute(pid, state, file, arguments.unwrap_or_default());
            }
            _ => {
                let actor = self.activity(pid, state);
                self.graph.activities[actor].has_gap |= line.event == EventKind::Gap;
                if is_refused {
                    self.refuse(actor, &line);
                } else if is_done {
                    self.act(actor, &line);
                }
            }
        }
    }

    fn act(&mut self, actor: usize, line: &Line) {
        let activity = Node::Activity(actor);
        match (line.event, &line.file, &line.to) {
            (EventKind::Opened, Some(file), _) => {
                let (access, created) = (line.access.as_deref(), line.created == Some(true));
                if matches!(access, Some("read" | "read-write")) && !created {
                    let entity = self.file(actor, file);
                    self.link(Used, activity, entity, "opened");
                }
                if created || matches!(access, Some("write" | "read-write")) {
                    self.write(
                        actor,
                        file,
                        created,
                        if created { "created" } else { "opened" },
                    );
                }
            }
            (EventKind::Created, Some(file), original) => {
                let original = original.as_ref().map(|original| self.file(actor, original));
                let entity = self.write(actor, file, true, "created");
                original
                    .into_iter()
                    .for_each(|to| self.link(WasDerivedFrom, entity, to, "linked"));
            }
            (EventKind::Renamed, Some(from), Some(to)) => {
                let moved = self.remove(actor, from, "renamed");
                let exchanged = line.exchanged == Some(true);
                if exchanged || self.files.contains_key(&key(actor, to)) {
                    let displaced =
                        self.remove(actor, to, if exchanged { "renamed" } else { "replaced" });
                    if exchanged {
                        let entity = self.write(actor, from, true, "renamed");
                        self.link(WasDerivedFrom, entity, displaced, "renamed");
                    }
                }
                let entity = self.write(actor, to, true, "renamed");
                self.link(WasDerivedFrom, entity, moved, "renamed");
            }
            (EventKind::Removed, Some(file), _) => _ = self.remove(actor, file, "removed"),
            (EventKind::Bound | EventKind::Accepted | EventKind::Connected, ..) => {
                for (socket, label) in self.ends(line) {
                    self.link(Used, activity, socket, label);
                }
            }
            (EventKind::Spawned, ..) if line.kind.as_deref() == Some("thread") => {
                self.graph.activities[actor].threads += 1;
            }
            (EventKind::Spawned, ..) if let Some(child) = line.child_pid => {
                let state = self.graph.activities[actor].state.clone();
                self.end(child);
                self.begin(child, &state, Some((actor, "spawned")));
            }
            (EventKind::Exited, ..) => self.end(self.graph.activities[actor].pid),
            _ => {}
        }
    }

    fn refuse(&mut self, actor: usize, line: &Line) {
        let file = line.file.as_ref().map(|file| self.file(actor, file));
        let sockets = self.ends(line).into_iter().map(|(socket, _)| socket);
        for entity in sockets.chain(file) {
            self.link(WasInfluencedBy, Node::Activity(actor), entity, "refused");
        }
    }

    fn execute(&mut self, pid: u32, state: &str, file: &File, arguments: String) {
        let before = self
            .processes
            .contains_key(&pid)
            .then(|| self.activity(pid, state));
        self.end(pid);
        let actor = self.begin(pid, state, before.map(|before| (before, "executed")));
        let activity = &mut self.graph.activities[actor];
        activity.program = file.path.to_string();
        activity.arguments = arguments;
        let program = self.file(actor, file);
        self.link(Used, Node::Activity(actor), program, "executed");
    }

    fn activity(&mut self, pid: u32, state: &str) -> usize {
        let known = self.processes.get(&pid).map_or(&[][..], Vec::as_slice);
        match known
            .iter()
            .find(|&&index| self.graph.activities[index].state == state)
        {
            Some(&index) => index,
            None => self.begin(pid, state, known.last().map(|&last| (last, "entered"))),
        }
    }

    /// It runs the program of its `cause`.
    fn begin(&mut self, pid: u32, state: &str, cause: Option<(usize, &'static str)>) -> usize {
        let (index, before) = (
            self.graph.activities.len(),
            cause.map(|(cause, _)| &self.graph.activities[cause]),
        );
        let activity = Activity {
            pid,
            state: state.into(),
            program: before
                .map(|before| before.program.clone())
                .unwrap_or_default(),
            arguments: String::new(),
            start: self.time,
            end: None,
            threads: 0,
            has_gap: false,
        };
        self.graph.activities.push(activity);
        self.processes.entry(pid).or_default().push(index);
        if let Some((cause, label)) = cause {
            self.link(
                WasInformedBy,
                Node::Activity(index),
                Node::Activity(cause),
                label,
            );
        }
        index
    }

    fn end(&mut self, pid: u32) {
        for index in self.processes.remove(&pid).into_iter().flatten() {
            self.graph.activities[index].end = Some(self.time);
        }
    }

    fn file(&mut self, actor: usize, file: &File) -> Node {
        let entities = &mut self.graph.entities;
        let version = self.files.entry(key(actor, file));
        version
            .or_insert_with(|| Version {
                entity: add_file(entities, file),
                writer: None,
            })
            .entity
    }

    /// Unless it `is_new`, the file keeps something of its last version.
    fn write(&mut self, actor: usize, file: &File, is_new: bool, label: &'static str) -> Node {
        let last = self
            .files
            .get(&key(actor, file))
            .copied()
            .filter(|_| !is_new);
        if let Some(own) = last.filter(|last| last.writer == Some(actor)) {
            return own.entity;
        }
        let entity = add_file(&mut self.graph.entities, file);
        self.files.insert(
            key(actor, file),
            Version {
                entity,
                writer: Some(actor),
            },
        );
        self.link(WasGeneratedBy, entity, Node::Activity(actor), label);
        last.into_iter()
            .for_each(|last| self.link(WasDerivedFrom, entity, last.entity, "revised"));
        entity
    }

    fn remove(&mut self, actor: usize, file: &File, label: &'static str) -> Node {
        let entity = self.file(actor, file);
        self.files.remove(&key(actor, file));
        self.link(WasInvalidatedBy, entity, Node::Activity(actor), label);
        entity
    }

    /// A client goes by its host alone, or each connection would be a node.
    fn ends(&mut self, line: &Line) -> Vec<(Node, &'static str)> {
        let ends = match line.event {
            EventKind::Bound => vec![(&line.local, true, "bound")],
            EventKind::Connected => vec![(&line.peer, true, "connected")],
            EventKind::Accepted => vec![
                (&line.local, true, "accepted on"),
                (&line.peer, false, "accepted from"),
            ],
            _ => Vec::new(),
        };
        let node = |(address, has_port, label): (&Option<Address>, bool, _)| {
            let name = socket_name(address.as_ref()?, has_port);
            let socket = self.sockets.entry(name).or_insert_with_key(|name| {
                let entity = Entity {
                    is_socket: true,
                    name: name.clone(),
                    naming: None,
                    truncated: false,
                };
                add(&mut self.graph.entities, entity)
            });
            Some((*socket, label))
        };
        ends.into_iter().filter_map(node).collect()
    }

    fn link(&mut self, relation: Relation, from: Node, to: Node, label: &'static str) {
        let edge = self.graph.edges.entry(Edge {
            relation,
            from,
            to,
            label,
        });
        edge.or_insert(Occurrences {
            first: self.time,
            count: 0,
        })
        .count += 1;
    }
}

fn key(actor: usize, file: &File) -> FileKey {
    let is_whole = file.path.starts_with('/') && file.truncated != Some(true);
    (file.path.to_string(), (!is_whole).then_some(actor))
}

fn add_file(entities: &mut Vec<Entity>, file: &File) -> Node {
    let (name, naming) = (file.path.to_string(), Some(file.naming.to_string()));
    add(
        entities,
        Entity {
            is_socket: false,
            name,
            naming,
            truncated: file.truncated == Some(true),
        },
    )
}

fn add(entities: &mut Vec<Entity>, entity: Entity) -> Node {
    entities.push(entity);
    Node::Entity(entities.len() - 1)
}

fn socket_name(socket: &Address, has_port: bool) -> String {
    let family = &socket.family;
    match (&socket.address, socket.port.filter(|_| has_port)) {
        (Some(host), Some(port)) if host.contains(':') => format!("[{host}]:{port}"),
        (Some(host), Some(port)) => format!("{host}:{port}"),
        (Some(host), None) => host.clone(),
        _ if let Some(path) = &socket.path => format!("{family}:{path}"),
        _ if let Some(name) = &socket.abstract_name => format!("abstract:{name}"),
        _ if let Some(number) = socket.number => format!("family {number}"),
        _ => family.to_string(),
    }
}
