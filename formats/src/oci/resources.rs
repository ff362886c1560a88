//! SeccompProfile resources: choosing one, and finding its bases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::Options;
use super::documents::{Parser, typed};
use super::kubernetes::KIND;
use super::profile::{Profile, Target};
use crate::files::directory_of;
use crate::{Inputs, limits};

/// The operator's own limit.
const MOST_BASES: usize = 14;

/// The SeccompProfiles of the files that have been read.
pub(super) struct Resources<'a, 'b> {
    inputs: &'a mut Inputs<'b>,
    parser: Parser,
    main: &'a Path,
    by_file: BTreeMap<PathBuf, Vec<Value>>,
    /// For each name, the files beside the main one that have it.
    neighbours: Option<BTreeMap<String, Vec<PathBuf>>>,
}

impl<'a, 'b> Resources<'a, 'b> {
    pub fn new(
        inputs: &'a mut Inputs<'b>,
        parser: Parser,
        main: &'a Path,
        documents: Vec<Value>,
    ) -> Result<Self> {
        Ok(Self {
            inputs,
            parser,
            main,
            by_file: BTreeMap::from([(main.to_owned(), resources(documents)?)]),
            neighbours: None,
        })
    }

    /// The chosen profile and then its bases, each with the prefix of its rules' places.
    pub fn profiles(
        mut self,
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(String, Profile)>> {
        let held = &self.by_file[self.main];
        let chosen = choose(held, options.profile.as_deref(), notes)?;
        let mut chain = vec![profile(chosen, notes)?];
        while let Some(base) = chain.last_mut().and_then(|(_, last)| take_base(last)) {
            ensure!(
                chain.len() <= MOST_BASES,
                "baseProfileName {base:?}: the base profiles form a cycle, or are more than the \
                 limit of {MOST_BASES}"
            );
            let found = self.find_base(&base, options.base.as_deref());
            let (file, found) = found.with_context(|| format!("baseProfileName {base:?}"))?;
            notes.push(format!(
                "added the rules of the base profile {:?} from {file:?}",
                name_of(found)
            ));
            chain.push(profile(found, notes)?);
        }
        Ok(chain)
    }

    /// Looks in `--base`, in the file itself, and then in its neighbours.
    fn find_base(&mut self, name: &str, given: Option<&Path>) -> Result<(PathBuf, &Value)> {
        let has_it = |held: &[Value]| held.iter().any(|each| name_of(each) == name);
        let mut files = Vec::new();
        if let Some(file) = given {
            let held = self.load(file);
            let held = held.with_context(|| format!("--base {file:?}"))?;
            if has_it(held) {
                files.push(file.to_owned());
            } else if name.starts_with("oci://") && !held.is_empty() {
                // A reference to a registry is not the name inside the artifact.
                return Ok((file.to_owned(), &self.by_file[file][0]));
            }
        }
        if files.is_empty() && has_it(&self.by_file[self.main]) {
            files.push(self.main.to_owned());
        }
        if files.is_empty() {
            files = self.neighbours_with(name)?;
        }
        for file in &files {
            self.load(file)?;
        }

        let mut found = files.iter().flat_map(|file| {
            let named = self.by_file[file].iter();
            let named = named.filter(|each| name_of(each) == name);
            named.map(move |resource| (file, resource))
        });
        let (file, resource) = found
            .next()
            .context("no such profile is in this file or beside it; name its file with --base")?;
        if let Some((other, _)) = found.find(|(_, other)| other["spec"] != resource["spec"]) {
            bail!("those in {file:?} and {other:?} differ; choose one with --base");
        }
        Ok((file.clone(), resource))
    }

    fn load(&mut self, file: &Path) -> Result<&[Value]> {
        if !self.by_file.contains_key(file) {
            let documents = self.parser.documents(&self.inputs.read(file)?)?;
            self.by_file.insert(file.to_owned(), resources(documents)?);
        }
        Ok(&self.by_file[file])
    }

    fn neighbours_with(&mut self, name: &str) -> Result<Vec<PathBuf>> {
        if self.neighbours.is_none() {
            let index = self.index_neighbours();
            self.neighbours = Some(index.context("cannot search beside the file; use --base")?);
        }
        let files = self.neighbours.as_ref().and_then(|index| index.get(name));
        Ok(files.cloned().unwrap_or_default())
    }

    fn index_neighbours(&self) -> Result<BTreeMap<String, Vec<PathBuf>>> {
        // A file that is only searched is no input: it may be the last import's output.
        let mut searched = Inputs::new(self.inputs.files);
        let mut index = BTreeMap::<_, Vec<_>>::new();
        for file in searched.list(directory_of(self.main))? {
            let end = file.extension().unwrap_or_default();
            if !(end == "yaml" || end == "yml" || end == "json") || !searched.files.is_file(&file) {
                continue;
            }
            let text = searched.read(&file);
            searched.check_limits()?;
            let Some(text) = text.ok().filter(|text| text.contains(KIND)) else {
                continue;
            };
            let held = Parser::default().documents(&text).and_then(resources);
            for resource in held.unwrap_or_default() {
                let files = index.entry(name_of(&resource).to_owned()).or_default();
                if files.last() != Some(&file) {
                    files.push(file.clone());
                }
            }
        }
        Ok(index)
    }
}

fn profile(resource: &Value, notes: &mut Vec<String>) -> Result<(String, Profile)> {
    let name = name_of(resource);
    ensure!(
        name.len() <= limits::NAME_BYTES,
        "a profile's name is longer than the limit of {} bytes",
        limits::NAME_BYTES
    );
    let prefix = format!("{name:?}, ");
    let mut profile: Profile = typed(&resource["spec"]).context(format!("{prefix}spec"))?;
    notes.extend(profile.restrict_to(Target::Kubernetes));
    Ok((prefix, profile))
}

fn take_base(profile: &mut Profile) -> Option<String> {
    profile.base_profile_name.take_if(|name| !name.is_empty())
}

/// The SeccompProfiles among `documents`, and in the lists that `kubectl get` prints.
fn resources(documents: Vec<Value>) -> Result<Vec<Value>> {
    let items = documents.into_iter().flat_map(|mut document| {
        match document.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            _ => vec![document],
        }
    });
    let (profiles, others): (Vec<_>, Vec<_>) = items.partition(|item| item["kind"] == KIND);
    // Skipping it would pass for choosing the next profile, which may be wider.
    let is_profile = |item: &&Value| item["spec"].get("defaultAction").is_some();
    if let Some(stray) = others.iter().find(is_profile) {
        bail!(
            "{:?} has the kind {}, not \"{KIND}\"",
            name_of(stray),
            stray["kind"]
        );
    }
    Ok(profiles)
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
        let mut named = held.iter().filter(|resource| name_of(resource) == wanted);
        let found = named.next();
        let found = found
            .with_context(|| format!("no profile is named {wanted:?}; there are {names:?}"))?;
        ensure!(
            named.all(|other| other["spec"] == found["spec"]),
            "the profiles named {wanted:?} differ; give a file with one of them"
        );
        return Ok(found);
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
