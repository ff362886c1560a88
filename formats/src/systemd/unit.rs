//! The syntax of unit files.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::Files;
use crate::files::read_text;

/// The sections whose units run programs.
const SECTIONS: [&str; 4] = ["Service", "Socket", "Mount", "Swap"];

pub(super) struct Setting {
    pub key: String,
    pub value: String,
    pub origin: String,
}

/// The settings of the unit and then of its drop-ins, in order.
pub(super) fn settings(
    files: &dyn Files,
    path: &Path,
    notes: &mut Vec<String>,
) -> Result<Vec<Setting>> {
    let mut settings = parse(&read_text(files, path)?, "")?;
    let directory = path.with_added_extension("d");
    let drop_ins = files.list(&directory);
    for drop_in in drop_ins.with_context(|| format!("cannot list {directory:?}"))? {
        let name = drop_in.file_name().unwrap_or_default().as_encoded_bytes();
        // systemd skips hidden files, which is one way to switch a drop-in off.
        if name.ends_with(b".conf") && !name.starts_with(b".") {
            settings.extend(parse(
                &read_text(files, &drop_in)?,
                &format!("{drop_in:?}, "),
            )?);
            notes.push(format!("also read the drop-in {drop_in:?}"));
        }
    }
    Ok(settings)
}

fn parse(text: &str, file: &str) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    let mut counts = None;
    for (number, line) in joined_lines(text) {
        let line = line.trim_ascii();
        if let Some(header) = line.strip_prefix('[') {
            let section = header.strip_suffix(']');
            let section =
                section.with_context(|| format!("{file}line {number}: \"]\" is missing"))?;
            counts = Some(SECTIONS.contains(&section));
        } else if let Some((key, value)) = line.split_once('=') {
            let (key, value) = (key.trim_ascii(), value.trim_ascii());
            let origin = format!("{file}line {number} ({key}=)");
            if counts != Some(true) && key.starts_with("SystemCall") {
                bail!("{origin}: systemd ignores this outside a [Service] section");
            }
            if counts == Some(true) {
                let (key, value) = (key.to_owned(), value.to_owned());
                settings.push(Setting { key, value, origin });
            }
        } else if !line.is_empty() {
            bail!(
                "{file}line {number}: neither a [Section] nor Key=value; is a \"\\\" missing before it?"
            );
        }
    }
    Ok(settings)
}

/// Without comments, which may also stand inside a continued line. Each has its first number.
fn joined_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let mut continues = false;

    for (number, line) in (1..).zip(text.split(['\n', '\0'])) {
        if line.trim_ascii_start().starts_with(['#', ';']) {
            continue;
        }
        let backslashes = line.len() - line.trim_end_matches('\\').len();
        let is_open = backslashes % 2 == 1;
        let part = &line[..line.len() - usize::from(is_open)];
        match lines.last_mut().filter(|_| continues) {
            Some((_, whole)) => whole.extend([" ", part]),
            None => lines.push((number, part.to_owned())),
        }
        continues = is_open;
    }
    lines
}

impl Setting {
    /// Whether the list begins with `~`, and its words.
    pub fn list(&self) -> (bool, impl Iterator<Item = &str>) {
        let words = self.value.strip_prefix('~');
        (
            words.is_some(),
            words.unwrap_or(&self.value).split_ascii_whitespace(),
        )
    }

    pub fn boolean(&self) -> Option<bool> {
        match self.value.to_ascii_lowercase().as_str() {
            "1" | "y" | "yes" | "t" | "true" | "on" => Some(true),
            "0" | "n" | "no" | "f" | "false" | "off" => Some(false),
            _ => None,
        }
    }
}
