//! The options that every section sees.
#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Args;
use serde::{Deserialize, Serialize};

use crate::contender::{Contender, PEER, Peer};

#[derive(Args, Clone, Serialize, Deserialize)]
pub struct Settings {
    /// A tenth of the rounds: enough to see that it works
    #[arg(long)]
    pub quick: bool,
    /// Compare only this with native; may be repeated
    #[arg(long, value_name = "CONTENDER")]
    pub only: Vec<String>,
    /// Of the servers, measure only this; may be repeated
    #[arg(long = "server", value_name = "NAME")]
    pub servers: Vec<String>,
    /// Also measure with this library preloaded
    #[arg(long = "peer", value_name = PEER)]
    pub peers: Vec<Peer>,
    /// The same for getpid in the guest only, for a library that needs page zero
    #[arg(long = "guest-peer", value_name = PEER)]
    pub guest_peers: Vec<Peer>,
    #[arg(skip)]
    pub most_rounds: Option<usize>,
    /// The command to measure [default: the one beside this program]
    #[arg(long, value_name = "PATH", value_parser = |path: &str| fs::canonicalize(path))]
    syscomb: Option<PathBuf>,
    #[arg(skip)]
    bench: Option<PathBuf>,
}

impl Settings {
    pub fn syscomb(&self) -> Result<PathBuf> {
        let beside = env::current_exe().context("cannot find this program")?;
        Ok((self.syscomb.clone()).unwrap_or(beside.with_file_name("syscomb")))
    }

    pub fn bench(&self) -> Result<PathBuf> {
        Ok(self.bench.clone().map_or_else(env::current_exe, Ok)?)
    }

    /// With the copies of the command and of this program that are in `folder`.
    pub fn with_kit(&self, folder: &Path) -> Self {
        Self {
            syscomb: Some(folder.join("syscomb")),
            bench: Some(folder.join("bench")),
            ..self.clone()
        }
    }

    pub fn rounds(&self, full: usize) -> usize {
        let rounds = if self.quick { full.div_ceil(10) } else { full };
        rounds.min(self.most_rounds.unwrap_or(full))
    }

    /// How often long-lived processes are started over, so that no lucky memory
    /// layout decides a result.
    pub fn generations(&self, full: usize) -> usize {
        if self.quick { 1 } else { full }
    }

    pub fn wants(&self, contender: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only == contender)
    }

    /// `others`, and then the peers.
    pub fn with_peers(&self, others: &[Contender]) -> Vec<Contender> {
        let peers = self.peers.iter().cloned().map(Contender::Preloaded);
        others.iter().cloned().chain(peers).collect()
    }

    /// Native, and then those of `others` that are wanted.
    pub fn field(&self, others: &[Contender]) -> Vec<Contender> {
        let wanted = others.iter().filter(|other| self.wants(other.name()));
        [&Contender::Native]
            .into_iter()
            .chain(wanted)
            .cloned()
            .collect()
    }
}
