//! Bytes from the program as text that is safe to show and loses nothing.

use syscomb_records::is_terminal_control;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Appending to a line. Everything appended is valid UTF-8.
pub(crate) trait Append {
    fn put(&mut self, text: &str);
    fn decimal(&mut self, number: impl itoa::Integer);
    fn hex(&mut self, number: u64);
    /// For a terminal. The bytes in `special` get a backslash.
    fn escaped(&mut self, bytes: &[u8], special: &[u8]);
    fn quoted(&mut self, bytes: &[u8]);
}

impl Append for Vec<u8> {
    fn put(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }

    fn decimal(&mut self, number: impl itoa::Integer) {
        self.put(itoa::Buffer::new().format(number));
    }

    fn hex(&mut self, number: u64) {
        if number == 0 {
            return self.push(b'0');
        }
        self.put("0x");
        let digits = (0..=number.ilog2() / 4).rev();
        self.extend(digits.map(|digit| HEX_DIGITS[(number >> (4 * digit)) as usize % 16]));
    }

    fn escaped(&mut self, bytes: &[u8], special: &[u8]) {
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    ' '..='~' => {
                        if special.iter().any(|&byte| char::from(byte) == character) {
                            self.push(b'\\');
                        }
                        self.push(character as u8);
                    }
                    '\n' => self.put("\\n"),
                    '\r' => self.put("\\r"),
                    '\t' => self.put("\\t"),
                    _ if is_terminal_control(character) => {
                        in_hex(self, character.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                    _ => self.put(character.encode_utf8(&mut [0; 4])),
                }
            }
            in_hex(self, chunk.invalid());
        }
    }

    fn quoted(&mut self, bytes: &[u8]) {
        self.push(b'"');
        self.escaped(bytes, b"\"\\");
        self.push(b'"');
    }
}

fn in_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    for &byte in bytes {
        out.put("\\x");
        out.extend([byte / 16, byte % 16].map(|digit| HEX_DIGITS[usize::from(digit)]));
    }
}

/// Strings that end in NULs, which the last one may lack.
pub(crate) fn c_strings(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let strings = bytes.split_inclusive(|&byte| byte == 0);
    strings.map(|string| string.strip_suffix(b"\0").unwrap_or(string))
}

/// `1 event`, `2 events`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminals_get_letters_but_no_controls() {
        let mut out = Vec::new();
        out.quoted(&["é\"\\\n\x1b[2J\u{9b}\u{202e}".as_bytes(), b"\xff"].concat());
        assert_eq!(
            str::from_utf8(&out).unwrap(),
            r#""é\"\\\n\x1b[2J\xc2\x9b\xe2\x80\xae\xff""#
        );
    }
}
