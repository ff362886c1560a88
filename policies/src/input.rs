//! From the bytes of any input to text: UTF-8, or what a byte-order mark says.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use thiserror::Error;

/// Each format's name, its magic number, and the command that prints the contents.
const COMPRESSIONS: [(&str, &[u8], &str); 6] = [
    ("gzip", b"\x1f\x8b", "zcat"),
    ("xz", b"\xfd7zXZ\0", "xzcat"),
    ("zstd", b"\x28\xb5\x2f\xfd", "zstdcat"),
    ("bzip2", b"BZh", "bzcat"),
    ("lz4", b"\x04\x22\x4d\x18", "lz4cat"),
    ("zip", b"PK\x03\x04", "unzip -p"),
];

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the file is compressed with {format}; decompress it first, as with `{command}`")]
pub struct Compressed {
    format: &'static str,
    command: &'static str,
}

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    decode_noting_damage(bytes).0
}

/// [`decode`], and whether any bytes were no text and became U+FFFD.
pub(crate) fn decode_noting_damage(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_damaged) = UTF_8.decode(bytes);
    (text, is_damaged)
}

/// [`decode`], for input of any length. The result is valid UTF-8.
pub fn decode_stream(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(UTF_8))
        .bom_override(true)
        .build(bytes)
}

/// `head` is the start of the input, before decoding.
pub fn refuse_compressed(head: &[u8]) -> Result<(), Compressed> {
    let mut known = COMPRESSIONS.into_iter();
    match known.find(|(_, magic, _)| head.starts_with(magic)) {
        Some((format, _, command)) => Err(Compressed { format, command }),
        None => Ok(()),
    }
}
