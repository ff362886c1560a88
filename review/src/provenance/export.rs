//! The graph as text. Nodes go by number, so names are only ever values and labels.

use std::fmt::{self, Display, Write};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use syscomb_policy::printable;

use super::{Account, Activity, Edge, Entity, Node, Occurrences, Provenance, Relation, Time};
use crate::diagram::dot_text;

const NAMESPACE: &str = "urn:syscomb:audit:1:";
/// Graphviz refuses a string of 16 KiB, but joins shorter ones.
const PIECE: usize = 1000;

/// Each with its name in PROV, and those of its two ends.
#[rustfmt::skip]
const RELATIONS: [(Relation, &str, &str, &str); 6] = [
    (Relation::Used, "used", "prov:activity", "prov:entity"),
    (Relation::WasGeneratedBy, "wasGeneratedBy", "prov:entity", "prov:activity"),
    (Relation::WasInvalidatedBy, "wasInvalidatedBy", "prov:entity", "prov:activity"),
    (Relation::WasDerivedFrom, "wasDerivedFrom", "prov:generatedEntity", "prov:usedEntity"),
    (Relation::WasInformedBy, "wasInformedBy", "prov:informed", "prov:informant"),
    (Relation::WasInfluencedBy, "wasInfluencedBy", "prov:influencee", "prov:influencer"),
];

impl Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Node::Activity(index) => write!(out, "a{index}"),
            Node::Entity(index) => write!(out, "e{index}"),
        }
    }
}

impl Provenance {
    /// One node or edge on each line.
    pub fn prov_json(&self) -> String {
        let mut text = format!("{{\n\"prefix\":{}", json!({"syscomb": NAMESPACE}));
        let activities = self.activities.iter().enumerate();
        section(
            &mut text,
            "activity",
            activities.map(|(index, activity)| (id(Node::Activity(index)), activity.prov())),
        );
        let records = self
            .records
            .iter()
            .enumerate()
            .map(|(index, record)| (format!("syscomb:record{index}"), record.prov()));
        let entities = self
            .entities
            .iter()
            .enumerate()
            .map(|(index, entity)| (id(Node::Entity(index)), entity.prov()));
        section(&mut text, "entity", records.chain(entities));
        for (relation, name, from, to) in RELATIONS {
            let edges = self
                .edges
                .iter()
                .enumerate()
                .filter(|(_, (edge, _))| edge.relation == relation);
            let member = |(index, (edge, occurrences)): (usize, (&Edge, &Occurrences))| {
                let mut members = json!({
                    from: id(edge.from),
                    to: id(edge.to),
                    "syscomb:deed": edge.deed,
                    "syscomb:count": occurrences.count,
                });
                if relation <= Relation::WasInvalidatedBy {
                    members["prov:time"] = date(occurrences.first).into();
                }
                (format!("_:r{index}"), members)
            };
            section(&mut text, name, edges.map(member));
        }
        text + "\n}\n"
    }

