//! JSON that is safe to show on a terminal, with strings that can hold any bytes.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

/// A string in which `\xNN` stands for a byte that is not UTF-8, and `\x5c` for a backslash that
/// would otherwise read as the start of one.
pub type Text<'a> = Cow<'a, str>;

pub fn text(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Text<'_> {
    let bytes = bytes.as_ref();
    if let Ok(plain) = str::from_utf8(bytes)
        && !bytes.contains(&b'\\')
    {
        return plain.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += &chunk.valid().replace("\\x", "\\x5cx");
        for byte in chunk.invalid() {
            let digits = [byte / 16, byte % 16].map(|digit| char::from_digit(digit.into(), 16));
            text += "\\x";
            text.extend(digits.into_iter().flatten());
        }
    }
    text.into()
}

/// A member that is left out unless it is true.
pub fn mark(value: bool) -> Option<bool> {
    value.then_some(true)
}

/// Control characters, line separators, and marks that reorder what follows.
pub fn is_terminal_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Appends a line that has no time, without its newline.
pub fn write(line: &impl Serialize, out: &mut Vec<u8>) {
    write_timed::<0>(line, out);
}

pub(crate) fn write_timed<const DECIMALS: u32>(line: &impl Serialize, out: &mut Vec<u8>) {
    let written = line.serialize(&mut Serializer::with_formatter(out, Style(DECIMALS)));
    written.expect("a vector takes everything, and every key is a name or a number");
}

/// With the decimals of a time, which is the only number that has any.
struct Style(u32);

impl Formatter for Style {
    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, time: f64) -> io::Result<()> {
        let fraction = (time - time as u64 as f64) * f64::from(10_u32.pow(self.0));
        let (fraction, width) = ((fraction + 0.5) as u32, self.0 as usize);
        write!(out, "{}.{fraction:0width$}", time as u64)
    }

    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        // The controls below the space never get here.
        if text.bytes().fold(true, |all, byte| all & (byte < 0x7f)) {
            return out.write_all(text.as_bytes());
        }
        write_without_controls(out, text)
    }

    fn write_char_escape<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        let escape = match escape {
            CharEscape::Backspace => CharEscape::AsciiControl(8),
            CharEscape::Tab => CharEscape::AsciiControl(9),
            CharEscape::FormFeed => CharEscape::AsciiControl(12),
            CharEscape::CarriageReturn => CharEscape::AsciiControl(13),
            other => other,
        };
        CompactFormatter.write_char_escape(out, escape)
    }
}

#[cold]
fn write_without_controls(out: &mut (impl Write + ?Sized), text: &str) -> io::Result<()> {
    (text.chars()).try_for_each(|character| match is_terminal_control(character) {
        true => write!(out, "\\u{:04x}", u32::from(character)),
        false => out.write_all(character.encode_utf8(&mut [0; 4]).as_bytes()),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn written<const DECIMALS: u32>(value: impl Serialize) -> String {
        let mut out = Vec::new();
        write_timed::<DECIMALS>(&value, &mut out);
        String::from_utf8(out).unwrap()
    }

    /// The rule that the documentation gives to readers of the JSON.
    fn original_bytes(text: &str) -> Vec<u8> {
        let mut parts = text.split("\\x");
        let mut bytes = parts.next().unwrap().as_bytes().to_vec();
        for part in parts {
            bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
            bytes.extend(&part.as_bytes()[2..]);
        }
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn json_is_valid_and_loses_nothing(
            bytes in prop::collection::vec(
                prop_oneof![any::<u8>(), prop::sample::select(&b"\\x5c\"\n\xc2\x9b\xe2\x80\xae"[..])],
                0..12,
            ),
        ) {
            let json = written::<0>(text(&bytes));
            let text: String = serde_json::from_str(&json).unwrap();
            prop_assert_eq!(original_bytes(&text), bytes);
            prop_assert!(!json.chars().any(is_terminal_control));
        }

        #[test]
        fn a_time_keeps_every_digit(seconds in 0..1_u64 << 33, micros in 0..1_000_000_u64) {
            let time = (seconds * 1_000_000 + micros) as f64 / 1e6;
            prop_assert_eq!(written::<6>(time), format!("{seconds}.{micros:06}"));
        }
    }

    #[test]
    fn escapes_are_those_of_version_1() {
        let bytes = ["é\"\\ \\x\n\t\r\x08\x0c\x7f\u{202e}".as_bytes(), b"\xff"].concat();
        assert_eq!(
            written::<0>(text(&bytes)),
            r#""é\"\\ \\x5cx\n\u0009\u000d\u0008\u000c\u007f\u202e\\xff""#
        );
        assert_eq!(written::<3>(12.0), "12.000");
    }
}
