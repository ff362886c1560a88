//! The two choices that apply to a whole policy.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{UnknownWord, text};

/// What happens to a call that the current state does not allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// The call fails with EPERM.
    #[default]
    Errno,
    /// The process ends before the call runs.
    Kill,
    /// The call runs and is reported.
    Log,
}

/// How a state's table follows from the lists in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// A state also allows what later states do, so no transition gains a syscall.
    #[default]
    Seccomp,
    /// A state allows its own list only.
    LeastPrivilege,
}

/// Gives an enum one spelling for the command line, the environment and JSON.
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

        impl FromStr for $type {
            type Err = UnknownWord;

            fn from_str(word: &str) -> Result<Self, UnknownWord> {
                text::choose($kind, word, &[$(Self::$variant),+], Self::as_str)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

spell!(Action as "action" { Errno => "errno", Kill => "kill", Log => "log" });
spell!(Mode as "mode" { Seccomp => "seccomp", LeastPrivilege => "least-privilege" });
