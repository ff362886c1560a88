//! One operation in a loop, under each contender.

use anyhow::Result;

use super::record::record;
use crate::contender::{Contender, Hook, LAYERS, Mechanism, Peer};
use crate::processes::{build_library, scratch};
use crate::results::{Measurement, Series, Unit};
use crate::settings::Settings;
use crate::turns::compare;
use crate::worker::MARK;
use crate::workload::{Operation, Workload};

pub fn under_layers(settings: &Settings, name: &str, operation: Operation) -> Result<()> {
    let times = compare(
        settings,
        &Workload::of(operation),
        &settings.with_peers(&LAYERS),
    )?;
    record(name, Measurement::of_ratios(Unit::Nanoseconds, &times))
}

pub fn getpid(settings: &Settings) -> Result<()> {
    let directory = scratch()?;
    let wrapper = Peer {
        name: "libc-wrapper".into(),
        library: build_library(directory.path(), "wrapper.c", &[&format!("MARK={MARK}")])?,
        variables: Vec::new(),
    };
    let times = time_getpid(settings, &[&[wrapper], &settings.peers[..]].concat())?;
    record("getpid", Measurement::of_ratios(Unit::Nanoseconds, &times))
}

pub fn getpid_with_hooks(settings: &Settings) -> Result<()> {
    let (directory, mark) = (scratch()?, format!("MARK={MARK}"));
    let mut others = settings.with_peers(&[Contender::PlainSeccomp, Contender::Both]);
    for kind in ["UNASKED", "PASSING", "WITH_LIBC", "FORWARDING"] {
        others.push(Contender::Hooked(Hook {
            name: format!("hook-{}", kind.to_lowercase().replace('_', "-")),
            library: build_library(directory.path(), "hook.c", &[&mark, kind])?,
            wants_getpid: kind != "UNASKED",
        }));
    }
    let times = compare(settings, &Workload::of(Operation::Getpid), &others)?;
    record("hook", Measurement::of_ratios(Unit::Nanoseconds, &times))
}

pub fn time_getpid(settings: &Settings, peers: &[Peer]) -> Result<Vec<Series>> {
    let mut others = [&LAYERS[..], &[Contender::ArmedSeccomp]].concat();
    others.extend(peers.iter().cloned().map(Contender::Preloaded));
    others.extend(Mechanism::ALL.map(Contender::Classic));
    compare(settings, &Workload::of(Operation::Getpid), &others)
}
