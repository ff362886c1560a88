//! Recipes that run real servers on loopback, load them and operate them. See `docs/servers.md`.
//!
//! Programs come from the tree that `SYSCOMB_SERVERS` names, which
//! `cargo xtask servers unpack TREE` fills, and otherwise from the machine.
//!
//! ```no_run
//! use syscomb_servers::{Manner, Recipe, Site};
//!
//! let mut site = Site::new(Recipe::named("redis")?)?;
//! let launcher = ["syscomb", "run", "--policy", "redis", "--"];
//! let server = site.start(&launcher, Manner::default())?;
//! let load = server.load(2)?;
//! println!("{} requests to {:?}", load.requests, server.pids());
//! server.stop()?;
//! # anyhow::Ok(())
//! ```
#![forbid(unsafe_code)]

mod figures;
mod load;
mod ports;
mod processes;
mod programs;
mod recipe;
mod recipes;
mod server;
mod site;
mod training;

pub use figures::figures;
pub use load::Load;
pub use ports::reserve_port;
pub use recipe::Recipe;
pub use recipes::RECIPES;
pub use server::Server;
pub use site::{Manner, Site};
pub use training::{STRATEGIES, Trainer};
