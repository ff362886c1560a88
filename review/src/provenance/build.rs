//! From the lines of a record to nodes and edges.

use std::collections::HashMap;

use super::Relation::{self, *};
use super::record::{Address, File, Kind, Line};
use super::{Account, Activity, Edge, Entity, Node, Occurrences, Provenance, Time};

#[derive(Default)]
pub(super) struct Builder {
    pub(super) graph: Provenance,
    /// By pid: the activities of the program that it runs now, the first one first.
    processes: HashMap<u32, Vec<usize>>,
    files: HashMap<FileKey, Version>,
    sockets: HashMap<String, Node>,
    time: Time,
}

/// A name that is not whole and absolute means something only within its activity.
type FileKey = (String, Option<usize>);

#[derive(Clone, Copy)]
struct Version {
    entity: Node,
    writer: Option<usize>,
}

impl Builder {
    pub(super) fn take(&mut self, line: Line) {
        self.time = line.time;
        if line.event == Kind::Start {
            self.processes.clear();
            return self.graph.records.push(Account {
                capture: line.capture.unwrap_or_default(),
                worth: line.worth.unwrap_or_default(),
                lost: 0,
                gaps: 0,
                unknown: 0,
                has_end: false,
            });
        }
        if let Some(record) = self.graph.records.last_mut() {
            record.has_end |= line.event == Kind::End;
            record.unknown += u64::from(line.is_unknown());
            record.gaps += u64::from(line.event == Kind::Gap);
            let lost = line.count.filter(|_| line.event == Kind::Lost);
            record.lost = record.lost.saturating_add(lost.unwrap_or(0));
        }
        let (Some(pid), Some(state)) = (line.pid, &line.state) else {
            return;
        };
        let is_refused = matches!(line.outcome.as_deref(), Some("denied" | "killed"))
            || matches!(line.error.as_deref(), Some("EACCES" | "EPERM"));
        let is_done = matches!(line.outcome.as_deref(), Some("ok" | "pending" | "unknown"));
        match (line.event, &line.file) {
            (Kind::Unknown, _) => {}
            (Kind::Executed, Some(file)) if is_done => self.execute(pid, state, file, &line),
            _ => {
                let actor = self.activity(pid, state);
                self.graph.activities[actor].has_gap |= line.event == Kind::Gap;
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
            (Kind::Opened, Some(file), _) => {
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
            (Kind::Created, Some(file), original) => {
                let original = original.as_ref().map(|original| self.file(actor, original));
                let entity = self.write(actor, file, true, "created");
                original
                    .into_iter()
                    .for_each(|to| self.link(WasDerivedFrom, entity, to, "linked"));
            }
            (Kind::Renamed, Some(from), Some(to)) => {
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
            (Kind::Removed, Some(file), _) => _ = self.remove(actor, file, "removed"),
            (Kind::Bound | Kind::Accepted | Kind::Connected, ..) => {
                for (socket, deed) in self.ends(line) {
                    self.link(Used, activity, socket, deed);
                }
            }
            (Kind::Spawned, ..) if line.kind.as_deref() == Some("thread") => {
                self.graph.activities[actor].threads += 1;
            }
            (Kind::Spawned, ..) if let Some(child) = line.child_pid => {
                let state = self.graph.activities[actor].state.clone();
                self.end(child);
                self.begin(child, &state, Some((actor, "spawned")));
            }
            (Kind::Exited, ..) => self.end(self.graph.activities[actor].pid),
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

    fn execute(&mut self, pid: u32, state: &str, file: &File, line: &Line) {
        let before = self
            .processes
            .contains_key(&pid)
            .then(|| self.activity(pid, state));
        self.end(pid);
        let actor = self.begin(pid, state, before.map(|before| (before, "executed")));
        let activity = &mut self.graph.activities[actor];
        activity.program.clone_from(&file.path);
        activity.arguments = line.arguments.clone().unwrap_or_default();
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
            arguments: Vec::new(),
            start: self.time,
            end: None,
            threads: 0,
            has_gap: false,
        };
        self.graph.activities.push(activity);
        self.processes.entry(pid).or_default().push(index);
        if let Some((cause, deed)) = cause {
            self.link(
                WasInformedBy,
                Node::Activity(index),
                Node::Activity(cause),
                deed,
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
    fn write(&mut self, actor: usize, file: &File, is_new: bool, deed: &'static str) -> Node {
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
        self.link(WasGeneratedBy, entity, Node::Activity(actor), deed);
        last.into_iter()
            .for_each(|last| self.link(WasDerivedFrom, entity, last.entity, "revised"));
        entity
    }

    fn remove(&mut self, actor: usize, file: &File, deed: &'static str) -> Node {
        let entity = self.file(actor, file);
        self.files.remove(&key(actor, file));
        self.link(WasInvalidatedBy, entity, Node::Activity(actor), deed);
        entity
    }

    /// A client goes by its host alone, or each connection would be a node.
    fn ends(&mut self, line: &Line) -> Vec<(Node, &'static str)> {
        let ends = match line.event {
            Kind::Bound => vec![(&line.local, true, "bound")],
            Kind::Connected => vec![(&line.peer, true, "connected")],
            Kind::Accepted => vec![
                (&line.local, true, "accepted on"),
                (&line.peer, false, "accepted from"),
            ],
            _ => Vec::new(),
        };
        let node = |(address, has_port, deed): (&Option<Address>, bool, _)| {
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
            Some((*socket, deed))
        };
        ends.into_iter().filter_map(node).collect()
    }

    fn link(&mut self, relation: Relation, from: Node, to: Node, deed: &'static str) {
        let edge = self.graph.edges.entry(Edge {
            relation,
            from,
            to,
            deed,
        });
        edge.or_insert(Occurrences {
            first: self.time,
            count: 0,
        })
        .count += 1;
    }
}

fn key(actor: usize, file: &File) -> FileKey {
    let is_whole = file.path.starts_with('/') && !file.truncated;
    (file.path.clone(), (!is_whole).then_some(actor))
}

fn add_file(entities: &mut Vec<Entity>, file: &File) -> Node {
    let (name, naming) = (file.path.clone(), Some(file.naming.clone()));
    add(
        entities,
        Entity {
            is_socket: false,
            name,
            naming,
            truncated: file.truncated,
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
        _ => family.clone(),
    }
}
