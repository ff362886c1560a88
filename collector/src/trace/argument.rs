//! A decoded argument, as text or as JSON.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use syscomb_records::text;

use crate::text::Append;

pub(super) enum Argument<'a> {
    Signed(i64),
    Unsigned(u64),
    Hex(u64),
    Pointer(u64),
    Descriptor(i32, Option<&'a [u8]>),
    /// Text of our own, such as the names of flags.
    Word(Cow<'static, [u8]>),
    Bytes(Cow<'a, [u8]>),
    List(Vec<Argument<'a>>),
    Struct(Vec<(&'static str, Argument<'a>)>),
}

impl Argument<'_> {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::Signed(value) => out.decimal(*value),
            Self::Unsigned(value) => out.decimal(*value),
            Self::Pointer(0) => out.put("NULL"),
            Self::Hex(value) | Self::Pointer(value) => out.hex(*value),
            Self::Descriptor(fd, name) => {
                out.decimal(*fd);
                descriptor_name(*name, out);
            }
            Self::Word(word) => out.extend_from_slice(word),
            Self::Bytes(bytes) => out.quoted(bytes),
            Self::List(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    out.put(separator(index));
                    item.write(out);
                }
                out.push(b']');
            }
            Self::Struct(fields) => {
                out.push(b'{');
                for (index, (name, value)) in fields.iter().enumerate() {
                    [separator(index), name, "="]
                        .iter()
                        .for_each(|part| out.put(part));
                    value.write(out);
                }
                out.push(b'}');
            }
        }
    }
}

impl Serialize for Argument<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Signed(value) => value.serialize(out),
            Self::Unsigned(value) | Self::Hex(value) | Self::Pointer(value) => value.serialize(out),
            Self::Descriptor(fd, _) => fd.serialize(out),
            Self::Word(word) => text(word).serialize(out),
            Self::Bytes(bytes) => text(bytes).serialize(out),
            Self::List(items) => items.serialize(out),
            Self::Struct(fields) => out.collect_map(fields.iter().map(|(name, it)| (name, it))),
        }
    }
}

pub(super) fn descriptor_name(name: Option<&[u8]>, out: &mut Vec<u8>) {
    if let Some(name) = name {
        out.push(b'<');
        out.escaped(name, b"\\>");
        out.push(b'>');
    }
}

pub(super) fn octal(mode: u32, out: &mut Vec<u8>) {
    out.put(&format!("0{mode:02o}"));
}
