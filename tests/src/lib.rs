//! The harness of the end-to-end tests, which drive the release `syscomb` and
//! `libsyscomb.so` as a user would. `docs/testing.md` lists its variables.
//!
//! ```no_run
//! use syscomb_tests::*;
//!
//! let scratch = Scratch::new();
//! let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
//! let made = scratch.path("made");
//! let outcome = enforce(&policy, &[]).arg("mkdir").arg(&made).run();
//! outcome.assert_code(1).assert_stderr_has("mkdir");
//! assert!(!made.exists());
//! ```
#![forbid(unsafe_code)]

mod compile;
mod docker;
mod learning;
mod loopback;
mod nginx;
mod policy;
mod process;
mod product;
mod records;
mod redis;
mod routes;
mod running;
mod scratch;
mod service;
mod serving;
mod setting;
mod trial;

pub use compile::{
    Build, Source, compile, compile_go, compile_hook, forwarding_hook, go_command, source_path,
};
pub use docker::{docker_capabilities, docker_profile};
pub use learning::{Learning, STRATEGIES, abilities, report, traced_calls};
pub use loopback::{free_address, http};
pub use nginx::Nginx;
pub use policy::{Policy, State, every_syscall};
pub use process::{Outcome, Run, Running, eventually};
pub use product::{
    enforce, example_library, library, native, preloaded, program_without_libc, syscomb,
    syscomb_path,
};
pub use records::{Stats, json_lines, read_json, read_stats, state_syscalls};
pub use redis::Redis;
pub use routes::{ROUTES, parse_route};
pub use running::{collector_in, descriptor_of, is_idle, threads_of};
pub use scratch::Scratch;
pub use serde_json::{Value, json};
pub use service::Service;
pub use serving::{Peers, Served, serve, serving};
pub use setting::{full_length, in_guest, is_root, runs_elsewhere, skip, tool, whole_matrix};
pub use trial::{LAYERS, Trial, foreign, static_steps, steps};
