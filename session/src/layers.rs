//! Which layers enforce a policy.

use std::str::FromStr;

use thiserror::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layers {
    pub interposer: bool,
    pub seccomp: bool,
    pub ebpf: bool,
    /// The command may add `ebpf`, where that can stop calls or the target needs it.
    pub is_auto: bool,
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum LayersError {
    #[error("\"auto\" stands alone; it means interposer,seccomp, and ebpf where that helps")]
    AutoInList,
    #[error("unknown layer {0:?}; give auto, or some of interposer,seccomp,ebpf")]
    Unknown(String),
}

impl Layers {
    const NONE: Layers = Layers {
        interposer: false,
        seccomp: false,
        ebpf: false,
        is_auto: false,
    };
    pub const AUTO: Layers = Layers {
        interposer: true,
        seccomp: true,
        ebpf: false,
        is_auto: true,
    };
    pub const EBPF: Layers = Layers {
        ebpf: true,
        ..Layers::NONE
    };
}

impl Default for Layers {
    fn default() -> Layers {
        Layers::AUTO
    }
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
                "ebpf" => layers.ebpf = true,
                "auto" => return Err(LayersError::AutoInList),
                _ => return Err(LayersError::Unknown(word.to_owned())),
            }
        }
        Ok(layers)
    }
}
