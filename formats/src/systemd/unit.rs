//! The syntax of unit files.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::drop_ins::{self, TYPES, UnitName};
use super::keys;
use crate::files::extend_line;
use crate::{Inputs, Unknown, limits};

/// systemd's, which lacks the form feed.
const WHITESPACE: [char; 2] = [' ', '\t'];

pub(super) struct Setting<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

type Apply<'a> = &'a mut dyn FnMut(&Setting) -> Result<()>;

/// Applies the settings of the unit and then of its drop-ins, and returns the notes.
pub(super) fn read(
    inputs: &mut Inputs,
    path: &Path,
    unknown: Unknown,
    apply: Apply,
) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    let files = drop_ins::files(inputs, path, &mut notes)?;
    let mut reader = Reader {
        apply,
        unknown,
        own_section: UnitName::of(path).map(|name| name.section),
        section: None,
        is_listing: false,
        unknown_keys: BTreeSet::new(),
        notes,
    };
    reader.read(&inputs.read(&files[0])?, "")?;
    for drop_in in &files[1..] {
        reader.read(&inputs.read(drop_in)?, &format!("{drop_in:?}, "))?;
        reader
            .notes
            .push(format!("also read the drop-in {drop_in:?}"));
    }
    Ok(reader.notes)
}

struct Reader<'a> {
    apply: Apply<'a>,
    unknown: Unknown,
    /// The one that this type of unit takes its settings from.
    own_section: Option<&'static str>,
    section: Option<String>,
    /// Whether the text is from `systemctl cat`.
    is_listing: bool,
    unknown_keys: BTreeSet<String>,
    notes: Vec<String>,
}

impl Reader<'_> {
    fn read(&mut self, text: &str, file: &str) -> Result<()> {
        (self.section, self.is_listing) = (None, false);
        let (mut whole, mut start) = (String::new(), None);
        let mut follows_blank = true;
        // The added line ends one that is still open.
        for (number, line) in (1..).zip(text.split(['\n', '\0']).chain([""])) {
            if let Some(path) = line.strip_prefix("# /").filter(|_| follows_blank) {
                self.heading(path.as_ref(), number)?;
            }
            follows_blank = line.is_empty();
            if line.trim_start_matches(WHITESPACE).starts_with(['#', ';']) {
                continue;
            }
            let first = *start.get_or_insert(number);
            extend_line(&mut whole, line, first)?;
            let backslashes = line.len() - line.trim_end_matches('\\').len();
            if backslashes % 2 == 1 {
                whole.pop();
                whole.push(' ');
                continue;
            }
            self.line(whole.trim_matches(WHITESPACE), &|| {
                format!("{file}line {first}")
            })?;
            whole.clear();
            start = None;
        }
        Ok(())
    }

    /// `systemctl cat` names each file in a comment, and no section reaches into the next file.
    fn heading(&mut self, path: &Path, number: usize) -> Result<()> {
        match UnitName::of(path) {
            Some(name) if number == 1 && self.own_section.is_none() => {
                (self.own_section, self.is_listing) = (Some(name.section), true);
            }
            Some(_) if self.is_listing => bail!("line {number}: a second unit begins here"),
            None if self.is_listing && is_drop_in(path) => self.section = None,
            _ => {}
        }
        Ok(())
    }

    fn line(&mut self, line: &str, place: &dyn Fn() -> String) -> Result<()> {
        if let Some(header) = line.strip_prefix('[') {
            let section = header.strip_suffix(']');
            let section = section.with_context(|| format!("{}: \"]\" is missing", place()))?;
            let mut known = TYPES.into_iter().map(|(_, known)| known);
            self.own_section = self.own_section.or(known.find(|known| *known == section));
            self.section = Some(section.to_owned());
            return Ok(());
        }
        let is_extension = |name: &str| name.starts_with("X-");
        if line.is_empty()
            || is_extension(line)
            || self.section.as_deref().is_some_and(is_extension)
        {
            return Ok(());
        }
        let (key, value) = line.split_once('=').with_context(|| {
            format!(
                "{}: neither a [Section] nor Key=value; is a \"\\\" missing before it?",
                place()
            )
        })?;
        let [key, value] = [key, value].map(|text| text.trim_matches(WHITESPACE));
        let applied = self.setting(&Setting { key, value }, place);
        applied.with_context(|| format!("{} ({key}=)", place()))
    }

    fn setting(&mut self, setting: &Setting, place: &dyn Fn() -> String) -> Result<()> {
        let key = setting.key;
        let counts = self.section.is_some() && self.section.as_deref() == self.own_section;
        if keys::is_known(key) {
            ensure!(
                counts || !keys::SECCOMP.contains(&key),
                "systemd ignores this outside a [{}] section",
                self.own_section.unwrap_or("Service")
            );
            return if counts {
                (self.apply)(setting)
            } else {
                Ok(())
            };
        }
        if self.unknown_keys.contains(key) {
            return Ok(());
        }
        limits::check_unknown_key(key, self.unknown_keys.len())?;
        self.unknown_keys.insert(key.to_owned());
        match keys::nearest_seccomp(key) {
            Some(meant) if self.unknown == Unknown::Fail => bail!(
                "systemd ignores the key \"{}\"; did you mean \"{meant}\"? (--skip-unknown leaves \
                 such lines out)",
                key.escape_default()
            ),
            None if !counts => {}
            _ => self.notes.push(format!(
                "{}: left out the key \"{}\", which systemd 256 does not know",
                place(),
                key.escape_default()
            )),
        }
        Ok(())
    }
}

fn is_drop_in(path: &Path) -> bool {
    let ends_in = |path: &Path, end| path.extension().is_some_and(|found| found == end);
    ends_in(path, "conf") && path.parent().is_some_and(|parent| ends_in(parent, "d"))
}

impl Setting<'_> {
    /// Whether the list begins with `~`, and its words.
    pub fn list(&self) -> (bool, impl Iterator<Item = &str>) {
        let rest = self.value.strip_prefix('~');
        let words = rest.unwrap_or(self.value).split(WHITESPACE);
        (rest.is_some(), words.filter(|word| !word.is_empty()))
    }
}

pub(super) fn boolean(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "1" | "y" | "yes" | "t" | "true" | "on" => Some(true),
        "0" | "n" | "no" | "f" | "false" | "off" => Some(false),
        _ => None,
    }
}
