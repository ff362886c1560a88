//! Recipes that run real servers on loopback, load them and operate them. See `docs/servers.md`.
//!
//! Programs come from the tree that `SYSCOMB_SERVERS` names, which
//! `cargo xtask servers unpack TREE` fills, and otherwise from the machine.
//!
//! ```no_run
//! use syscomb_servers::{StartMode, Recipe, Site};
//!
//! let mut site = Site::new(Recipe::named("redis")?)?;
//! let launcher = ["syscomb", "run", "--policy", "redis", "--"];
//! let server = site.start(&launcher, StartMode::default())?;
//! let load = server.load(2)?;
//! println!("{} requests to {:?}", load.requests, server.pids());
//! server.stop()?;
//! # anyhow::Ok(())
//! ```
#![forbid(unsafe_code)]

mod directory;
mod figures;
mod load;
mod ports;
pub mod processes;
pub mod programs;
mod recipes;
mod server;
mod site;
mod training;

pub use directory::{Directory, StartMode};
pub use figures::{abilities, figures};
pub use load::Load;
pub use ports::reserve_port;
pub use recipes::{GO_SERVER, RECIPES};
pub use server::{Recipe, Server};
pub use site::Site;
pub use training::{STRATEGIES, Trainer};
