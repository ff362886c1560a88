//! Whether a symbol has the name that someone typed.
//!
//! Demangling takes microseconds and a large server has half a million symbols.
//! But C++ and Rust both keep each part of `a::b::c` in the mangled name, as its
//! length and its letters, so only names that hold every part are demangled.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use memchr::memmem;

use crate::demangle;

/// Parts of a C++ name that mangling may abbreviate.
const ABBREVIATED: [&str; 10] = [
    "std",
    "allocator",
    "basic_string",
    "basic_istream",
    "basic_ostream",
    "basic_iostream",
    "string",
    "istream",
    "ostream",
    "iostream",
];

/// Suffixes with which compilers mark a renamed copy of a whole function.
const COPY_MARKS: [&[u8]; 5] = [b"constprop", b"isra", b"llvm", b"lto_priv", b"__uniq"];

pub(crate) struct Query<'a> {
    typed: &'a str,
    normalised: String,
    parts: Vec<&'a str>,
    mangled_parts: Vec<[String; 2]>,
}

impl<'a> Query<'a> {
    pub fn new(typed: &'a str) -> Query<'a> {
        let typed = typed.trim();
        let parts = parts(typed);
        // Rust's newer scheme puts `_` before a part that starts with one.
        let mangle = |part: &&str| ["", "_"].map(|gap| format!("{}{gap}{part}", part.len()));
        Query {
            typed,
            normalised: normalise(typed),
            mangled_parts: parts.iter().map(mangle).collect(),
            parts,
        }
    }

    /// Text that every matching name contains.
    pub fn anchor(&self) -> Option<&'a str> {
        self.parts.iter().copied().max_by_key(|part| part.len())
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        if is_fragment(name) {
            return false;
        }
        let original = without_copy_marks(name);
        [name, original].contains(&self.typed.as_bytes())
            || (self.may_demangle_to_this(original)
                && demangle::spellings(original)
                    .iter()
                    .any(|spelling| normalise(spelling) == self.normalised))
    }

    fn may_demangle_to_this(&self, name: &[u8]) -> bool {
        match name {
            // A global operator has a code of lower-case letters.
            [b'_', b'Z', first, ..]
                if self.typed.starts_with("operator") && self.parts.is_empty() =>
            {
                first.is_ascii_lowercase()
            }
            [b'_', b'Z' | b'R', ..] => self.mangled_parts.iter().all(|forms| {
                let mut forms = forms.iter();
                forms.any(|form| memmem::find(name, form.as_bytes()).is_some())
            }),
            _ => false,
        }
    }
}

/// The identifiers of the qualified name, leaving out all that is in brackets,
/// a return type such as `unsigned int`, and qualifiers such as `const`.
fn parts(typed: &str) -> Vec<&str> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let mut parts = Vec::new();
    let mut depth = 0usize;
    let mut rest = typed;
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|c| !is_letter(c)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(length.max(first.len_utf8()));
        match token {
            "operator" => break,
            "(" | "<" | "[" | "{" => depth += 1,
            ")" | ">" | "]" | "}" => depth = depth.saturating_sub(1),
            "const" | "volatile" => {}
            _ if length > 0 && depth == 0 && token.is_ascii() && !ABBREVIATED.contains(&token) => {
                let next = after.trim_start().chars().next();
                if next.is_none_or(|next| ":(<[.".contains(next)) {
                    parts.push(token);
                }
            }
            _ => {}
        }
        rest = after;
    }
    parts
}

/// Drops what differs between tools and typists: spaces and `[abi:cxx11]` tags.
fn normalise(spelling: &str) -> String {
    let mut pieces = spelling.split("[abi:");
    let first = pieces.next();
    let after_tags = pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, rest)| rest));
    let text = first.into_iter().chain(after_tags);
    text.flat_map(str::split_whitespace).collect()
}

/// Code that has a name but is not where a call to the function arrives.
fn is_fragment(name: &[u8]) -> bool {
    let mut suffixes = name.split(|&byte| byte == b'.').skip(1);
    suffixes.any(|suffix| suffix == b"cold")
        || name.ends_with(b"$plt")
        || name.ends_with(b"$pltgot")
}

/// `accept_one.isra.0.constprop.1` becomes `accept_one`.
fn without_copy_marks(mut name: &[u8]) -> &[u8] {
    loop {
        let mut pieces = name.rsplitn(3, |&byte| byte == b'.');
        match (pieces.next(), pieces.next(), pieces.next()) {
            (Some(_), Some(mark), Some(rest)) if COPY_MARKS.contains(&mark) => name = rest,
            _ => return name,
        }
    }
}
