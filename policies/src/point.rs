//! Transition points, and their spelling on the command line.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::{Limit, PointError, ReadPoint, syscalls, text};

/// Where a thread enters a state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    /// `[PATH:]SYMBOL[+OFFSET]`. Without a path, in every object that defines the symbol.
    Symbol {
        path: Option<PathBuf>,
        symbol: String,
        offset: u64,
    },
    /// `PATH:0xADDRESS`, an ELF virtual address.
    Address { path: PathBuf, address: u64 },
    /// `syscall:NAME`. The state changes before that call is checked.
    Syscall(u32),
    /// `read:peer` or `read:client`.
    Read(ReadPoint),
    /// `exec:NAME`. It fires in a program of that name, once its libraries are loaded.
    Exec(String),
}

/// The longest name of a file.
const MAX_PROGRAM: usize = 255;

impl Point {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Symbol { path, .. } => path.as_deref(),
            Self::Address { path, .. } => Some(path),
            Self::Syscall(_) | Self::Read(_) | Self::Exec(_) => None,
        }
    }

    pub fn is_in_code(&self) -> bool {
        matches!(self, Self::Symbol { .. } | Self::Address { .. })
    }

    /// Whether it is something that happens to a process, and not to one thread.
    pub fn is_event(&self) -> bool {
        matches!(self, Self::Read(_) | Self::Exec(_))
    }

    pub(crate) fn from_peer(word: &str) -> Result<ReadPoint, PointError> {
        let spelling = |clients_only| if clients_only { "client" } else { "peer" };
        Ok(ReadPoint {
            clients_only: text::choose("kind of read", word, &[false, true], spelling)?,
            ..ReadPoint::default()
        })
    }

    /// Whether the point counts bytes, so that it means another place in another build.
    pub fn is_positional(&self) -> bool {
        matches!(
            self,
            Self::Address { .. } | Self::Symbol { offset: 1.., .. }
        )
    }

    pub fn check(&self) -> Result<(), PointError> {
        if let Some(path) = self.path() {
            let path = path.to_str().ok_or(PointError::PathNotUtf8)?;
            Limit::PATH.check(path.len())?;
            if path.contains('\0') {
                return Err(PointError::Nul);
            }
            if !path.contains('/') {
                return Err(PointError::PathWithoutSlash(text::shorten(path)));
            }
        }
        match self {
            Self::Symbol { symbol, .. } if symbol.is_empty() => Err(PointError::MissingSymbol),
            Self::Symbol { symbol, .. } if symbol.contains('\0') => Err(PointError::Nul),
            Self::Symbol { symbol, .. } => Ok(Limit::SYMBOL.check(symbol.len())?),
            Self::Syscall(number) if syscalls::name(*number).is_none() => {
                Err(PointError::UnknownNumber(*number))
            }
            Self::Exec(name)
            | Self::Read(ReadPoint {
                program: Some(name),
                ..
            }) if !(1..=MAX_PROGRAM).contains(&name.len()) || name.contains(['/', '\0']) => {
                Err(PointError::BadProgram(text::shorten(name)))
            }
            _ => Ok(()),
        }
    }

    /// Whether the two name one place, as far as that shows without opening a file.
    pub(crate) fn coincides_with(&self, other: &Self) -> bool {
        let in_any_object = self.path().is_none() || other.path().is_none();
        match (self.symbol_and_offset(), other.symbol_and_offset()) {
            (Some(this), Some(that)) if in_any_object => this == that,
            (Some(this), Some(that)) => this == that && self.path() == other.path(),
            _ => self == other,
        }
    }

    pub(crate) fn symbol_and_offset(&self) -> Option<(&str, u64)> {
        match self {
            Self::Symbol { symbol, offset, .. } => Some((symbol, *offset)),
            _ => None,
        }
    }
}

impl FromStr for Point {
    type Err = PointError;

    fn from_str(point: &str) -> Result<Self, PointError> {
        let (path, place) = split_path(point);
        let point = match path {
            Some(kind) if kind.eq_ignore_ascii_case("syscall") => {
                Self::Syscall(syscalls::parse(place)?)
            }
            Some(kind) if kind.eq_ignore_ascii_case("read") => Self::Read(Self::from_peer(place)?),
            Some(kind) if kind.eq_ignore_ascii_case("exec") => Self::Exec(place.to_owned()),
            _ if text::strip_hex_prefix(place).is_some() => Self::Address {
                path: path.ok_or(PointError::AddressWithoutPath)?.into(),
                address: parse_number(place)?,
            },
            None if place.starts_with(['/', '.']) && place.contains('/') => {
                return Err(PointError::MissingSymbol);
            }
            _ => {
                let (symbol, offset) = split_offset(place)?;
                Self::Symbol {
                    path: path.map(PathBuf::from),
                    symbol: symbol.to_owned(),
                    offset,
                }
            }
        };
        point.check()?;
        Ok(point)
    }
}

/// Splits at the last colon that cannot belong to a demangled name, as those of `a::b` and
/// `f[abi:cxx11]` do.
fn split_path(point: &str) -> (Option<&str>, &str) {
    let mut splits = point
        .rmatch_indices(':')
        .map(|(colon, _)| (&point[..colon], &point[colon + 1..]));
    let split = splits.find(|(before, after)| {
        !before.ends_with(':') && !after.starts_with(':') && !before.ends_with("[abi")
    });
    split.map_or((None, point), |(path, place)| (Some(path), place))
}

/// A plus that no digit follows belongs to the name, as in `operator+=`.
fn split_offset(place: &str) -> Result<(&str, u64), PointError> {
    match place.rsplit_once('+') {
        Some((symbol, offset)) if offset.starts_with(|first: char| first.is_ascii_digit()) => {
            Ok((symbol, parse_number(offset)?))
        }
        _ => Ok((place, 0)),
    }
}

fn parse_number(number: &str) -> Result<u64, PointError> {
    text::parse_number(number).ok_or_else(|| PointError::BadNumber(text::shorten(number)))
}

/// The command line's spelling, with control characters escaped.
impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match self {
            Self::Symbol {
                symbol, offset: 0, ..
            } => symbol.clone(),
            Self::Symbol { symbol, offset, .. } => format!("{symbol}+{offset:#x}"),
            Self::Address { address, .. } => format!("{address:#x}"),
            Self::Syscall(number) => format!("syscall:{}", syscalls::name(*number).unwrap_or("?")),
            Self::Exec(name) => format!("exec:{name}"),
            Self::Read(point) => {
                let peer = if point.clients_only { "client" } else { "peer" };
                match (&point.program, point.workers_only) {
                    (None, false) => format!("read:{peer}"),
                    (None, true) => format!("read:{peer} in a worker"),
                    (Some(name), false) => format!("read:{peer} in {name}"),
                    (Some(name), true) => format!("read:{peer} in a worker of {name}"),
                }
            }
        };
        let point = match self.path() {
            Some(path) => format!("{}:{place}", path.display()),
            None => place,
        };
        f.pad(&text::printable(&point))
    }
}
