//! How a run crosses exec: variables that are appended to the new program's
//! environment, and that the library there removes again.
//!
//! ```text
//! ...the program's own variables, any LD_PRELOAD hidden as lD_PRELOAD...
//! LD_PRELOAD=library[:the program's own]
//! SYSCOMB_PLAN=a piece of the plan's JSON      (an even number of these)
//! SYSCOMB_HANDOVER=the executing thread's state
//! ```
//!
//! They come last, and hiding keeps a variable's length, because servers that
//! retitle themselves expect their strings to follow argv without a gap. Their
//! number is even so that the slots they leave can become whole `AT_IGNORE`
//! entries: some runtimes find the auxiliary vector by walking past `envp`.

use std::ffi::{CString, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use syscomb_events::{Stats, Task};

use crate::plan::Plan;

pub const PRELOAD: &[u8] = b"LD_PRELOAD=";
pub const HIDDEN_PRELOAD: &[u8] = b"lD_PRELOAD=";
pub const PLAN: &[u8] = b"SYSCOMB_PLAN=";
pub const HANDOVER: &[u8] = b"SYSCOMB_HANDOVER=";

/// The kernel refuses any one string over 128 KiB.
const PIECE_LIMIT: usize = 100_000;
const FIELDS: usize = 14;

/// What the executing thread passes on. The default is the first program's.
#[derive(Clone, Copy, Default)]
pub struct Handover {
    /// Whether an earlier program has crossed the start line.
    pub started: bool,
    pub state: u32,
    pub has_left_start: bool,
    pub trail: u32,
    /// Which of the library's calls a filter of the program's own refuses.
    pub refused_calls: u64,
    /// The signal mask as the program knows it.
    pub blocked: u64,
    /// Of the signals that the library keeps for itself, those that the program
    /// believes to be ignored, and to be pending.
    pub ignored: u64,
    pub pending: u64,
    pub task: Task,
    pub stats: Stats,
}

impl Handover {
    /// Room for the variable and its NUL.
    pub const SIZE: usize = HANDOVER.len() + FIELDS * 17 + 1;

    /// The variable, padded with NULs. Does not allocate.
    pub fn encode(&self) -> [u8; Self::SIZE] {
        let fields: [u64; FIELDS] = [
            self.started.into(),
            self.state.into(),
            self.has_left_start.into(),
            self.trail.into(),
            self.refused_calls,
            self.blocked,
            self.ignored,
            self.pending,
            self.task.pid.into(),
            self.task.tid.into(),
            self.stats.slow_path_calls,
            self.stats.sites_call_rax,
            self.stats.sites_detoured,
            self.stats.sites_left,
        ];
        let mut variable = [0; Self::SIZE];
        let (name, mut value) = variable.split_at_mut(HANDOVER.len());
        name.copy_from_slice(HANDOVER);
        for field in fields {
            // SIZE has room for the longest.
            let _ = write!(value, "{field:x},");
        }
        variable
    }

    /// Reads what follows [`HANDOVER`].
    pub fn decode(value: &[u8]) -> Option<Handover> {
        let mut fields = str::from_utf8(value).ok()?.split(',');
        let mut next = || u64::from_str_radix(fields.next()?, 16).ok();
        Some(Handover {
            started: next()? != 0,
            state: next()?.try_into().ok()?,
            has_left_start: next()? != 0,
            trail: next()?.try_into().ok()?,
            refused_calls: next()?,
            blocked: next()?,
            ignored: next()?,
            pending: next()?,
            task: Task {
                pid: next()?.try_into().ok()?,
                tid: next()?.try_into().ok()?,
            },
            stats: Stats {
                slow_path_calls: next()?,
                sites_call_rax: next()?,
                sites_detoured: next()?,
                sites_left: next()?,
            },
        })
    }
}

impl Plan {
    /// The `SYSCOMB_PLAN` variables.
    pub fn variables(&self) -> Result<Vec<CString>, serde_json::Error> {
        let json = serde_json::to_vec(self)?;
        let count = json.len().div_ceil(PIECE_LIMIT).next_multiple_of(2);
        let pieces = json.chunks(json.len().div_ceil(count));
        Ok(pieces.map(|piece| variable(&[PLAN, piece])).collect())
    }

    /// The whole environment of the first program, given the one it should see.
    pub fn environment(
        &self,
        own: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Vec<CString>, serde_json::Error> {
        let mut preload = self.library.as_os_str().as_bytes().to_vec();
        let mut variables = Vec::new();
        for (name, value) in own {
            let value = value.into_vec();
            if name == "LD_PRELOAD" {
                preload.push(b':');
                preload.extend(&value);
                variables.push(variable(&[HIDDEN_PRELOAD, &value]));
            } else {
                variables.push(variable(&[name.as_bytes(), b"=", &value]));
            }
        }
        variables.push(variable(&[PRELOAD, &preload]));
        variables.extend(self.variables()?);
        variables.push(variable(&[&Handover::default().encode()]));
        Ok(variables)
    }
}

/// Joins `parts`, up to the first NUL as the kernel would.
fn variable(parts: &[&[u8]]) -> CString {
    let bytes = parts.iter().copied().flatten();
    let text: Vec<_> = bytes
        .map_while(|&byte| std::num::NonZero::new(byte))
        .collect();
    CString::from(text)
}
