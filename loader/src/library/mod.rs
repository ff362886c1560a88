//! A path for libsyscomb.so that every user can load and no other user can replace.
//! The dynamic loader only warns of a library that it cannot load, and runs the program
//! unprotected; and whoever replaces the library runs code in that program.

mod original;
mod places;
mod safety;

use std::path::PathBuf;

use anyhow::Context;

pub use self::original::Original;
use crate::console;

/// The installed file where that is safe, and otherwise a copy.
pub fn locate() -> anyhow::Result<PathBuf> {
    let original = Original::find()?;
    let Some(file) = &original.file else {
        return places::copy(&original);
    };
    match safety::check_library(file) {
        Ok(()) => Ok(file.clone()),
        Err(why) => places::copy(&original)
            .with_context(|| format!("the library needs a copy, since {why:#}")),
    }
}

/// For a caller that may write the path down.
pub fn locate_to_keep() -> anyhow::Result<PathBuf> {
    let library = locate()?;
    if places::is_temporary(&library) {
        console::say(format_args!(
            "warning: this copy may not outlast a restart; ask again each time, or set {}",
            places::VARIABLE
        ));
    }
    Ok(library)
}
