//! From a file to statements, and from a statement to its words and signs.

use anyhow::{Result, bail, ensure};

use crate::files::extend_line;

/// Longer ones first.
const SIGNS: [&str; 21] = [
    "||", "&&", "==", "!=", "<=", ">=", "<", ">", "&", "|", "~", "(", ")", "{", "}", "[", "]", ":",
    ";", ",", "=",
];

/// A line with those that continue it.
#[derive(Default)]
pub(super) struct Text {
    /// Of its first line.
    pub number: usize,
    /// Without comments.
    pub code: String,
    pub has_comment: bool,
}

pub(super) fn each_statement(text: &str, mut apply: impl FnMut(&Text) -> Result<()>) -> Result<()> {
    let mut open = None;
    let mut comment_continues = false;
    // The added line ends one that is still open.
    for (number, line) in (1..).zip(text.lines().chain([""])) {
        let code = line.split('#').next().unwrap_or_default().trim();
        ensure!(
            !comment_continues || code.is_empty(),
            "line {number}: the comment before it ends in \"\\\", so minijail0 skips this line \
             and the policy compiler does not"
        );
        comment_continues = line.contains('#') && line.ends_with('\\');
        let whole = open.get_or_insert(Text {
            number,
            ..Text::default()
        });
        whole.has_comment |= line.contains('#');
        let part = code.strip_suffix('\\');
        extend_line(&mut whole.code, part.unwrap_or(code), whole.number)?;
        if part.is_some() {
            whole.code.push(' ');
        } else if let Some(whole) = open.take().filter(|whole| !whole.code.trim().is_empty()) {
            apply(&whole)?;
        }
    }
    Ok(())
}

pub(super) fn tokens(statement: &str) -> Result<Vec<&str>> {
    let in_word = |letter: char| letter.is_ascii_alphanumeric() || "_-@".contains(letter);
    let mut tokens = Vec::new();
    let mut rest = statement.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = match SIGNS.iter().find(|sign| rest.starts_with(**sign)) {
            Some(sign) => sign.len(),
            None if in_word(first) => rest.len() - rest.trim_start_matches(in_word).len(),
            None => bail!("unexpected character {first:?}"),
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}
