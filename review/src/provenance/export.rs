//! The graph as text. Nodes go by number, so names are only ever values and labels.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::iter::once;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use syscomb_policy::printable;

use super::graph::{Activity, Edge, Entity, Node, Occurrences, Provenance, Relation};
use super::line::Time;
use super::summary::Summary;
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
    pub fn prov_json(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{{\n\"prefix\":{}", json!({"syscomb": NAMESPACE}))?;
        let activities = self.activities.iter().enumerate();
        let activities = activities.map(|(index, it)| (id(Node::Activity(index)), it.prov()));
        section(out, "activity", activities)?;
        let records = self.records.iter().enumerate();
        let records = records.map(|(index, it)| (format!("syscomb:record{index}"), it.prov()));
        let entities = self.entities.iter().enumerate();
        let entities = entities.map(|(index, it)| (id(Node::Entity(index)), it.prov()));
        section(out, "entity", records.chain(entities))?;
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
                    "syscomb:deed": edge.label,
                    "syscomb:count": occurrences.count,
                });
                if relation <= Relation::WasInvalidatedBy {
                    members["prov:time"] = date(occurrences.first).into();
                }
                (format!("_:r{index}"), members)
            };
            section(out, name, edges.map(member))?;
        }
        out.write_all(b"\n}\n")
    }

    pub fn dot(&self, out: &mut impl Write) -> io::Result<()> {
        let captures = self.records.iter().map(|record| {
            format!(
                "capture: {}",
                record.capture.as_deref().unwrap_or("unknown")
            )
        });
        out.write_all(b"digraph provenance {\n  rankdir=RL;\n  label=")?;
        label(captures.chain(self.warnings()), out)?;
        out.write_all(b";\n")?;
        for (index, activity) in self.activities.iter().enumerate() {
            let place = format!("pid {} in {}", activity.pid, activity.state);
            let gap = activity.has_gap.then(|| "(not all is seen)".into());
            let lines = [activity.program.clone(), place].into_iter().chain(gap);
            node(Node::Activity(index), "box", lines, out)?;
        }
        for (index, entity) in self.entities.iter().enumerate() {
            let naming = (entity.naming.as_ref()).filter(|_| !entity.name.starts_with('/'));
            let lines = once(entity.name.clone())
                .chain(naming.map(|naming| format!("({naming})")))
                .chain(entity.truncated.then(|| "(truncated)".into()));
            let shape = if entity.is_socket {
                "diamond"
            } else {
                "ellipse"
            };
            node(Node::Entity(index), shape, lines, out)?;
        }
        for (edge, occurrences) in &self.edges {
            let (from, to, verb) = (edge.from, edge.to, edge.label);
            let times = (occurrences.count > 1).then(|| format!(" x{}", occurrences.count));
            let style = (edge.relation == Relation::WasInfluencedBy).then_some(", style=dashed");
            let (times, style) = (times.unwrap_or_default(), style.unwrap_or_default());
            writeln!(out, "  {from} -> {to} [label=\"{verb}{times}\"{style}];")?;
        }
        out.write_all(b"}\n")
    }
}

impl Summary {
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
            "syscomb:arguments": (!self.arguments.is_empty()).then_some(&self.arguments),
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
fn section(
    out: &mut impl Write,
    name: &str,
    records: impl Iterator<Item = (String, Value)>,
) -> io::Result<()> {
    write!(out, ",\n\"{name}\":{{")?;
    for (index, (id, mut members)) in records.enumerate() {
        members
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|_, value| !value.is_null()));
        let comma = if index == 0 { "" } else { "," };
        write!(out, "{comma}\n\"{id}\":{members}")?;
    }
    out.write_all(b"}")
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

fn node(
    node: Node,
    shape: &str,
    lines: impl Iterator<Item = String>,
    out: &mut impl Write,
) -> io::Result<()> {
    write!(out, "  {node} [shape={shape}, label=")?;
    label(lines, out)?;
    out.write_all(b"];\n")
}

/// A character that would not show is spelt as the record spells a stray byte, `\xNN`.
fn label(lines: impl Iterator<Item = String>, out: &mut impl Write) -> io::Result<()> {
    let mut count = 0;
    let mut put = |character: &str| {
        let joint = if count > 0 && count % PIECE == 0 {
            "\" + \""
        } else {
            ""
        };
        count += 1;
        write!(out, "{joint}{character}")
    };
    put("\"")?;
    for (index, line) in lines.enumerate() {
        if index > 0 {
            put("\\n")?;
        }
        for character in line.split_inclusive(|_| true) {
            put(&match printable(character) == character {
                true => dot_text(character),
                false => (character.bytes().map(|byte| format!("\\\\x{byte:02x}"))).collect(),
            })?;
        }
    }
    out.write_all(b"\"")
}
