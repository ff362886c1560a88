//! One file for each server.

mod apache;
mod bind;
mod caddy;
mod lighttpd;
mod mariadb;
mod memcached;
mod mongodb;
mod nginx;
mod postgresql;
mod redis;
mod web;

use anyhow::{Context, Result};

use crate::Recipe;

/// In the order of the SysComb paper.
pub const RECIPES: &[&Recipe] = &[
    &apache::RECIPE,
    &lighttpd::RECIPE,
    &nginx::RECIPE,
    &memcached::RECIPE,
    &mongodb::RECIPE,
    &redis::RECIPE,
    &mariadb::RECIPE,
    &postgresql::RECIPE,
    &bind::RECIPE,
];

pub const GO_SERVER: &Recipe = &caddy::RECIPE;

impl Recipe {
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = RECIPES.iter().find(|recipe| recipe.name == name);
        found.copied().with_context(|| {
            let known = Vec::from_iter(RECIPES.iter().map(|recipe| recipe.name)).join(", ");
            format!("there is no server {name}; there are {known}")
        })
    }
}
