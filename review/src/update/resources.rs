//! The files and ports to add for a log's violations, chosen as `learn` would.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use syscomb_policy::folders::{Extent, Granting, looks_secret};
use syscomb_policy::paths::folder_of;
use syscomb_policy::{Access, Policy, Target, list_targets};

use super::outcome::{Addition, Evidence, Grant, Reason, Withheld, WithheldReason};

/// Returns what to say about the choice of folders.
pub(super) fn add(
    policy: &Policy,
    uses: BTreeMap<(usize, Reverse<Access>, Target, bool), Evidence>,
    is_container: bool,
    additions: &mut Vec<Addition>,
    withheld: &mut Vec<Withheld>,
) -> Vec<String> {
    let (uses, mut remarks) = (Vec::from_iter(uses), BTreeSet::new());
    for of_state in uses.chunk_by(|one, next| one.0.0 == next.0.0) {
        let state = of_state[0].0.0;
        let mut draft = policy.states()[state].clone();
        let mut granting = Granting::new(&mut draft);
        granting.sees_disk = !is_container;
        for &((_, Reverse(access), ref target, changes_folder), ref evidence) in of_state {
            let extent = if changes_folder {
                Extent::Folder
            } else {
                Extent::Usual
            };
            let granted = target
                .as_path()
                .map_or(Ok(Some((access, target.clone()))), |path| {
                    granting.grant(access, path, extent)
                });
            let is_secret = |path| {
                looks_secret(path)
                    || policy.states()[state]
                        .notes
                        .secrets_in
                        .contains(&Target::path(folder_of(path)))
            };
            if access == Access::Read
                && matches!(granted, Ok(Some(_)))
                && target.as_path().is_some_and(is_secret)
            {
                remarks.insert(format!(
                    "warning: {} may be a secret, and an attacker would have tried to read it",
                    list_targets([target], 1)
                ));
            }
            match granted {
                Ok(granted) => additions.extend(granted.map(|(access, target)| Addition {
                    state,
                    grant: Grant::Resource(access, target),
                    reason: Reason::Logged(evidence.clone()),
                })),
                Err(why) => withheld.push(Withheld {
                    state,
                    subject: format!("{access} {} ({why})", list_targets([target], 1)),
                    reason: WithheldReason::NoSafeRule,
                    evidence: evidence.clone(),
                }),
            }
        }
        remarks.append(&mut granting.remarks);
    }
    Vec::from_iter(remarks)
}
