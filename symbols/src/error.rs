//! Why a function cannot be looked up.

use alloc::string::String;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SymbolError {
    #[error("not an x86-64 ELF file")]
    NotElf,
    #[error("a damaged ELF file ({0})")]
    Damaged(object::Error),
    #[error(
        "{0:?} is an IFUNC: its symbol names the code that picks an implementation at \
         load time, which no call reaches; choose a function that calls it"
    )]
    Indirect(String),
}
