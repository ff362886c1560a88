//! A line of an audit record. `docs/audit.md` describes the members.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::json::{self, Text};

pub const FORMAT: &str = "syscomb-audit";
pub const VERSION: u64 = 1;
/// How each line begins. Inside a string its quotes would be escaped.
pub const LINE_START: &[u8] = br#"{"event":"#;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Start,
    End,
    Lost,
    Gap,
    Opened,
    Created,
    Renamed,
    Removed,
    Executed,
    Bound,
    Accepted,
    Connected,
    Spawned,
    Exited,
    #[default]
    #[serde(other)]
    Unknown,
}

impl EventKind {
    /// What a program does. The others are about the record itself.
    pub const AUDITED: [EventKind; 10] = {
        use EventKind::*;
        [
            Opened, Created, Renamed, Removed, Executed, Bound, Accepted, Connected, Spawned,
            Exited,
        ]
    };
}

crate::object! {
    /// `Arguments` is a list of texts, which a reader may want to hold more compactly.
    #[derive(Default, Deserialize)]
    pub struct Line<'a, Arguments> {
        event: EventKind,
        /// Seconds since 1970.
        time: f64;

        // The first line.
        #[serde(skip_deserializing)] format: Option<&'static str>,
        #[serde(skip_deserializing)] version: Option<u64>,
        capture: Option<Text<'a>>,
        worth: Option<Text<'a>>,
        #[serde(skip_deserializing)] states: Option<Vec<Text<'a>>>,
        #[serde(skip_deserializing)] policy: Option<Text<'a>>,
        #[serde(skip_deserializing)] action: Option<String>,
        #[serde(skip_deserializing)] filtering: Option<Text<'a>>,
        #[serde(skip_deserializing)] command: Option<Vec<Text<'a>>>,
        #[serde(skip_deserializing)] attached: Option<Text<'a>>,

        // The last line.
        #[serde(rename = "deeds")] events: Option<u64>,
        lost: Option<u64>,
        gaps: Option<u64>,
        #[serde(skip_deserializing)] counts: Option<BTreeMap<EventKind, u64>>,

        // Those between.
        pid: Option<u32>,
        #[serde(skip_deserializing)] tid: Option<u32>,
        state: Option<Text<'a>>,
        #[serde(skip_deserializing)] cause: Option<&'static str>,
        count: Option<u64>,
        outcome: Option<Text<'a>>,
        error: Option<Text<'a>>,
        file: Option<File<'a>>,
        access: Option<Text<'a>>,
        #[serde(skip_deserializing)] flags: Option<u32>,
        created: Option<bool>,
        #[serde(skip_deserializing)] loaded: Option<bool>,
        kind: Option<Text<'a>>,
        to: Option<File<'a>>,
        #[serde(skip_deserializing)] text: Option<Text<'a>>,
        exchanged: Option<bool>,
        #[serde(skip_deserializing)] directory: Option<bool>,
        arguments: Option<Arguments>,
        #[serde(skip_deserializing)] arguments_truncated: Option<bool>,
        local: Option<Address<'a>>,
        peer: Option<Address<'a>>,
        child_pid: Option<u32>,
        #[serde(skip_deserializing)] child_tid: Option<u32>,
        #[serde(skip_deserializing)] status: Option<i32>,
        #[serde(skip_deserializing)] signal: Option<i32>,
    }
}

impl<'a> Line<'a, Vec<Text<'a>>> {
    pub fn at(event: EventKind, nanoseconds: u64) -> Self {
        Line {
            event,
            time: (nanoseconds / 1000) as f64 / 1e6,
            ..Line::default()
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        json::write_timed::<6>(self, out);
    }
}

crate::object! {
    #[derive(Deserialize)]
    pub struct File<'a> {
        path: Text<'a>,
        naming: Text<'a>;
        truncated: Option<bool>,
        #[serde(skip_deserializing)] device: Option<u64>,
        #[serde(skip_deserializing)] inode: Option<u64>,
    }
}

crate::object! {
    #[derive(Default, Deserialize)]
    pub struct Address<'a> {
        family: Text<'a>;
        address: Option<String>,
        port: Option<u16>,
        path: Option<Text<'a>>,
        #[serde(rename = "abstract")] abstract_name: Option<Text<'a>>,
        number: Option<u16>,
        #[serde(skip_deserializing)] bytes: Option<Text<'a>>,
    }
}
