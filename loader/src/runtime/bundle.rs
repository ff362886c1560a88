//! The changed copy of a bundle, which lasts as long as its container. The engine's own is never
//! written to.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, ensure};
use nix::unistd::{AccessFlags, eaccess};
use serde_json::{Value, json};

use super::volumes;

pub const CONFIG: &str = "config.json";
/// The name by which the real runtime calls this command once the container has stopped.
pub const HOOK: &str = "syscomb-poststop";
/// A monitor may wait a minute for its turn at a learned file.
const LONGEST_WAIT: Duration = Duration::from_secs(90);

/// Where the copies for containers with this id are. Runtimes with different roots may each have one.
pub fn folder_for(id: &OsStr) -> PathBuf {
    let rootless = env::var_os("XDG_RUNTIME_DIR").filter(|_| is_rootless());
    Path::new(&rootless.unwrap_or("/run".into()))
        .join("syscomb-containers")
        .join(id)
}

pub fn is_rootless() -> bool {
    eaccess("/run", AccessFlags::W_OK).is_err()
}

/// Writes `config`, of the bundle at `original`, to a new folder, and returns that.
pub fn copy(
    mut config: Value,
    original: &Path,
    id: &OsStr,
    protected: &[PathBuf],
) -> anyhow::Result<PathBuf> {
    make_absolute(config.pointer_mut("/root/path"), original);
    if let Some(Value::Array(mounts)) = config.get_mut("mounts") {
        for mount in mounts.iter_mut().filter(|it| volumes::is_bind(it)) {
            make_absolute(mount.get_mut("source"), original);
        }
        for place in volumes::protect(mounts, protected)? {
            push(
                &mut config,
                "linux",
                "readonlyPaths",
                serde_json::to_value(place)?,
            )?;
        }
    }
    let folder = folder_for(id);
    let mut write = || {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        let copy = tempfile::Builder::new().prefix("").tempdir_in(&folder)?;
        let hook = json!({"path": serde_json::to_value(env::current_exe()?)?, "args": [HOOK, serde_json::to_value(copy.path())?]});
        push(&mut config, "hooks", "poststop", hook)?;
        fs::write(copy.path().join(CONFIG), config.to_string())?;
        anyhow::Ok(copy.keep())
    };
    write().with_context(|| format!("cannot write the container's bundle in {folder:?}"))
}

fn make_absolute(path: Option<&mut Value>, bundle: &Path) {
    if let Some(Value::String(path)) = path {
        *path = bundle.join(&path).to_string_lossy().into_owned();
    }
}

fn push(config: &mut Value, section: &str, list: &str, item: Value) -> anyhow::Result<()> {
    ensure!(
        config[section].is_null() || config[section].is_object(),
        "its {section:?} is no object"
    );
    match &mut config[section][list] {
        Value::Array(items) => items.push(item),
        other => *other = json!([item]),
    }
    Ok(())
}

/// The hook. Each monitor holds a lock on the `copy` until it has written all that it has.
pub fn release(copy: &Path) -> anyhow::Result<()> {
    let folder = match File::open(copy) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        folder => folder?,
    };
    let start = Instant::now();
    while folder.try_lock().is_err() && start.elapsed() < LONGEST_WAIT {
        thread::sleep(Duration::from_millis(1));
    }
    remove(copy);
    Ok(())
}

/// The hook and a monitor may both try, and another container may share the id.
pub fn remove(copy: &Path) {
    let _ = fs::remove_file(copy.join(CONFIG));
    copy.ancestors()
        .take(2)
        .for_each(|folder| _ = fs::remove_dir(folder));
}
