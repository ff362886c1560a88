//! Whether a run gets the `landlock` layer, and its files and ports as the core reads them.

use std::collections::BTreeSet;
use std::ffi::CString;

use syscomb_config::landlock::{MAX_LAYERS, WITH_MOVES};
use syscomb_config::resources::Allowed;
use syscomb_policy::{Access, Policy, Resources, Target, beyond_landlock};

use crate::{ActiveLayers, Layers};

/// The ABI if the layer runs, or why the run must not start. `abi` is the kernel's, or why it has none.
pub(crate) fn choose(
    policy: &Policy,
    asked: Layers,
    layers: ActiveLayers,
    abi: Result<u32, String>,
    notices: &mut Vec<String>,
) -> Result<Option<u32>, String> {
    let compiled = policy.compile();
    let states = || {
        policy
            .reachable_from(0)
            .into_iter()
            .map(|id| &compiled.states[id])
    };
    let gaps = |abi| {
        let gaps = BTreeSet::from_iter(
            states().flat_map(|it| beyond_landlock(&it.reachable, &it.resources, abi)),
        );
        Some(Vec::from_iter(gaps).join(" and ")).filter(|words| !words.is_empty())
    };
    let later =
        || states().any(|it| it.reachable_resources != compiled.states[0].reachable_resources);
    let (chosen, gap) = match abi {
        Err(why) => (None, gaps(0).map(|what| (what, why))),
        Ok(_) if !layers.has_library() && later() => (
            abi.ok(),
            Some((
                "the files and ports of later states".into(),
                "only the library can narrow them".into(),
            )),
        ),
        Ok(abi) => (
            Some(abi),
            gaps(abi).map(|what| (what, format!("this kernel's Landlock has ABI {abi}"))),
        ),
    };
    if let Some((what, why)) = gap {
        if asked.landlock && !asked.is_auto {
            return Err(format!(
                "the landlock layer cannot limit {what}, as the policy asks: {why}"
            ));
        }
        match layers.arms_dispatch() {
            // That was the choice.
            true if !asked.landlock && !asked.seccomp && !asked.ebpf => {}
            true => notices.push(format!(
                "only the interposer limits {what}, and hijacked code can evade it: {why}"
            )),
            false => notices.push(format!("nothing limits {what}: {why}")),
        }
    }
    let depth = compiled.most_rulesets();
    if chosen.is_some() && layers.has_library() && depth > MAX_LAYERS {
        return Err(format!(
            "on some way through the policy, files or ports narrow {depth} times, and Landlock stacks {MAX_LAYERS} layers; \
             give some of those states the same lists"
        ));
    }
    if chosen.is_some_and(|abi| abi < WITH_MOVES) {
        notices.push(
            "this kernel's Landlock fails every rename from one folder to another, with EXDEV"
                .into(),
        );
    }
    Ok(chosen)
}

/// Every path of a policy's lists, and those that it takes to start a program.
pub struct Paths {
    pub all: Vec<CString>,
    for_exec: Vec<Vec<u8>>,
}

impl Paths {
    pub fn of(policy: &Policy, for_exec: Vec<Vec<u8>>) -> Paths {
        let lists = policy
            .states()
            .iter()
            .flat_map(|state| Access::OF_FILES.map(|it| state.resources.paths(it)));
        let mut all = BTreeSet::from_iter(lists.flatten().flatten());
        all.extend(for_exec.iter().map(Vec::as_slice));
        Paths {
            all: Vec::from_iter(all.into_iter().flat_map(CString::new)),
            for_exec,
        }
    }

    /// `executed` are the accesses that the paths for an exec get.
    pub fn allowed(&self, resources: &Resources, executed: &[Access]) -> Allowed {
        let place = |path| {
            self.all
                .binary_search_by_key(&path, |it| it.as_bytes())
                .ok()
        };
        let lists = Access::ALL.map(|access| {
            let mut paths = resources.paths(access)?;
            paths.extend(
                self.for_exec
                    .iter()
                    .map(Vec::as_slice)
                    .filter(|_| executed.contains(&access)),
            );
            let ports = resources
                .listed(access)?
                .iter()
                .filter_map(|target| match target {
                    Target::Port(port) => Some(u32::from(*port)),
                    _ => None,
                });
            Some(Vec::from_iter(
                paths
                    .into_iter()
                    .filter_map(place)
                    .map(|index| index as u32)
                    .chain(ports),
            ))
        });
        Allowed {
            lists,
            is_truncation_filtered: false,
        }
    }
}
