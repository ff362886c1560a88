//! The ways in which people spell a mangled name.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Write};

use cpp_demangle::{BorrowedSymbol, DemangleOptions, ParseOptions};

/// Bounds the stack: LLVM's deepest names take 54 KiB, contrived ones under 512 KiB.
const RECURSION_LIMIT: u32 = 96;
/// Back references let a short name expand exponentially.
const LENGTH_LIMIT: usize = 16 * 1024;

/// Every spelling of `name`, the one to show first. None unless it is mangled.
pub(crate) fn spellings(name: &[u8]) -> Vec<String> {
    // Rust's older scheme is also valid C++, so it is tried first.
    let mut spellings = rust(name);
    if spellings.is_empty() && name.starts_with(b"_Z") {
        spellings = cpp(name);
    }
    spellings
}

fn rust(name: &[u8]) -> Vec<String> {
    let name = str::from_utf8(name).unwrap_or_default();
    let Ok(path) = rustc_demangle::try_demangle(name) else {
        return Vec::new();
    };
    let without_hash = bounded(|out| write!(out, "{path:#}"));
    let with_hash = bounded(|out| write!(out, "{path}"));
    without_hash.into_iter().chain(with_hash).collect()
}

fn cpp(name: &[u8]) -> Vec<String> {
    let parsing = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let Ok(symbol) = BorrowedSymbol::new_with_options(name, &parsing) else {
        return Vec::new();
    };
    let whole = DemangleOptions::new().recursion_limit(RECURSION_LIMIT);
    let call = whole.no_return_type();
    [call, call.no_params(), whole]
        .iter()
        .filter_map(|options| bounded(|out| symbol.structured_demangle(out, options)))
        .collect()
}

fn bounded(write: impl FnOnce(&mut Bounded) -> fmt::Result) -> Option<String> {
    let mut out = Bounded(String::new());
    write(&mut out).ok().map(|()| out.0)
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LENGTH_LIMIT {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}
