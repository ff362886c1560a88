//! A policy, held against the programs and libraries on this machine.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use syscomb_guard::split_instruction;
use syscomb_policy::folders::on_disk;
use syscomb_policy::{Access, Point, Policy, State, Target, list_targets};
use syscomb_session::resolve_points;
use syscomb_symbols::{HostFiles, build_id, function_at};

/// The points with which a program would not start.
pub fn point_errors(policy: &Policy) -> Vec<String> {
    let point_of = |state: usize| policy.states()[state].probe.as_ref();
    let points = match resolve_points(policy) {
        Ok(points) => points,
        Err(errors) => {
            let explain = |error: &syscomb_session::ResolveError| match point_of(error.state)
                .and_then(Point::path)
                .and_then(successor)
            {
                Some(other) => format!("{error}; {other:?} may be another version of it"),
                None => error.to_string(),
            };
            return errors.iter().map(explain).collect();
        }
    };
    let misplaced = points.iter().enumerate().filter_map(|(state, resolved)| {
        let point = point_of(state).filter(|point| point.is_positional())?;
        let mut addresses = resolved.as_ref()?.addresses.iter();
        let start = addresses.find_map(|&address| instruction_around(point.path()?, address))?;
        Some(format!(
            "state {:?}, point {point}: it is in the middle of the instruction at {start}",
            policy.label(state)
        ))
    });
    misplaced.collect()
}

/// Where the instruction begins that `address` lies inside of, in words.
fn instruction_around(path: &Path, address: u64) -> Option<String> {
    let path = fs::canonicalize(path).ok()?;
    let (elf, _) = HostFiles::open(&path).ok()?;
    let start = split_instruction(&path, &elf, address)?;
    let function = function_at(&HostFiles, path.as_os_str().as_bytes(), &elf, start);
    Some(match function {
        Some((function, offset)) => format!("{function}+{offset:#x}"),
        None => format!("{start:#x}"),
    })
}

/// For a file that is gone, a neighbour whose name differs only from its version number on, as
/// `libisc-9.18.28.so` does from `libisc-9.18.19.so`.
fn successor(path: &Path) -> Option<PathBuf> {
    fn before_version(path: &Path) -> Option<&[u8]> {
        let name = path.file_name()?.as_bytes();
        let starts_version = |pair: &[u8]| b"-.".contains(&pair[0]) && pair[1].is_ascii_digit();
        Some(&name[..name.windows(2).position(starts_version)?])
    }
    let stem = before_version(path).filter(|_| !path.exists())?;
    let neighbours = fs::read_dir(path.parent()?).ok()?.flatten();
    let paths = neighbours.map(|entry| entry.path());
    paths
        .filter(|other| before_version(other) == Some(stem))
        .max()
}

/// The files that are now another build, and those that cannot be read to tell.
pub fn changed_builds(policy: &Policy) -> (Vec<String>, Vec<String>) {
    let (mut changed, mut unreadable) = (Vec::new(), Vec::new());
    for (path, recorded) in policy.builds() {
        match HostFiles::open(path).map(|(elf, _)| build_id(&elf)) {
            Ok(found) if found.as_ref() == Some(recorded) => {}
            Ok(found) => changed.push(format!(
                "the build-id of {path:?} changed from {recorded} to {}, and the new build may \
                 make other calls; learn again",
                found.as_deref().unwrap_or("none")
            )),
            Err(cause) => {
                unreadable.push(format!("cannot compare the build-id of {path:?}: {cause}"))
            }
        }
    }
    (changed, unreadable)
}

/// `policy`, with its points spelt as in `model` wherever the two resolve to the same code: an
/// address for a symbol, say, or a mangled name for a demangled one.
pub fn respelt(policy: Policy, model: &Policy) -> Policy {
    let (Ok(points), Ok(model_points)) = (resolve_points(&policy), resolve_points(model)) else {
        return policy;
    };
    let place = |point: &Option<syscomb_session::Resolved>| {
        point.clone().map(|point| (point.version, point.addresses))
    };
    let model_places: Vec<_> = model_points.iter().map(place).collect();
    let mut states = policy.states().to_vec();
    for (state, own) in states.iter_mut().zip(points.iter().map(place)) {
        if let Some(id) = model_places
            .iter()
            .position(|other| own.is_some() && *other == own)
        {
            state.probe.clone_from(&model.states()[id].probe);
        }
    }
    policy.with_states(states).unwrap_or(policy)
}

/// A warning for each state that lists paths which are not on this machine.
pub fn missing_paths(policy: &Policy) -> Vec<String> {
    let is_missing = |target: &&Target| {
        target
            .as_path()
            .is_some_and(|path| matches!(on_disk(path).try_exists(), Ok(false)))
    };
    let warning = |(id, state): (usize, &State)| {
        let missing = BTreeSet::from_iter(
            state
                .resources
                .all()
                .map(|(_, target)| target)
                .filter(is_missing),
        );
        (!missing.is_empty()).then(|| format!(
"state {:?}: missing here, and so without a rule unless it is there by the time the state is entered: {}",
policy.label(id),
list_targets(missing, 64)
))
    };
    Vec::from_iter(policy.states().iter().enumerate().filter_map(warning))
}

/// A warning for each state that lists a writable place which holds the policy's `file`.
pub fn writers_of(policy: &Policy, file: &Path) -> Vec<String> {
    let file = fs::canonicalize(file)
        .ok()
        .map(|file| Target::path(file.as_os_str().as_bytes()));
    let may_write = |&id: &usize| {
        let resources = &policy.states()[id].resources;
        resources.limits(&[Access::Write])
            && file
                .as_ref()
                .is_some_and(|file| resources.allows(Access::Write, file))
    };
    let warning = |id| {
        format!(
            "state {:?} may write where this policy is, and so loosen its own next start; keep the policy elsewhere",
            policy.label(id)
        )
    };
    Vec::from_iter((0..policy.states().len()).filter(may_write).map(warning))
}
