//! From figures to the terminal, and to the page with its files.
#![forbid(unsafe_code)]

mod chart;
mod figures;
mod page;
mod tables;
mod targets;

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::results::Results;

pub fn figures_beside(page: &Path) -> PathBuf {
    page.with_file_name(page::DIRECTORY).join("results.json")
}

pub fn write(page: &Path, results: &Results) -> Result<()> {
    // First, so that a fault in the page loses no figure.
    replace(
        &figures_beside(page),
        &(serde_json::to_string_pretty(results)? + "\n"),
    )?;
    let rendered = fs::read_to_string(page)
        .map_err(Into::into)
        .and_then(|text| page::render(&text, results));
    let rendered = rendered.with_context(|| format!("cannot update {}", page.display()))?;
    for (name, chart) in &rendered.charts {
        replace(&page.with_file_name(name), chart)?;
    }
    replace(page, &rendered.text)
}

fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || -> Result<()> {
        let path = std::path::absolute(path)?;
        let directory = path.parent().context("it has no directory")?;
        fs::create_dir_all(directory)?;
        let mut file = NamedTempFile::new_in(directory)?;
        file.write_all(text.as_bytes())?;
        fs::set_permissions(&file, Permissions::from_mode(0o644))?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn print(results: &Results) {
    for (name, measurement) in &results.0 {
        println!("{name} ({} rounds)", measurement.rounds);
        for row in &measurement.rows {
            let value = figures::value(&row.value, measurement.unit);
            let ratio = row.ratio.as_ref().map(figures::ratio).unwrap_or_default();
            println!("  {:<22}{value:<30}{ratio}", row.contender);
        }
    }
}

pub fn print_targets(results: &Results) {
    for target in targets::check(results) {
        if let Some((figure, is_met)) = target.found {
            let word = if is_met { "met" } else { "MISSED" };
            println!(
                "{word:<8}{}: {figure}, against {}",
                target.subject, target.bound
            );
        }
    }
}
