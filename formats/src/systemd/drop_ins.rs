//! Which files make up a unit, as systemd looks for them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::Inputs;
use crate::files::directory_of;

/// Each manager's directories, from the root and in order of precedence.
const SEARCH_PATHS: [&[&str]; 2] = [
    &[
        "etc/systemd/system.control",
        "run/systemd/system.control",
        "run/systemd/transient",
        "run/systemd/generator.early",
        "etc/systemd/system",
        "etc/systemd/system.attached",
        "run/systemd/system",
        "run/systemd/system.attached",
        "run/systemd/generator",
        "usr/local/lib/systemd/system",
        "lib/systemd/system",
        "usr/lib/systemd/system",
        "run/systemd/generator.late",
    ],
    &[
        "etc/xdg/systemd/user",
        "etc/systemd/user",
        "run/systemd/user",
        "usr/local/share/systemd/user",
        "usr/share/systemd/user",
        "usr/local/lib/systemd/user",
        "usr/lib/systemd/user",
    ],
];

/// The types of unit that run programs, each with the section for its settings.
pub(super) const TYPES: [(&str, &str); 4] = [
    ("service", "Service"),
    ("socket", "Socket"),
    ("mount", "Mount"),
    ("swap", "Swap"),
];

/// `PREFIX.TYPE`, the template `PREFIX@.TYPE`, or `PREFIX@INSTANCE.TYPE`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct UnitName<'a> {
    prefix: &'a str,
    instance: Option<&'a str>,
    unit_type: &'static str,
    pub section: &'static str,
}

impl<'a> UnitName<'a> {
    pub fn of(path: &'a Path) -> Option<Self> {
        let (stem, end) = path.file_name()?.to_str()?.rsplit_once('.')?;
        let &(unit_type, section) = TYPES.iter().find(|(known, _)| *known == end)?;
        let (prefix, instance) = stem.split_once('@').unzip();
        Some(Self {
            prefix: prefix.unwrap_or(stem),
            instance,
            unit_type,
            section,
        })
    }

    fn file_name(self) -> String {
        match self.instance {
            Some(instance) => format!("{}@{instance}.{}", self.prefix, self.unit_type),
            None => format!("{}.{}", self.prefix, self.unit_type),
        }
    }

    fn template(self) -> Option<Self> {
        self.instance.filter(|instance| !instance.is_empty())?;
        let instance = Some("");
        Some(Self { instance, ..self })
    }

    /// `a-b-` for `a-b-c`, and `a-` for that.
    fn shortened(self) -> Option<Self> {
        let inner = self.prefix.strip_suffix('-').unwrap_or(self.prefix);
        let dash = inner.rfind('-').filter(|&dash| dash > 0)?;
        Some(Self {
            prefix: &inner[..=dash],
            instance: self.instance.filter(|instance| !instance.is_empty()),
            ..self
        })
    }

    /// Adds the names whose drop-ins apply to this unit, in order of precedence.
    fn add_with_wider(self, names: &mut Vec<Self>) {
        if !names.contains(&self) {
            names.push(self);
            for wider in [self.template(), self.shortened()].into_iter().flatten() {
                wider.add_with_wider(names);
            }
        }
    }
}

/// The unit's file, which for an instance may be its template's, and then its drop-ins.
pub(super) fn files(inputs: &Inputs, path: &Path, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let Some(name) = UnitName::of(path) else {
        return with_drop_ins(inputs, path.to_owned(), [path.with_added_extension("d")]);
    };
    let template = name.template().filter(|_| !inputs.files.is_file(path));
    let template = template.map(|template| path.with_file_name(template.file_name()));
    let unit = template.filter(|template| inputs.files.is_file(template));
    let unit = unit.unwrap_or(path.to_owned());
    let target = inputs.files.resolve(&unit);
    if name.instance == Some("") {
        notes.push("an instance may have more drop-ins; import it as NAME@INSTANCE".into());
    }

    let places = places(inputs, &unit, &target, notes);
    let mut entries = Vec::new();
    for place in &places {
        entries.extend(inputs.list(place)?);
    }
    let in_force = entries
        .iter()
        .find(|entry| UnitName::of(entry) == Some(name));
    if let Some(other) = in_force.filter(|entry| inputs.files.resolve(entry) != target) {
        notes.push(format!("systemd loads {other:?} in place of this file"));
    }

    let links = entries
        .iter()
        .filter(|entry| inputs.files.resolve(entry) == target);
    // The unit's own name is that of the file behind the links.
    let own = UnitName::of(&target).and_then(|own| as_alias(own, name));
    let aliases = links.filter_map(|link| as_alias(UnitName::of(link)?, name));
    let mut directories = Vec::new();
    for name in own.into_iter().chain([name]).chain(aliases) {
        let mut names = Vec::new();
        name.add_with_wider(&mut names);
        for place in &places {
            directories.extend(names.iter().map(|name| place.join(name.file_name() + ".d")));
        }
    }
    let of_type = |place: &PathBuf| place.join(format!("{}.d", name.unit_type));
    directories.extend(places.iter().map(of_type));
    with_drop_ins(inputs, unit, directories)
}

/// The name that `link` gives to `unit`, unless it is another instance of the same template.
fn as_alias<'a>(link: UnitName<'a>, unit: UnitName<'a>) -> Option<UnitName<'a>> {
    let is_template = link.instance == Some("") && unit.instance.is_some();
    let instance = unit.instance;
    (link.unit_type == unit.unit_type && (is_template || link.instance == instance))
        .then_some(UnitName { instance, ..link })
}

/// The directories to search: all of systemd's if the unit is in one, under whatever root.
fn places(inputs: &Inputs, unit: &Path, target: &Path, notes: &mut Vec<String>) -> Vec<PathBuf> {
    let beside = inputs.files.resolve(directory_of(unit));
    let found = [&beside, directory_of(target)].map(search_path);
    let mut places = found.into_iter().flatten().next().unwrap_or_default();
    if places.is_empty() || places[0].ends_with("user") {
        notes.push(
            "systemd may find drop-ins in other directories; the output of `systemctl cat` has \
             them all, and can be imported"
                .into(),
        );
    }
    if !places.contains(&beside) {
        places.insert(0, directory_of(unit).to_owned());
    }
    places
}

fn search_path(directory: &Path) -> Option<Vec<PathBuf>> {
    SEARCH_PATHS.into_iter().find_map(|known| {
        let ends = known.iter().filter(|end| directory.ends_with(end));
        let depth = ends.map(|end| end.split('/').count()).max()?;
        let root = directory.ancestors().nth(depth)?;
        Some(known.iter().map(|end| root.join(end)).collect())
    })
}

/// Drop-ins apply in order of name, and of those with one name only the first does.
fn with_drop_ins(
    inputs: &Inputs,
    unit: PathBuf,
    directories: impl IntoIterator<Item = PathBuf>,
) -> Result<Vec<PathBuf>> {
    let mut by_name = BTreeMap::new();
    for directory in directories {
        for file in inputs.list(&directory)? {
            let name = file.file_name().unwrap_or_default().as_encoded_bytes();
            if name.ends_with(b".conf") && !name.starts_with(b".") {
                by_name.entry(name.to_owned()).or_insert(file);
            }
        }
    }
    // A link to /dev/null has masked the others of its name by now.
    let drop_ins = by_name.into_values();
    let drop_ins = drop_ins.filter(|file| inputs.files.is_file(file));
    Ok([unit].into_iter().chain(drop_ins).collect())
}
