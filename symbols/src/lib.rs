//! What syscomb needs to know about ELF files: where a function is, which
//! function holds an address, and whether a program would load the library.
//!
//! The library calls this from inside the host program, so nothing here makes a
//! syscall except through [`Files`].

#![deny(unsafe_code)]

mod debug_file;
mod demangle;
mod elf;
mod error;
mod files;
mod image;
mod lookup;
mod query;
mod segments;

pub use elf::{build_id, code_size, is_code, is_shared_library};
pub use error::SymbolError;
pub use files::{Files, HostFiles};
pub use image::{GLIBC_LOADER, HEAD_SIZE, Image, classify};
pub use lookup::{Definition, find_symbol, function_at};
pub use segments::{address_at, entry_point, file_offset, section_start, segment_around};
