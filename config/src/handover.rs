//! How a run crosses exec.
//!
//! Four descriptors stay open: the sealed [`Config`](crate::Config), the event region, the
//! library's file and the sealed launcher. Variables that are appended to the new program's
//! environment say which, and the core there removes them again.
//!
//! ```text
//! ...the program's own variables, any LD_PRELOAD hidden as lD_PRELOAD...
//! LD_PRELOAD=library[:the program's own]
//! SYSCOMB_CONFIG=half of the config      (two of these, only where no descriptor can be relied on)
//! SYSCOMB_HANDOVER=version:the executing thread's state, and the descriptors
//! ```
//!
//! If the launcher is executed in the program's place, nothing is hidden, and they are:
//!
//! ```text
//! SYSCOMB_LAUNCH=the library's descriptor:the path that the exec was given
//! SYSCOMB_HANDOVER=...
//! ```
//!
//! They come last, and hiding keeps a variable's length, because servers that
//! retitle themselves expect their strings to follow argv without a gap. Their
//! number is even so that the slots they leave can become whole `AT_IGNORE`
//! entries: some runtimes find the auxiliary vector by walking past `envp`.

use alloc::ffi::CString;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

pub const PRELOAD: &[u8] = b"LD_PRELOAD=";
pub const HIDDEN_PRELOAD: &[u8] = b"lD_PRELOAD=";
pub const CONFIG: &[u8] = b"SYSCOMB_CONFIG=";
pub const LAUNCH: &[u8] = b"SYSCOMB_LAUNCH=";
pub const HANDOVER: &[u8] = b"SYSCOMB_HANDOVER=";

/// Neither encoding describes itself, so only the same version may read them.
const VERSION: &[u8] = concat!(env!("CARGO_PKG_VERSION"), ":").as_bytes();
const ENCODED_LIMIT: usize = 336;

/// An open file of the run's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Descriptor {
    pub number: i32,
    /// Its device and inode, as the number may have come to mean a file of the program's.
    pub file: (u64, u64),
    pub size: usize,
}

/// The run's descriptors lie just below this: beyond the usual limit of 1,024, so that they take
/// none of the program's numbers, in a table that is still quick to fork.
pub const DESCRIPTORS_END: u64 = 2048;

/// The places in [`Descriptors`].
pub const CONFIG_FILE: usize = 0;
pub const REGION_FILE: usize = 1;
pub const LIBRARY_FILE: usize = 2;
/// Missing where the kernel executes no memory file.
pub const LAUNCHER_FILE: usize = 3;
/// Stands in for `/proc/self/exe` while that leads to the launcher. It crosses no exec.
pub const PROGRAM_FILE: usize = 4;
pub const FILE_COUNT: usize = 5;

/// A run without a collector has none.
pub type Descriptors = [Option<Descriptor>; FILE_COUNT];

/// A file for the launcher to map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassedFile {
    pub number: i32,
    /// Otherwise the descriptor is the program's own, and stays open.
    pub is_ours: bool,
}

/// Where a process comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// For `learn`, a hash of the steps that it and its ancestors have taken.
    pub history: u64,
    /// A hash of its executable's path.
    pub executable: u64,
    /// The pid that forked it, unless it has come to run another executable. Otherwise zero.
    pub master: u32,
    pub has_forked: bool,
    /// Whether it has asked its parent to trace it.
    pub is_traced: bool,
}

/// What the executing thread passes on. The default is the first program's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub descriptors: Descriptors,
    /// For the launcher: the program, and its dynamic loader if it has one.
    pub files: [Option<PassedFile>; 2],
    /// Whether an earlier program has passed its entry point.
    pub started: bool,
    pub state: u32,
    pub has_left_start: bool,
    pub lineage: Lineage,
    /// Which of the core's calls a filter of the program's own refuses.
    pub refused_calls: u64,
    /// Whether the program has had Landlock restrict it.
    pub has_own_ruleset: bool,
    /// The signal mask as the program knows it.
    pub blocked: u64,
    /// Of the signals that the core keeps for itself, those that the program
    /// believes to be ignored, and to be pending.
    pub ignored: u64,
    pub pending: u64,
    pub pid: u32,
    pub tid: u32,
    /// The counters of `SYSCOMB_STATS`.
    pub stats: [u64; 4],
}

impl Handover {
    /// Room for the variable and its NUL.
    pub const SIZE: usize = HANDOVER.len() + VERSION.len() + 2 * ENCODED_LIMIT + 1;

    /// The variable, padded with NULs. *Raw.*
    pub fn encode(&self) -> [u8; Self::SIZE] {
        let (mut variable, mut bytes) = ([0; Self::SIZE], [0; ENCODED_LIMIT]);
        let (name, rest) = variable.split_at_mut(HANDOVER.len());
        let (version, value) = rest.split_at_mut(VERSION.len());
        name.copy_from_slice(HANDOVER);
        version.copy_from_slice(VERSION);
        // If it did not fit, the next program would refuse to start.
        if let Ok(bytes) = postcard::to_slice(self, &mut bytes) {
            let _ = hex::encode_to_slice(&*bytes, &mut value[..2 * bytes.len()]);
        }
        variable
    }

    /// Reads what follows [`HANDOVER`].
    pub fn decode(value: &[u8]) -> Option<Handover> {
        postcard::from_bytes(&hex::decode(value.strip_prefix(VERSION)?).ok()?).ok()
    }
}

/// The two [`CONFIG`] variables for an encoded config.
pub fn config_variables(config: &[u8]) -> Vec<CString> {
    let variable = |half| CString::new([CONFIG, hex::encode(half).as_bytes()].concat());
    let halves: [&[u8]; 2] = config.split_at(config.len() / 2).into();
    halves.into_iter().flat_map(variable).collect()
}

/// The encoded config, from the values of its variables.
pub fn config_in(values: &[&[u8]]) -> Option<Vec<u8>> {
    hex::decode(values.concat()).ok()
}

#[test]
fn the_largest_handover_fits() {
    let handover = Handover {
        descriptors: [Some(Descriptor {
            number: i32::MAX,
            file: (!0, !0),
            size: !0,
        }); _],
        files: [Some(PassedFile {
            number: i32::MAX,
            is_ours: true,
        }); 2],
        has_own_ruleset: true,
        started: true,
        state: !0,
        has_left_start: true,
        lineage: Lineage {
            history: !0,
            executable: !0,
            master: !0,
            has_forked: true,
            is_traced: true,
        },
        refused_calls: !0,
        blocked: !0,
        ignored: !0,
        pending: !0,
        pid: !0,
        tid: !0,
        stats: [!0; 4],
    };
    let variable = handover.encode();
    let text = core::ffi::CStr::from_bytes_until_nul(&variable).unwrap();
    let value = text.to_bytes().strip_prefix(HANDOVER).unwrap();
    assert_eq!(Handover::decode(value), Some(handover));
}
