//! Reading words and numbers that people typed, and quoting them back.

use syscomb_config::words::LONGEST_WORD;
pub(crate) use syscomb_config::words::{choose, shorten};

/// A decimal number, or a hexadecimal one after `0x`.
pub(crate) fn parse_number(text: &str) -> Option<u64> {
    match strip_hex_prefix(text) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

pub(crate) fn strip_hex_prefix(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

/// How many slips of the keyboard separate two words, whatever their letter case.
pub(crate) fn slips(typed: &str, meant: &str) -> usize {
    if typed.len() > LONGEST_WORD {
        return usize::MAX;
    }
    strsim::osa_distance(&typed.to_ascii_lowercase(), &meant.to_ascii_lowercase())
}

/// The end of a message that suggests the nearest of `known`. Empty if none is near.
pub(crate) fn did_you_mean<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Box<str> {
    let nearest = known
        .map(|name| (slips(word, name), name.len().abs_diff(word.len()), name))
        .min();
    match nearest {
        Some((slips, _, name)) if slips <= (word.len() / 2).max(1) => {
            format!("; did you mean \"{name}\"?").into()
        }
        _ => Box::default(),
    }
}

/// `text` with its control characters, line separators and reordering marks escaped, so that it
/// cannot steer a terminal or disguise what stands beside it.
pub fn printable(text: &str) -> String {
    let mut printable = String::new();
    for character in text.chars() {
        let is_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || is_layout {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}

/// Someone else's `text`, made printable and cut in the middle to at most `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    // However long the text is, only its ends are looked at.
    let head = text.char_indices().nth(limit + 1);
    let head = printable(&text[..head.map_or(text.len(), |(end, _)| end)]);
    if head.chars().count() <= limit {
        return head;
    }
    let kept = limit.saturating_sub(3) / 2;
    let tail = text.char_indices().nth_back(kept);
    let tail = printable(&text[tail.map_or(0, |(start, _)| start)..]);
    let tail = tail.chars().skip(tail.chars().count().saturating_sub(kept));
    (head.chars().take(kept).chain("...".chars()).chain(tail)).collect()
}
