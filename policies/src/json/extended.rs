//! An object that may also hold other tools' keys, which start with `x-`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Limit;

/// Each key with the text of its value.
pub(super) type Foreign = Vec<(String, String)>;

pub(super) struct Extended<T> {
    pub known: T,
    pub foreign: Foreign,
}

/// What a message calls an object.
pub(super) trait Object {
    const EXPECTED: &str;
}

impl<'de, T: Deserialize<'de> + Object> Deserialize<'de> for Extended<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor(PhantomData))
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Object> Visitor<'de> for ObjectVisitor<T> {
    type Value = Extended<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut keys = KnownKeys {
            map,
            foreign: Vec::new(),
        };
        let known = T::deserialize(MapAccessDeserializer::new(&mut keys))?;
        Ok(Extended {
            known,
            foreign: keys.foreign,
        })
    }
}

/// A map whose foreign keys are set aside as they come.
struct KnownKeys<A> {
    map: A,
    foreign: Foreign,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for KnownKeys<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            if !key.starts_with("x-") {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            Limit::NOTES
                .check(self.foreign.len() + 1)
                .map_err(de::Error::custom)?;
            let value: &RawValue = self.map.next_value()?;
            self.foreign.push((key, value.get().replace('\r', "")));
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
