//! Bytes from the program as text that is safe to show and loses nothing.

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Appending to a line. Everything appended is valid UTF-8.
pub(crate) trait Text {
    fn put(&mut self, text: &str);
    fn decimal(&mut self, number: impl itoa::Integer);
    fn hex(&mut self, number: u64);
    /// For a terminal. The bytes in `special` get a backslash.
    fn escaped(&mut self, bytes: &[u8], special: &[u8]);
    fn quoted(&mut self, bytes: &[u8]);
    /// A JSON string in which `\xNN` stands for a byte that is not UTF-8, and
    /// `\x5c` for a backslash that would otherwise read as the start of one.
    fn json(&mut self, bytes: &[u8]);
    /// Starts a member of a JSON object, after the first.
    fn key(&mut self, name: &str);
}

impl Text for Vec<u8> {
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
                    _ if steers_terminals(character) => {
                        in_hex(self, "\\x", character.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                    _ => self.put(character.encode_utf8(&mut [0; 4])),
                }
            }
            in_hex(self, "\\x", chunk.invalid());
        }
    }

    fn quoted(&mut self, bytes: &[u8]) {
        self.push(b'"');
        self.escaped(bytes, b"\"\\");
        self.push(b'"');
    }

    fn json(&mut self, bytes: &[u8]) {
        self.push(b'"');
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        let (plain, rest) = bytes.split_at(bytes.iter().take_while(|byte| is_plain(byte)).count());
        self.extend_from_slice(plain);
        for chunk in rest.utf8_chunks() {
            let mut characters = chunk.valid().chars();
            while let Some(character) = characters.next() {
                match character {
                    '"' => self.put("\\\""),
                    '\\' if characters.as_str().starts_with('x') => self.put("\\\\x5c"),
                    '\\' => self.put("\\\\"),
                    ' '..='~' => self.push(character as u8),
                    '\n' => self.put("\\n"),
                    _ if steers_terminals(character) => {
                        let [high, low] = (character as u16).to_be_bytes();
                        in_hex(self, "\\u", &[high]);
                        in_hex(self, "", &[low]);
                    }
                    _ => self.put(character.encode_utf8(&mut [0; 4])),
                }
            }
            in_hex(self, "\\\\x", chunk.invalid());
        }
        self.push(b'"');
    }

    fn key(&mut self, name: &str) {
        self.put(",\"");
        self.put(name);
        self.put("\":");
    }
}

fn in_hex(out: &mut Vec<u8>, prefix: &str, bytes: &[u8]) {
    for &byte in bytes {
        out.put(prefix);
        out.extend([byte / 16, byte % 16].map(|digit| HEX_DIGITS[usize::from(digit)]));
    }
}

/// Control characters, line separators, and marks that reorder what follows.
fn steers_terminals(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `1 event`, `2 events`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The rule that the documentation gives to readers of the JSON.
    fn original_bytes(text: &str) -> Vec<u8> {
        let mut parts = text.split("\\x");
        let mut bytes = parts.next().unwrap().as_bytes().to_vec();
        for part in parts {
            bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
            bytes.put(&part[2..]);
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
            let mut out = Vec::new();
            out.json(&bytes);
            let text: String = serde_json::from_slice(&out).unwrap();
            prop_assert_eq!(original_bytes(&text), bytes);
            prop_assert!(!str::from_utf8(&out).unwrap().chars().any(steers_terminals));
        }
    }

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
