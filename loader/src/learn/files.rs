//! Tying a policy's points to the files of this machine.

use std::path::Path;

use syscomb_policy::{Point, Policy};
use syscomb_session::resolve_points;
use syscomb_symbols::{HostFiles, build_id};

/// Records the build of each file that a point names, as it is now.
pub fn with_builds(policy: Policy) -> Policy {
    let points = policy.states().iter().flat_map(|state| &state.probe);
    let build = |path: &Path| Some((path.to_owned(), build_id(&HostFiles::open(path).ok()?.0)?));
    let builds: Vec<_> = points.filter_map(Point::path).filter_map(build).collect();
    policy.with_builds(builds)
}

/// Whether `path` will lead to the same file in another run.
fn is_lasting(path: &Path) -> bool {
    path.is_absolute() && !path.starts_with("/proc") && path.to_str().is_some()
}

/// Ties a state's point to `object`, unless that would no longer resolve, as for
/// a library that was unpacked to a temporary file.
pub fn with_path(policy: &Policy, id: usize, object: &Path) -> Option<Policy> {
    let mut states = policy.states().to_vec();
    let Some(Point::Symbol {
        path: path @ None, ..
    }) = &mut states[id].probe
    else {
        return None;
    };
    *path = Some(object.to_owned()).filter(|object| is_lasting(object));
    let tied = Policy::new(policy.header(), states).ok()?;
    let errors = resolve_points(&tied).err().unwrap_or_default();
    errors.iter().all(|error| error.state != id).then_some(tied)
}
