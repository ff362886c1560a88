//! From a name to addresses, and from an address to a name.

use alloc::borrow::ToOwned;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::RangeInclusive;

use memchr::memmem;
use object::LittleEndian as LE;
use object::elf::{self, Sym64};

use crate::elf::{Elf, SymbolTable};
use crate::query::Query;
use crate::{Files, SymbolError, debug_file, demangle};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The ELF virtual address.
    pub address: u64,
    pub size: u64,
}

/// Every definition of the function `symbol` in the file `elf`, in address order.
/// `path` is that file's, with links resolved, and leads to its debug file.
///
/// A C++ name may leave out its parameters, and a Rust name its hash.
pub fn find_symbol(
    files: &impl Files,
    path: &[u8],
    elf: &[u8],
    symbol: &str,
) -> Result<Vec<Definition>, SymbolError> {
    let object = Elf::parse(elf)?;
    let query = Query::new(symbol);
    let mut found = named(&query, &object, &object)?;
    if found.is_empty()
        && let Some(table) = object.go_table()
    {
        let named = table
            .functions()
            .filter(|it| it.name == symbol.trim().as_bytes() && object.is_code(it.code.start));
        // The wrapper for callers in assembly comes second, and leads to the first.
        let first = named.take(1).map(|it| Definition {
            address: it.code.start,
            size: it.code.end.saturating_sub(it.code.start),
        });
        return Ok(first.collect());
    }
    if found.is_empty() {
        let ask = |debug: &Elf<'_>| {
            named(&query, debug, &object)
                .ok()
                .filter(|all| !all.is_empty())
        };
        found = debug_file::search(files, path, &object, ask).unwrap_or_default();
    }
    if found
        .iter()
        .any(|found| found.st_type() == elf::STT_GNU_IFUNC)
    {
        return Err(SymbolError::Indirect(symbol.to_owned()));
    }
    let mut definitions: Vec<_> = found.iter().map(definition).collect();
    definitions.sort_unstable_by_key(|definition| definition.address);
    definitions.dedup_by_key(|definition| definition.address);
    Ok(definitions)
}

/// The demangled name of the function that holds `address`, and the offset into it.
pub fn function_at(
    files: &impl Files,
    path: &[u8],
    elf: &[u8],
    address: u64,
) -> Option<(String, u64)> {
    let object = Elf::parse(elf).ok()?;
    let in_go = || {
        let function = object.go_table()?.function_at(address)?;
        Some((
            String::from_utf8_lossy(function.name).into_owned(),
            address - function.code.start,
        ))
    };
    holding(&object, address)
        .or_else(in_go)
        .or_else(|| debug_file::search(files, path, &object, |debug| holding(debug, address)))
}

/// The symbols of `source` that match `query` and lie in the code of `object`.
fn named(
    query: &Query<'_>,
    source: &Elf<'_>,
    object: &Elf<'_>,
) -> Result<Vec<Sym64<LE>>, SymbolError> {
    let mut found = Vec::new();
    for table in source.symbol_tables() {
        let table = table?;
        let starts = candidate_starts(query, &table);
        if starts.is_empty() {
            continue;
        }
        let is_candidate = |start: usize| {
            let index = starts.partition_point(|range| *range.end() < start);
            starts
                .get(index)
                .is_some_and(|range| range.contains(&start))
        };
        found.extend(table.symbols.iter().filter(|symbol| {
            may_be_code(symbol)
                && is_candidate(symbol.st_name.get(LE) as usize)
                && query.matches(table.name(symbol))
                && object.is_code(symbol.st_value.get(LE))
        }));
    }
    Ok(found)
}

/// Where in the string table a matching name may start, in order. These are
/// ranges because linkers store a name that ends another only once.
fn candidate_starts(query: &Query<'_>, table: &SymbolTable<'_>) -> Vec<RangeInclusive<usize>> {
    let Some(anchor) = query.anchor() else {
        return vec![1..=table.strings.len()];
    };
    let start_of_string = |at| memchr::memrchr(0, &table.strings[..at]).map_or(0, |nul| nul + 1);
    memmem::find_iter(table.strings, anchor)
        .map(|at| start_of_string(at)..=at)
        .collect()
}

fn holding(source: &Elf<'_>, address: u64) -> Option<(String, u64)> {
    let tables: Vec<_> = source.symbol_tables().flatten().collect();
    let holders = tables.iter().flat_map(|table| {
        table.symbols.iter().filter_map(move |symbol| {
            let offset = address.checked_sub(symbol.st_value.get(LE))?;
            (may_be_code(symbol) && offset < symbol.st_size.get(LE))
                .then(|| (table.name(symbol), offset))
        })
    });
    // Of several aliases, `read` is better known than `__libc_read`.
    let (name, offset) =
        holders.min_by_key(|&(name, offset)| (offset, name.starts_with(b"_"), name.len()))?;
    let demangled = demangle::spellings(name).into_iter().next();
    let name = demangled.unwrap_or_else(|| String::from_utf8_lossy(name).into_owned());
    Some((name, offset))
}

/// Assembly labels have no type. An undefined symbol may hold a PLT stub's address.
fn may_be_code(symbol: &Sym64<LE>) -> bool {
    matches!(
        symbol.st_type(),
        elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE
    ) && !matches!(symbol.st_shndx.get(LE), elf::SHN_UNDEF | elf::SHN_ABS)
}

fn definition(symbol: &Sym64<LE>) -> Definition {
    Definition {
        address: symbol.st_value.get(LE),
        size: symbol.st_size.get(LE),
    }
}
