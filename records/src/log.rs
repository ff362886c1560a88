//! A line of a violation log. `docs/reports.md` describes the members.

use std::time::SystemTime;

use serde::Deserialize;
use serde_json::Value;

use crate::json::{self, Text};

pub const VERSION: u64 = 1;
/// How each line begins. Inside a string its quotes would be escaped.
pub const LINE_START: &str = r#"{"version":"#;

crate::object! {
    /// People edit logs, so a member that only informs, or has two spellings, is any `Value`.
    #[derive(Default, Deserialize)]
    pub struct Line<'a> {
        version: Option<u64>,
        #[serde(skip_deserializing)] time: f64,
        event: Text<'a>;
        /// `null` for a transition.
        syscall: Option<Option<Text<'a>>>,
        state: Option<Value>,
        state_id: Option<u64>,
        to: Option<Value>,
        to_id: Option<u64>,
        path: Option<Text<'a>>,
        port: Option<u16>,
        access: Option<Text<'a>>,
        changes_folder: Option<bool>,
        #[serde(skip_deserializing)] number: Option<u32>,
        #[serde(skip_deserializing)] error: Option<String>,
        #[serde(skip_deserializing)] pid: Option<u32>,
        #[serde(skip_deserializing)] tid: Option<u32>,
        count: Option<Value>,
        #[serde(skip_deserializing)] repeat: Option<bool>,
        action: Option<Value>,
        #[serde(skip_deserializing)] layer: Option<&'static str>,
        #[serde(skip_deserializing)] late: Option<bool>,
        args: Option<Value>,
        site: Option<Value>,
        #[serde(skip_deserializing)] callers: Option<Vec<Text<'a>>>,
        text: Option<Value>,
        container: Option<Value>,
    }
}

impl Line<'_> {
    pub fn now(event: &'static str) -> Self {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Line {
            version: Some(VERSION),
            time: time.as_millis() as u64 as f64 / 1e3,
            event: event.into(),
            ..Line::default()
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        json::write_timed::<3>(self, out);
    }
}
