//! Where each transition point resolved and fired.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use syscomb_policy::{Point, Policy};

use crate::diagnostics::Diagnostics;

const MAX_OBJECTS: usize = 64;

/// For each state, a set of objects.
pub(crate) struct PointObjects(pub(crate) Vec<BTreeSet<PathBuf>>);

impl PointObjects {
    pub(crate) fn new(policy: Option<&Policy>) -> PointObjects {
        PointObjects(vec![
            BTreeSet::new();
            policy.map_or(0, |policy| policy.states().len())
        ])
    }

    pub(crate) fn record(&mut self, state: u32, object: &[u8]) {
        if let Some(objects) = self.0.get_mut(state as usize)
            && objects.len() < MAX_OBJECTS
        {
            objects.insert(OsStr::from_bytes(object).into());
        }
    }
}

pub(crate) fn report_unresolved(
    policy: &Policy,
    resolved: &PointObjects,
    ended: bool,
    diagnostics: &mut Diagnostics,
) {
    for (id, (state, objects)) in policy.states().iter().zip(&resolved.0).enumerate() {
        if let Some(point @ (Point::Symbol { .. } | Point::Address { .. })) = &state.probe
            && objects.is_empty()
        {
            let label = policy.label(id);
            let verdict = if ended {
                "never resolved"
            } else {
                "has not resolved yet"
            };
            let advice = match point.path() {
                Some(_) => "no process has loaded that file",
                None => "check its spelling, and that the program has a symbol of that name",
            };
            diagnostics.say(format!(
                "the point {point} of state \"{label}\" {verdict}, so no thread could enter that \
                 state; {advice}"
            ));
        }
    }
}
