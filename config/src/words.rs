//! Choosing among keywords that people type.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use thiserror::Error;

/// Text longer than this is cut in messages and gets no suggestion.
pub const LONGEST_WORD: usize = 80;

/// A word that is not one of those that may stand in its place.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("unknown {kind} {word:?}{hint}")]
pub struct UnknownWord {
    pub kind: &'static str,
    pub word: Box<str>,
    pub hint: Box<str>,
}

/// The one of `choices` that is spelt `word`, in any letter case.
pub fn choose<T: Copy>(
    kind: &'static str,
    word: &str,
    choices: &[T],
    spelling: fn(T) -> &'static str,
) -> Result<T, UnknownWord> {
    let spelt_so = |choice: &T| spelling(*choice).eq_ignore_ascii_case(word);
    choices.iter().copied().find(spelt_so).ok_or_else(|| {
        let spellings: Vec<_> = choices.iter().copied().map(spelling).collect();
        UnknownWord {
            kind,
            word: shorten(word),
            hint: format!("; the choices are: {}", spellings.join(", ")).into(),
        }
    })
}

pub fn shorten(text: &str) -> Box<str> {
    match text.char_indices().nth(LONGEST_WORD) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// Gives an enum one spelling for the command line, the environment and JSON.
#[macro_export]
macro_rules! spell {
    ($type:ident as $kind:literal { $($variant:ident => $word:literal),+ }) => {
        impl $type {
            /// The word that stands for this value.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl core::str::FromStr for $type {
            type Err = $crate::words::UnknownWord;

            fn from_str(word: &str) -> Result<Self, $crate::words::UnknownWord> {
                $crate::words::choose($kind, word, &[$(Self::$variant),+], Self::as_str)
            }
        }

        impl core::fmt::Display for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let word = <String as serde::Deserialize>::deserialize(deserializer)?;
                word.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
