//! Which layers enforce a policy.

use std::str::FromStr;

use thiserror::Error;

pub const NO_EBPF: &str = "the ebpf layer is not in this release";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layers {
    pub interposer: bool,
    pub seccomp: bool,
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum LayersError {
    #[error("{NO_EBPF}; use interposer, seccomp or both")]
    Ebpf,
    #[error("\"auto\" stands alone; it means interposer,seccomp")]
    AutoInList,
    #[error("unknown layer {0:?}; give auto, interposer, seccomp or interposer,seccomp")]
    Unknown(String),
}

impl Layers {
    pub const AUTO: Layers = Layers {
        interposer: true,
        seccomp: true,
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
        let mut layers = Layers {
            interposer: false,
            seccomp: false,
        };
        for word in list.split(',').map(str::trim) {
            match word.to_ascii_lowercase().as_str() {
                "interposer" => layers.interposer = true,
                "seccomp" => layers.seccomp = true,
                "ebpf" => return Err(LayersError::Ebpf),
                "auto" => return Err(LayersError::AutoInList),
                _ => return Err(LayersError::Unknown(word.to_owned())),
            }
        }
        Ok(layers)
    }
}
