//! What is slow to make is kept outside the checkout. An entry is whole or absent,
//! and has a lock of its own, so that making one holds up no other.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, path};

use anyhow::{Context, Result};

/// A name for an entry that changes with its `recipe`.
pub fn versioned(name: &str, recipe: impl Hash) -> String {
    let mut version = DefaultHasher::new();
    recipe.hash(&mut version);
    format!("{name}-{:016x}", version.finish())
}

/// Returns the directory `name`. The first time, `fill` gets two empty directories:
/// the one that becomes the entry, and one to work in.
pub fn entry(name: &str, fill: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home directory to keep a cache in")?;
    get_or_fill(path::absolute(base.join("syscomb").join(name))?, fill)
}

fn get_or_fill(entry: PathBuf, fill: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
    if entry.exists() {
        return Ok(entry);
    }
    let cache = entry.parent().context("a cache entry needs a name")?;
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let lock = File::create(entry.with_extension("lock"))?;
    if lock.try_lock().is_err() {
        eprintln!("xtask: waiting for another run to make {}", entry.display());
        lock.lock()?;
    }
    if entry.exists() {
        return Ok(entry);
    }

    eprintln!("xtask: making {}", entry.display());
    let draft = entry.with_extension("draft");
    if draft.exists() {
        // Left by a run that was interrupted.
        fs::remove_dir_all(&draft)?;
    }
    let (content, scratch) = (draft.join("content"), draft.join("scratch"));
    fs::create_dir_all(&content)?;
    fs::create_dir(&scratch)?;
    let made = fill(&content, &scratch).and_then(|()| Ok(fs::rename(&content, &entry)?));
    let cleared = fs::remove_dir_all(&draft);
    made?;
    cleared?;
    Ok(entry)
}

#[cfg(test)]
mod tests {
    use anyhow::bail;
    use tempfile::TempDir;

    use super::*;

    fn write_file(content: &Path, _: &Path) -> Result<()> {
        Ok(fs::write(content.join("file"), "")?)
    }

    #[test]
    fn an_entry_is_made_once_and_holds_up_no_other() -> Result<()> {
        let cache = TempDir::new()?;
        let (slow, quick) = (cache.path().join("slow"), cache.path().join("quick"));
        get_or_fill(slow.clone(), |content, scratch| {
            get_or_fill(quick.clone(), write_file)?;
            write_file(content, scratch)
        })?;
        get_or_fill(slow.clone(), |_, _| bail!("made twice"))?;
        assert!(slow.join("file").exists() && quick.join("file").exists());
        Ok(())
    }

    #[test]
    fn a_failure_leaves_neither_entry_nor_draft() -> Result<()> {
        let cache = TempDir::new()?;
        let entry = cache.path().join("entry");
        let failure = get_or_fill(entry.clone(), |content, scratch| {
            write_file(content, scratch)?;
            bail!("half way")
        });
        assert_eq!(failure.unwrap_err().to_string(), "half way");
        assert!(!entry.exists() && !entry.with_extension("draft").exists());
        Ok(())
    }

    #[test]
    fn what_an_interrupted_run_left_is_discarded() -> Result<()> {
        let cache = TempDir::new()?;
        fs::create_dir_all(cache.path().join("entry.draft/content/stale"))?;
        let entry = get_or_fill(cache.path().join("entry"), write_file)?;
        assert!(entry.join("file").exists() && !entry.join("stale").exists());
        Ok(())
    }
}
