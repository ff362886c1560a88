//! One file for each server.

mod nginx;
mod redis;
mod web;

use crate::Recipe;

/// In the order of the SysComb paper.
pub const RECIPES: &[&Recipe] = &[&nginx::RECIPE, &redis::RECIPE];