    pub fn dot(&self) -> String {
        let captures = self
            .records
            .iter()
            .map(|record| format!("capture: {}", record.capture));
        let title = label(captures.chain(self.warnings()));
        let mut text = format!("digraph provenance {{\n  rankdir=RL;\n  label={title};\n");
        let mut line = |line: fmt::Arguments| _ = writeln!(text, "  {line};");
        for (index, activity) in self.activities.iter().enumerate() {
            let Activity {
                pid,
                state,
                program,
                ..
            } = activity;
            let gap = activity.has_gap.then(|| "(not all is seen)".into());
            let label = label(
                [program.clone(), format!("pid {pid} in {state}")]
                    .into_iter()
                    .chain(gap),
            );
            line(format_args!(
                "{} [shape=box, label={label}]",
                Node::Activity(index)
            ));
        }
        for (index, entity) in self.entities.iter().enumerate() {
            let doubts = [
                entity
                    .naming
                    .as_ref()
                    .filter(|_| !entity.name.starts_with('/'))
                    .map(|naming| format!("({naming})")),
                entity.truncated.then(|| "(truncated)".into()),
            ];
            let label = label(
                [entity.name.clone()]
                    .into_iter()
                    .chain(doubts.into_iter().flatten()),
            );
            let shape = if entity.is_socket {
                "diamond"
            } else {
                "ellipse"
            };
            line(format_args!(
                "{} [shape={shape}, label={label}]",
                Node::Entity(index)
            ));
        }
        for (
            &Edge {
                relation,
                from,
                to,
                deed,
            },
            occurrences,
        ) in &self.edges
        {
            let times = (occurrences.count > 1).then(|| format!(" x{}", occurrences.count));
            let style = if relation == Relation::WasInfluencedBy {
                ", style=dashed"
            } else {
                ""
            };
            line(format_args!(
                "{from} -> {to} [label=\"{deed}{}\"{style}]",
                times.unwrap_or_default()
            ));
        }
        text + "}\n"
    }
}

impl Account {
    fn prov(&self) -> Value {
        json!({
            "prov:type": kind("Record"),
            "syscomb:capture": self.capture,
            "syscomb:worth": self.worth,
            "syscomb:lost": self.lost,
            "syscomb:gaps": self.gaps,
            "syscomb:cutShort": !self.has_end,
        })
    }
}

impl Activity {
    fn prov(&self) -> Value {
        json!({
            "prov:type": kind("Process"),
            "prov:label": self.program,
            "prov:startTime": date(self.start),
            "prov:endTime": self.end.map(date),
            "syscomb:pid": self.pid,
            "syscomb:state": self.state,
            // To PROV an array would be a set.
            "syscomb:arguments": (!self.arguments.is_empty()).then(|| json!(self.arguments).to_string()),
            "syscomb:threadsCreated": (self.threads > 0).then_some(self.threads),
            "syscomb:gap": self.has_gap.then_some(true),
        })
    }
}

impl Entity {
    fn prov(&self) -> Value {
        json!({
            "prov:type": kind(if self.is_socket { "Socket" } else { "File" }),
            "prov:label": self.name,
            "syscomb:naming": self.naming,
            "syscomb:truncated": self.truncated.then_some(true),
        })
    }
}

/// Members that are null are left out.
fn section(text: &mut String, name: &str, records: impl Iterator<Item = (String, Value)>) {
    *text += &format!(",\n\"{name}\":{{");
    for (index, (id, mut members)) in records.enumerate() {
        members
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|_, value| !value.is_null()));
        let _ = write!(
            text,
            "{}\n\"{id}\":{members}",
            if index == 0 { "" } else { "," }
        );
    }
    *text += "}";
}

fn id(node: Node) -> String {
    format!("syscomb:{node}")
}

fn kind(name: &str) -> Value {
    json!({"$": format!("syscomb:{name}"), "type": "prov:QUALIFIED_NAME"})
}

fn date(time: Time) -> String {
    let since = Duration::from_micros((time * 1e6).round() as u64);
    humantime::format_rfc3339_micros(SystemTime::UNIX_EPOCH + since).to_string()
}

/// A character that would not show is spelt as the record spells a stray byte, `\xNN`.
fn label(lines: impl Iterator<Item = String>) -> String {
    let mut characters = Vec::new();
    for (index, line) in lines.enumerate() {
        characters.extend((index > 0).then(|| "\\n".to_owned()));
        characters.extend(line.split_inclusive(|_| true).map(|character| {
            match printable(character) == character {
                true => dot_text(character),
                false => character
                    .bytes()
                    .map(|byte| format!("\\\\x{byte:02x}"))
                    .collect(),
            }
        }));
    }
    let pieces = Vec::from_iter(characters.chunks(PIECE).map(<[String]>::concat));
    format!("\"{}\"", pieces.join("\" + \""))
}
