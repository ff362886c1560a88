//! One file for each server.

mod apache;
mod bind;
mod lighttpd;
mod mariadb;
mod memcached;
mod mongodb;
mod nginx;
mod postgresql;
mod redis;
mod web;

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
