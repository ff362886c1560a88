//! The layers that are asked for, and those that run.

use std::str::FromStr;

use thiserror::Error;

/// As they are asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layers {
    pub interposer: bool,
    pub seccomp: bool,
    pub landlock: bool,
    pub ebpf: bool,
    /// The command may add `ebpf`, where that can stop calls.
    pub is_auto: bool,
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum LayersError {
    #[error(
        "\"auto\" stands alone; it means interposer,seccomp,landlock, and ebpf where that helps"
    )]
    AutoInList,
    #[error("unknown layer {0:?}; give auto, or some of interposer,seccomp,landlock,ebpf")]
    Unknown(String),
}

impl Layers {
    const NONE: Layers = Layers {
        interposer: false,
        seccomp: false,
        landlock: false,
        ebpf: false,
        is_auto: false,
    };
    pub const AUTO: Layers = Layers {
        interposer: true,
        seccomp: true,
        landlock: true,
        ebpf: false,
        is_auto: true,
    };
    pub const EBPF: Layers = Layers {
        ebpf: true,
        ..Layers::NONE
    };
    pub const ALL: Layers = Layers {
        ebpf: true,
        is_auto: false,
        ..Layers::AUTO
    };
}

impl FromStr for Layers {
    type Err = LayersError;

    fn from_str(list: &str) -> Result<Layers, LayersError> {
        if list.trim().eq_ignore_ascii_case("auto") {
            return Ok(Layers::AUTO);
        }
        let mut layers = Layers::NONE;
        for word in list.split(',').map(str::trim) {
            match word.to_ascii_lowercase().as_str() {
                "interposer" => layers.interposer = true,
                "seccomp" => layers.seccomp = true,
                "landlock" => layers.landlock = true,
                "ebpf" => layers.ebpf = true,
                "auto" => return Err(LayersError::AutoInList),
                _ => return Err(LayersError::Unknown(word.to_owned())),
            }
        }
        Ok(layers)
    }
}

/// As they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActiveLayers {
    /// The seccomp layer was asked for, with no policy to enforce.
    None,
    Library(LibraryLayers),
    LibraryAndGuard(LibraryLayers),
    Guard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryLayers {
    Interposer,
    Seccomp,
    Both,
    /// It only adds Landlock's rulesets.
    Neither,
}

impl ActiveLayers {
    fn library(self) -> Option<LibraryLayers> {
        match self {
            Self::Library(library) | Self::LibraryAndGuard(library) => Some(library),
            _ => None,
        }
    }

    pub fn has_library(self) -> bool {
        self.library().is_some()
    }

    /// Whether the library arms Syscall User Dispatch.
    pub fn arms_dispatch(self) -> bool {
        self.library()
            .is_some_and(|it| matches!(it, LibraryLayers::Interposer | LibraryLayers::Both))
    }

    /// Whether the library installs seccomp filters.
    pub fn installs_filters(self) -> bool {
        self.library()
            .is_some_and(|it| matches!(it, LibraryLayers::Seccomp | LibraryLayers::Both))
    }

    /// The library then announces its transitions.
    pub fn has_guard_beside_library(self) -> bool {
        matches!(self, Self::LibraryAndGuard(_))
    }

    pub fn has_guard(self) -> bool {
        matches!(self, Self::LibraryAndGuard(_) | Self::Guard)
    }
}

/// The guard's ways to stop a call, from the weakest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// None: `sys_enter` sees the call and ends the process.
    Detect,
    /// A BPF security hook fails it.
    Lsm,
    /// A kprobe on each syscall returns in its place.
    Kprobe,
    /// The same, with one link for all of them where the kernel has that.
    #[default]
    KprobeMulti,
}

impl FromStr for Method {
    type Err = String;

    fn from_str(word: &str) -> Result<Method, String> {
        match word.to_ascii_lowercase().as_str() {
            "auto" => Ok(Method::KprobeMulti),
            "kprobe" => Ok(Method::Kprobe),
            "lsm" => Ok(Method::Lsm),
            "detect" => Ok(Method::Detect),
            _ => Err(format!("{word:?} is not auto, kprobe, lsm or detect")),
        }
    }
}
