//! `syscomb check`

use std::path::Path;

use syscomb_policy::Policy;
use syscomb_session::SessionError;

use super::files;
use super::printing::refuse_printing_to;
use crate::console::{self, counted, printable};
use crate::failure::{FINDINGS, Failure, Status};
use crate::shipped::read_policy;

pub const EXAMPLES: &str = "\
Examples:
  syscomb check app.json
  syscomb check redis && syscomb run --policy redis -- redis-server";

pub fn check(file: &Path) -> Result<Status, Failure> {
    refuse_printing_to(&[("policy", file)])?;
    let (errors, warnings) = match read_policy(file) {
        Ok(policy) => examine(&policy, file),
        Err(SessionError::Invalid { cause, .. }) => (vec![cause.to_string()], Vec::new()),
        Err(unreadable) => return Err(unreadable.into()),
    };
    let mut lines = Vec::new();
    lines.extend(errors.iter().map(|error| format!("error: {error}")));
    lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.push(match (errors.len(), warnings.len()) {
        (0, 0) => "ok".to_owned(),
        (0, warnings) => format!("ok, with {}", counted(warnings, "warning")),
        (errors, _) => counted(errors, "error"),
    });
    let located = |line| printable(&format!("{}: {line}", file.display())) + "\n";
    console::print(lines.iter().map(located).collect::<String>())?;
    Ok(if errors.is_empty() { 0 } else { FINDINGS })
}

/// The errors and the warnings.
fn examine(policy: &Policy, file: &Path) -> (Vec<String>, Vec<String>) {
    let mut errors = files::point_errors(policy);
    let (changed, mut warnings) = files::changed_builds(policy);
    errors.extend(changed);
    warnings.extend(files::missing_paths(policy));
    warnings.extend(files::writers_of(policy, file));
    for finding in policy.findings() {
        let list = if finding.is_warning() {
            &mut warnings
        } else {
            &mut errors
        };
        list.push(finding.to_string());
    }
    (errors, warnings)
}
