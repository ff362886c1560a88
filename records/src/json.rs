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

/// The reverse of [`text`]. A `\x` without two digits stays as it is.
pub fn bytes(text: &str) -> Vec<u8> {
    let mut parts = text.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let digits = part
            .get(..2)
            .filter(|it| it.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([&[byte], &part.as_bytes()[2..]].concat()),
            None => bytes.extend([b"\\x", part.as_bytes()].concat()),
        }
    }
    bytes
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
    let start = out.len();
    let written = line.serialize(&mut Serializer::with_formatter(
        &mut *out,
        Style::<DECIMALS>,
    ));
    written.expect("a vector takes everything, and every key is a name or a number");
    if out[start..].iter().fold(0, |most, &byte| byte.max(most)) >= 0x7f {
        escape_controls(out, start);
    }
}

/// With the decimals of a time, which is the only number that has any.
struct Style<const DECIMALS: u32>;

impl<const DECIMALS: u32> Formatter for Style<DECIMALS> {
    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, time: f64) -> io::Result<()> {
        let fraction = (time - time as u64 as f64) * f64::from(10_u32.pow(DECIMALS));
        self.write_u64(out, time as u64)?;
        out.write_all(b".")?;
        // `write!` is slow at padding, and every line has a time.
        let digit = |place| b'0' + ((fraction + 0.5) as u32 / 10_u32.pow(place) % 10) as u8;
        (0..DECIMALS)
            .rev()
            .try_for_each(|place| out.write_all(&[digit(place)]))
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

/// Such characters occur only in strings, where those below the space are escaped already.
#[cold]
fn escape_controls(out: &mut Vec<u8>, start: usize) {
    for character in String::from_utf8_lossy(&out.split_off(start)).chars() {
        match is_terminal_control(character) {
            true => out.extend(format!("\\u{:04x}", u32::from(character)).bytes()),
            false => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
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
            prop_assert_eq!(super::bytes(&text), bytes);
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
