//! What syscomb needs to know about ELF files: where a function is, which
//! function holds an address, and whether a program would load the library.
//!
//! The library calls this from inside the host program, so nothing here makes a
//! syscall except through [`Files`] and [`preload::Host`].

#![cfg_attr(not(feature = "std"), no_std)]
#![deny(unsafe_code)]

extern crate alloc;

mod debug_file;
mod demangle;
mod elf;
mod error;
mod files;
#[cfg(feature = "std")]
mod host_files;
mod image;
mod locate;
mod lookup;
pub mod preload;
mod query;
mod segments;

pub use elf::{build_id, code_size, is_code, is_shared_library};
pub use error::SymbolError;
pub use files::Files;
#[cfg(feature = "std")]
pub use host_files::HostFiles;
pub use image::{GLIBC_LOADER, HEAD_SIZE, Image, classify};
pub use locate::{LoadedFile, Lost, build_of, locate_points};
pub use lookup::{Definition, find_symbol, function_at};
pub use segments::{address_at, entry_point, file_offset, section_start, segment_around};
