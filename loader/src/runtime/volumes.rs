//! Keeping a container from the policies and the logs, where one of its volumes holds them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

pub fn is_bind(mount: &Value) -> bool {
    mount["type"] == "bind" || has_option(mount, "bind") || has_option(mount, "rbind")
}

fn has_option(mount: &Value, option: &str) -> bool {
    let mut options = mount["options"].as_array().into_iter().flatten();
    options.any(|it| it == option)
}

/// Returns the paths in the container that must be read-only. Each folder on the way to one becomes
/// a mount point, since that cannot be renamed.
pub fn protect(mounts: &mut Vec<Value>, folders: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut read_only = Vec::new();
    for mount in std::mem::take(mounts) {
        mounts.push(mount.clone());
        let source = mount["source"].as_str().filter(|_| is_bind(&mount));
        let (Some(Ok(source)), Some(destination)) =
            (source.map(fs::canonicalize), mount["destination"].as_str())
        else {
            continue;
        };
        let inside = |rest: &Path| {
            PathBuf::from_iter(Path::new("/").join(destination).join(rest).components())
        };
        for folder in folders {
            let folder = real_path(folder, &source)?;
            if source.starts_with(&folder) {
                read_only.push(inside(Path::new("")));
            } else if let Ok(rest) = folder.strip_prefix(&source) {
                read_only.push(inside(rest));
                let between = Vec::from_iter(rest.ancestors().skip(1));
                for step in between.into_iter().rev().skip(1) {
                    let mut own = mount.clone();
                    own["source"] = serde_json::to_value(source.join(step))?;
                    own["destination"] = json!(inside(step).to_string_lossy());
                    if !mounts.contains(&own) {
                        mounts.push(own);
                    }
                }
            }
        }
    }
    Ok(read_only)
}

/// Creates `folder` first, if the container could otherwise do so through the volume `source`.
fn real_path(folder: &Path, source: &Path) -> anyhow::Result<PathBuf> {
    let nearest = folder.ancestors().find_map(|it| fs::canonicalize(it).ok());
    if nearest.is_some_and(|it| it.starts_with(source)) {
        fs::create_dir_all(folder).with_context(|| {
            format!("cannot create {folder:?}, to keep it from the volume {source:?}")
        })?;
    }
    Ok(fs::canonicalize(folder).unwrap_or(folder.to_owned()))
}
