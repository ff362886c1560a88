//! What `learn` and `run` are aimed at, and with which layers.

use std::env;
use std::ffi::OsString;

use anyhow::bail;
use clap::Args;
use syscomb_session::{Layers, NO_EBPF, Request, SessionError};

#[derive(Args)]
pub struct Target {
    /// auto (both), interposer, seccomp or interposer,seccomp
    #[arg(long, value_name = "LIST", default_value = "auto")]
    pub layers: Layers,
    #[arg(long, hide = true, value_parser = refuse_attaching)]
    pid: Option<Attaching>,
    #[arg(long, hide = true, value_parser = refuse_attaching)]
    tid: Option<Attaching>,
    #[arg(long, hide = true, value_parser = refuse_attaching)]
    uid: Option<Attaching>,
    #[arg(long, hide = true, value_parser = refuse_attaching)]
    start_state: Option<Attaching>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

/// Has no values: these flags are known only so that their refusal gives the reason.
#[derive(Clone)]
enum Attaching {}

fn refuse_attaching(_: &str) -> anyhow::Result<Attaching> {
    bail!("attaching to running processes needs eBPF, and {NO_EBPF}; give a command after --")
}

impl Target {
    /// A request with the layers and the tuning variables, and as yet no policy.
    pub fn request(&self) -> Result<Request, SessionError> {
        Ok(Request {
            layers: self.layers,
            ..Request::from_tuning_variables(|name| env::var_os(name))?
        })
    }
}
