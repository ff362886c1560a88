//! What several of these commands print, and where they may not.

use std::collections::HashSet;
use std::mem::discriminant;
use std::path::Path;

use syscomb_policy::{Entry, Finding, Policy};
use syscomb_review::{MAX_MENTION, excerpt, widens_sensitive};
use syscomb_session::{SessionError, refuse_overwrite};

/// As after a slip such as `>> POLICY`.
pub fn refuse_printing_to(inputs: &[(&str, &Path)]) -> Result<(), SessionError> {
    refuse_overwrite(&[("output", Path::new("/dev/stdout"))], inputs)
}

/// A state's label in quotes, for a terminal.
pub fn quoted(policy: &Policy, id: usize) -> String {
    format!("\"{}\"", excerpt(&policy.label(id), MAX_MENTION))
}

/// Entries that are being allowed, with the sensitive ones marked.
pub fn marked<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<String> {
    let mark = |entry| match widens_sensitive(entry) {
        true => format!("{entry} [sensitive]"),
        false => entry.to_string(),
    };
    entries.into_iter().map(mark).collect()
}

/// The findings of `check` that `after` has and none of `before` had.
pub fn new_findings(before: &[Policy], after: &Policy) -> Vec<String> {
    // The lists in a finding change with any addition, which does not make it news.
    let kind = |finding: &Finding| (finding.state.clone(), discriminant(&finding.concern));
    let known = before.iter().flat_map(Policy::findings);
    let known: HashSet<_> = known.map(|finding| kind(&finding)).collect();
    let mut findings = after.findings();
    findings.retain(|finding| !known.contains(&kind(finding)));
    findings.iter().map(ToString::to_string).collect()
}
