//! A policy as the file spells it, not yet checked.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, IgnoredAny, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::bounded::{Builds, States, Together};
use super::extended::{Extended, Object};
use crate::{Limit, Mode, text};

pub(super) struct Document<'a> {
    pub version: Option<u64>,
    pub mode: Option<Mode>,
    pub builds: BTreeMap<String, String>,
    pub together: Vec<Vec<usize>>,
    pub states: Vec<Extended<State<'a>>>,
    /// The other top-level keys, whose meaning depends on the version.
    pub foreign_keys: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct State<'a> {
    pub id: usize,
    pub name: Option<String>,
    pub probe: Option<Extended<Probe>>,
    #[serde(borrow)]
    pub syscalls: Vec<Entry<'a>>,
    #[serde(default, deserialize_with = "present")]
    pub files: Option<Extended<Files>>,
    #[serde(default, deserialize_with = "present")]
    pub ports: Option<Extended<Ports>>,
    #[serde(default)]
    pub secrets_in: Vec<String>,
    #[serde(default)]
    pub loads_from: Vec<String>,
    #[serde(default)]
    pub next: Vec<usize>,
    #[serde(default)]
    pub processes: BTreeSet<String>,
    #[serde(default)]
    pub seen: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Files {
    #[serde(default, deserialize_with = "present")]
    pub read: Option<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    pub list: Option<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    pub write: Option<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    pub execute: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ports {
    #[serde(default, deserialize_with = "present")]
    pub connect: Option<Vec<Number>>,
    #[serde(default, deserialize_with = "present")]
    pub bind: Option<Vec<Number>>,
}

impl Object for Files {
    const EXPECTED: &'static str = "an object with \"read\", \"write\" and \"execute\"";
}

impl Object for Ports {
    const EXPECTED: &'static str = "an object with \"connect\" and \"bind\"";
}

/// `null` could be meant as nothing or as anything, so it is refused.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Probe {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub syscall: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<String>,
    #[serde(rename = "in", skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exec: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Worker,
}

/// Names are borrowed from the input, as a large policy has millions.
pub(super) enum Entry<'a> {
    Name(Cow<'a, str>),
    Rule(Box<Extended<Rule>>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub name: String,
    #[serde(default)]
    pub args: Vec<Extended<Argument>>,
    pub errno: Option<Scalar>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Argument {
    pub index: u64,
    pub op: String,
    pub value: Number,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<u64>,
}

/// A JSON integer, or a string that holds one, since JSON has no hexadecimal.
#[derive(Clone, Copy)]
pub(super) struct Number(pub i128);

pub(super) enum Scalar {
    Integer(Number),
    Word(String),
}

impl Object for State<'_> {
    const EXPECTED: &'static str = "a state object";
}

impl Object for Probe {
    const EXPECTED: &'static str = "a probe object";
}

impl Object for Rule {
    const EXPECTED: &'static str = "an entry object";
}

impl Object for Argument {
    const EXPECTED: &'static str = "a condition object";
}

impl Entry<'_> {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Name(name) => name,
            Self::Rule(rule) => &rule.known.name,
        }
    }
}

impl<'de> Deserialize<'de> for Document<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(DocumentVisitor)
    }
}

struct DocumentVisitor;

impl<'de> Visitor<'de> for DocumentVisitor {
    type Value = Document<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a policy object with \"mode\" and \"states\"")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut version, mut mode, mut states) = (None, None, None);
        let (mut builds, mut together) = (None, None);
        let mut foreign_keys = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            let repeated = match key.as_str() {
                "version" => version.replace(map.next_value()?).is_some(),
                "mode" => mode.replace(map.next_value()?).is_some(),
                "states" => states
                    .replace(map.next_value::<States<Extended<State>>>()?.0)
                    .is_some(),
                "builds" => builds.replace(map.next_value::<Builds>()?.0).is_some(),
                "together" => together.replace(map.next_value::<Together>()?.0).is_some(),

                _ => {
                    (Limit::KEY.check(key.len()))
                        .and(Limit::EXTRA_KEYS.check(foreign_keys.len() + 1))
                        .map_err(de::Error::custom)?;
                    map.next_value::<IgnoredAny>()?;
                    foreign_keys.push(key);
                    continue;
                }
            };
            if repeated {
                return Err(de::Error::custom(format_args!("duplicate field `{key}`")));
            }
        }
        if version == Some(2) && foreign_keys.iter().filter(|key| *key == "scope").count() > 1 {
            return Err(de::Error::duplicate_field("scope"));
        }
        // Ignoring this slip would silently choose the wider mode.
        let misspells_mode = |key: &&String| text::slips(key, "mode") <= 1 || *key == "strategy";
        if let (None, Some(key)) = (mode, foreign_keys.iter().find(misspells_mode)) {
            return Err(de::Error::unknown_field(key, &["mode"]));
        }
        Ok(Document {
            version,
            mode,
            builds: builds.unwrap_or_default(),
            together: together.unwrap_or_default(),
            states: states.ok_or_else(|| de::Error::missing_field("states"))?,
            foreign_keys,
        })
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Entry<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = Entry<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a syscall's name, an @group or an object with \"name\"")
    }

    fn visit_borrowed_str<E>(self, name: &'de str) -> Result<Self::Value, E> {
        Ok(Entry::Name(name.into()))
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(Entry::Name(name.to_owned().into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(map)).map(Entry::Rule)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

impl Visitor<'_> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number of at most 64 bits, or a string")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(Number(number.into())))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(Number(number.into())))
    }

    fn visit_str<E>(self, word: &str) -> Result<Scalar, E> {
        Ok(match text::parse_number(word) {
            Some(number) => Scalar::Integer(Number(number.into())),
            None => Scalar::Word(word.to_owned()),
        })
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Scalar::deserialize(deserializer)? {
            Scalar::Integer(number) => Ok(number),
            Scalar::Word(word) => Err(de::Error::invalid_value(
                Unexpected::Str(&text::shorten(&word)),
                &"a number of at most 64 bits, such as 4096 or \"0x1000\"",
            )),
        }
    }
}

/// Large numbers are addresses or flags. As strings they also survive tools that read every
/// JSON number as a double.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            ..0x1000 => serializer.serialize_i64(self.0 as i64),
            large => serializer.collect_str(&format_args!("{large:#x}")),
        }
    }
}
