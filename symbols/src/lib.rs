//! What syscomb needs to know about ELF files: where a function is, which
//! function holds an address, and how the core gets into a program.
//!
//! The library calls this from inside the host program, so nothing here makes a
//! syscall except through [`Files`] and [`exec::Host`].

#![cfg_attr(not(feature = "std"), no_std)]
#![deny(unsafe_code)]

extern crate alloc;

mod debug_file;
mod demangle;
mod elf;
mod error;
pub mod exec;
mod files;
mod go;
mod headers;
#[cfg(feature = "std")]
mod host_files;
mod image;
mod layout;
mod locate;
mod lookup;
mod query;
mod script;
mod segments;

pub use elf::{build_id, code_size, is_code, is_shared_library, section};
pub use error::SymbolError;
pub use files::Files;
pub use go::{GoFunction, GoTable, is_go_wrapper};
pub use headers::{Headers, ReadAt, reader_of};
#[cfg(feature = "std")]
pub use host_files::HostFiles;
pub use image::{GLIBC_LOADER, Image, classify};
pub use layout::{Damage, Layout};
pub use locate::{LoadedFile, Lost, build_of, locate_points};
pub use lookup::{Definition, find_symbol, function_at};
pub use script::{Script, Scripts};
pub use segments::{address_at, entry_point, file_offset, section_start, segment_around};
