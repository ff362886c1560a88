//! JSON and YAML as trees, of bounded size.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;
use serde_json::{Map, Value};
use serde_saphyr::budget::BudgetBreach;

use crate::limits;

/// Parses the files of one import, which share the limit on nodes.
#[derive(Default)]
pub(super) struct Parser {
    nodes: usize,
}

impl Parser {
    pub fn documents(&mut self, text: &str) -> Result<Vec<Value>> {
        match text.trim_start().chars().next() {
            None => bail!("the file is empty"),
            Some('{') => Ok(vec![self.json(text)?]),
            Some(_) => {
                let documents = yaml(text)?;
                self.nodes += documents.iter().map(nodes).sum::<usize>();
                ensure!(self.nodes <= limits::NODES, too_many_nodes());
                Ok(documents)
            }
        }
    }

    fn json(&mut self, text: &str) -> Result<Value> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let tree = Tree {
            nodes: &mut self.nodes,
            depth: 0,
        };
        let value = tree.deserialize(&mut reader);
        match value.and_then(|value| reader.end().map(|()| value)) {
            Err(error) if error.classify() == Category::Data => Err(error.into()),
            value => value.context("not valid JSON"),
        }
    }
}

/// Errors give the path to the value at fault, such as `syscalls[3].args[0].op`.
pub(super) fn typed<T: DeserializeOwned>(value: &Value) -> Result<T> {
    Ok(serde_path_to_error::deserialize(value)?)
}

fn yaml(text: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! {
        // Kubernetes reads YAML 1.1, in which 0755 is octal.
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: limits::NODES,
            max_depth: limits::DEPTH,
            // The scanner reads a little ahead, and would otherwise complain before `max_depth` does.
            flow_nesting_limit: usize::MAX,
            max_documents: limits::DOCUMENTS,
            max_total_scalar_bytes: limits::BYTES,
            max_aliases: limits::ALIASES,
            max_anchors: limits::ALIASES,
            max_merge_keys: limits::ALIASES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| match passed_limit(
        &error,
    ) {
        Some(message) => anyhow!(message),
        None => anyhow!(error).context("not valid YAML"),
    })
}

fn passed_limit(error: &serde_saphyr::Error) -> Option<String> {
    use BudgetBreach::*;
    use serde_saphyr::Error::{AliasError, AliasReplayLimitExceeded, Budget};
    let breach = match error {
        AliasError { error, .. } => return passed_limit(error),
        AliasReplayLimitExceeded { .. } => return Some(too_many_nodes()),
        Budget { breach, .. } => breach,
        _ => return None,
    };
    Some(match breach {
        Depth { .. } => too_deep(),
        Documents { .. } => format!("more documents than the limit of {}", limits::DOCUMENTS),
        Aliases { .. } | Anchors { .. } | MergeKeys { .. } => format!(
            "more aliases, anchors or merge keys than the limit of {}",
            limits::ALIASES
        ),
        ScalarBytes { .. } | RecordedAnchorBytes { .. } => format!(
            "the text, with its aliases expanded, is more than the limit of {} MiB",
            limits::BYTES >> 20
        ),
        _ => too_many_nodes(),
    })
}

fn too_many_nodes() -> String {
    format!("more keys and values than the limit of {}", limits::NODES)
}

fn too_deep() -> String {
    format!("nested deeper than the limit of {}", limits::DEPTH)
}

fn nodes(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(nodes).sum(),
        Value::Object(members) => members.values().map(|member| 1 + nodes(member)).sum(),
        _ => 0,
    }
}

/// Builds a [`Value`], which takes up to a hundred times the size of its text, and so stops early.
struct Tree<'a> {
    nodes: &'a mut usize,
    depth: usize,
}

impl Tree<'_> {
    fn child(&mut self) -> Tree<'_> {
        Tree {
            nodes: self.nodes,
            depth: self.depth + 1,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        *self.nodes += 1;
        if *self.nodes > limits::NODES {
            Err(de::Error::custom(too_many_nodes()))
        } else if self.depth > limits::DEPTH {
            Err(de::Error::custom(too_deep()))
        } else {
            reader.deserialize_any(self)
        }
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )+};
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut reader: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = reader.next_element_seed(self.child())? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut reader: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = reader.next_key::<String>()? {
            *self.nodes += 1;
            let value = reader.next_value_seed(self.child())?;
            // crun takes the first, and Go takes the last or mixes the two.
            if key != "comment" && members.get(&key).is_some_and(|first| *first != value) {
                return Err(de::Error::custom(format!(
                    "the key {key:?} has two values, on which runtimes disagree,"
                )));
            }
            members.insert(key, value);
        }
        Ok(Value::Object(members))
    }
}
