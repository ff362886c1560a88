//! A policy as a SeccompProfile resource.

use anyhow::{Result, ensure};
use serde::Serialize;
use syscomb_policy::Policy;

use super::export::profile;
use super::profile::{Profile, Target};
use crate::{Converted, Export, limits};

pub(super) const KIND: &str = "SeccompProfile";
const API_VERSION: &str = "security-profiles-operator.x-k8s.io/v1";
/// Of a DNS label, which is a valid name in every version of the operator.
const LONGEST_NAME: usize = 63;

/// The nearest thing to `text` that Kubernetes takes as a name.
pub fn resource_name(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let words = lower.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    name.truncate(LONGEST_NAME);
    match name.trim_end_matches('-') {
        "" => "syscomb".into(),
        name => name.into(),
    }
}

pub fn export_resource(policy: &Policy, options: Export, name: &str) -> Result<Converted<String>> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Resource<'a> {
        api_version: &'a str,
        kind: &'a str,
        metadata: Metadata<'a>,
        spec: Profile,
    }

    #[derive(Serialize)]
    struct Metadata<'a> {
        name: serde_saphyr::DoubleQuoted<&'a str>,
    }

    ensure!(
        name.len() <= limits::NAME_BYTES && name.split('.').all(is_label),
        "{name:?} is not a Kubernetes name; {:?} would be one",
        resource_name(name)
    );
    let Converted { result, notes } = profile(policy, options, Target::Kubernetes)?;
    let result = serde_saphyr::to_string(&Resource {
        api_version: API_VERSION,
        kind: KIND,
        metadata: Metadata {
            name: serde_saphyr::DoubleQuoted(name),
        },
        spec: result,
    })?;
    Ok(Converted { result, notes })
}

fn is_label(label: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    !label.is_empty() && label.trim_matches('-') == label && label.bytes().all(is_allowed)
}
