//! From a file to statements, and from a statement to its words and signs.

use anyhow::{Result, bail, ensure};

/// Longer ones first.
const SIGNS: [&str; 21] = [
    "||", "&&", "==", "!=", "<=", ">=", "<", ">", "&", "|", "~", "(", ")", "{", "}", "[", "]", ":",
    ";", ",", "=",
];

/// The lines without comments, with continued ones joined. Each has its first number.
pub(super) fn statements(text: &str) -> Result<Vec<(usize, String)>> {
    let mut statements = Vec::new();
    let mut open: Option<(usize, String)> = None;
    let mut comment_continues = false;
    for (number, line) in (1..).zip(text.lines()) {
        let code = line.split('#').next().unwrap_or_default().trim();
        ensure!(
            !comment_continues || code.is_empty(),
            "line {number}: the comment before it ends in \"\\\", so minijail0 skips this line \
             and the policy compiler does not"
        );
        comment_continues = line.contains('#') && line.ends_with('\\');
        let (_, whole) = open.get_or_insert((number, String::new()));
        match code.strip_suffix('\\') {
            Some(part) => whole.extend([part, " "]),
            None => {
                whole.push_str(code);
                statements.extend(open.take());
            }
        }
    }
    statements.extend(open);
    statements.retain(|(_, statement)| !statement.trim().is_empty());
    Ok(statements)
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
