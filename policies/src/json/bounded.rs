//! Collections that are refused at their limit, before the rest of them takes memory.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Limit;

/// The list of states, whose errors say which state they are in.
pub(super) struct States<T>(pub Vec<T>);

#[derive(Default)]
pub(super) struct Together(pub Vec<Vec<usize>>);

#[derive(Default)]
pub(super) struct Builds(pub BTreeMap<String, String>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for States<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(States(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for States<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of states")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        loop {
            let id = self.0.len();
            Limit::STATES.check(id).map_err(de::Error::custom)?;
            let in_state = |error| de::Error::custom(format_args!("state {id}: {error}"));
            match list.next_element().map_err(in_state)? {
                Some(state) => self.0.push(state),
                None => return Ok(self),
            }
        }
    }
}

impl<'de> Deserialize<'de> for Together {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Together {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of lists of state ids")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(set) = list.next_element()? {
            self.0.push(set);
            (Limit::TOGETHER.check(self.0.len())).map_err(de::Error::custom)?;
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Builds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Builds {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a build-id for each path")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((path, id)) = map.next_entry()? {
            self.0.insert(path, id);
            (Limit::BUILDS.check(self.0.len())).map_err(de::Error::custom)?;
        }
        Ok(self)
    }
}
