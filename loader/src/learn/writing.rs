//! Putting what was learned in its file.

use std::path::Path;

use anyhow::Context;
use syscomb_policy::Policy;

use super::append;
use crate::output::Output;

/// What the file now holds, and what to say about it.
type Written = anyhow::Result<(Policy, Vec<String>)>;

pub fn replace_file(output: Output, path: &Path, learned: &Policy) -> Written {
    let copy = output.write_keeping(&learned.to_json());
    let copy = copy.with_context(|| cannot_write(path))?;
    let note = copy.map(|copy| format!("what {path:?} held before is kept in {copy:?}"));
    Ok((learned.clone(), Vec::from_iter(note)))
}

/// Reads the file again, as an editor or another run may have changed it meanwhile.
pub fn add_to_file(
    output: Output,
    path: &Path,
    earlier: Option<&Policy>,
    learned: &Policy,
    sees_files: bool,
) -> Written {
    let add = || {
        let (policy, notes) = match append::read_earlier(path)?.as_ref().or(earlier) {
            Some(current) => append::merge(current, learned, sees_files)?,
            None => (learned.clone(), Vec::new()),
        };
        Ok((policy.to_json(), (policy, notes)))
    };
    output.modify(add).with_context(|| cannot_write(path))?
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write the policy to {path:?}")
}
