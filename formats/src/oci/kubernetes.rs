//! SeccompProfile resources: choosing one, finding its bases, and writing one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;
use syscomb_policy::Policy;

use super::Options;
use super::export::profile;
use super::profile::{Profile, Target, documents, typed};
use crate::files::{directory_of, read_text};
use crate::{Converted, Export, Files};

const KIND: &str = "SeccompProfile";
const API_VERSION: &str = "security-profiles-operator.x-k8s.io/v1";
const MOST_BASES: usize = 15;
/// Of a DNS label, which is a valid name in every version of the operator.
const LONGEST_NAME: usize = 63;

/// The chosen profile and then its bases, each with the prefix of its rules' places.
pub(super) fn profiles(
    files: &dyn Files,
    path: &Path,
    documents: &[Value],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<(String, Profile)>> {
    let held = resources(documents)?;
    let mut resource = choose(&held, options.profile.as_deref(), notes)?.clone();
    let mut chain = Vec::new();
    loop {
        let prefix = format!("{:?}, ", name_of(&resource));
        let mut profile: Profile = typed(&resource["spec"]).context(format!("{prefix}spec"))?;
        for rule in profile.syscalls.iter_mut().flatten() {
            // The operator cannot tell 0 from a missing key.
            rule.errno_ret.take_if(|errno| *errno == 0);
        }
        let base = profile.base_profile_name.take_if(|name| !name.is_empty());
        chain.push((prefix, profile));
        let Some(base) = base else {
            return Ok(chain);
        };
        ensure!(
            chain.len() <= MOST_BASES,
            "baseProfileName {base:?}: the base profiles form a cycle, or are more than {MOST_BASES}"
        );
        let (source, found) = find_base(files, path, &held, &base, options)?;
        notes.push(format!(
            "added the rules of the base profile {:?} from {source:?}",
            name_of(&found)
        ));
        resource = found;
    }
}

/// The SeccompProfiles among `documents`, and in the lists that `kubectl get` prints.
fn resources(documents: &[Value]) -> Result<Vec<Value>> {
    let items = documents.iter().flat_map(|document| {
        let listed = document["items"].as_array().into_iter().flatten();
        listed.chain([document])
    });
    let (profiles, others): (Vec<_>, Vec<_>) = items.partition(|item| item["kind"] == KIND);
    // Skipping it would pass for choosing the next profile, which may be wider.
    let is_profile = |item: &&Value| item["spec"].get("defaultAction").is_some();
    if let Some(stray) = others.into_iter().find(is_profile) {
        bail!(
            "{:?} has the kind {}, not \"{KIND}\"",
            name_of(stray),
            stray["kind"]
        );
    }
    Ok(profiles.into_iter().cloned().collect())
}

fn name_of(resource: &Value) -> &str {
    resource["metadata"]["name"].as_str().unwrap_or_default()
}

fn choose<'a>(
    held: &'a [Value],
    wanted: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<&'a Value> {
    let names: Vec<_> = held.iter().map(name_of).collect();
    let first = held.first();
    let first = first.context("the file holds neither a seccomp profile nor a SeccompProfile")?;
    if let Some(wanted) = wanted {
        let found = held.iter().find(|resource| name_of(resource) == wanted);
        return found
            .with_context(|| format!("no profile is named {wanted:?}; there are {names:?}"));
    }
    if let [taken, others @ ..] = &names[..]
        && !others.is_empty()
    {
        notes.push(format!(
            "took the first profile, {taken:?}; --profile chooses among the others: {others:?}"
        ));
    }
    Ok(first)
}

/// Looks in `--base`, in the file itself, and then in its neighbours.
fn find_base(
    files: &dyn Files,
    path: &Path,
    held: &[Value],
    name: &str,
    options: &Options,
) -> Result<(PathBuf, Value)> {
    let load = |path: &Path| resources(&documents(&read_text(files, path)?)?);
    let named = |all: &[Value]| all.iter().find(|each| name_of(each) == name).cloned();
    if let Some(file) = &options.base {
        let given = load(file).with_context(|| format!("--base {file:?}"))?;
        // A reference to a registry is not the name inside the artifact.
        let artifact = given.first().filter(|_| name.starts_with("oci://"));
        if let Some(found) = named(&given).or(artifact.cloned()) {
            return Ok((file.clone(), found));
        }
    }
    if let Some(found) = named(held) {
        return Ok((path.to_owned(), found));
    }
    let is_manifest = |file: &PathBuf| {
        file.extension()
            .is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
    };
    let neighbours = files.list(directory_of(path)).unwrap_or_default();
    let mut found = neighbours
        .into_iter()
        .filter(is_manifest)
        .filter_map(|file| {
            let resource = named(&load(&file).ok()?)?;
            Some((file, resource))
        });
    let Some((file, resource)) = found.next() else {
        bail!(
            "baseProfileName {name:?}: no such profile is in this file or beside it; name its \
             file with --base"
        );
    };
    if let Some((other, _)) = found.find(|(_, other)| other["spec"] != resource["spec"]) {
        bail!("baseProfileName {name:?}: {file:?} and {other:?} differ; choose one with --base");
    }
    Ok((file, resource))
}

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
        name.len() <= 253 && name.split('.').all(is_label),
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
