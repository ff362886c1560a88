//! What a point costs. Natively it costs next to nothing, so these are not ratios.

use anyhow::Result;

use super::record::record;
use crate::contender::Contender::{Both, Interposer, Native, PlainSeccomp, Seccomp};
use crate::results::{Measurement, Unit, added};
use crate::settings::Settings;
use crate::turns::{compare, time_workers};
use crate::workload::{Operation, Workload};

pub fn measure(settings: &Settings) -> Result<()> {
    own_point(settings)?;
    for (name, operation, others) in [
        (
            "change-of-state",
            Operation::Switch,
            &[Interposer, Both][..],
        ),
        (
            "change-of-filter",
            Operation::Narrow,
            &[PlainSeccomp, Seccomp, Both],
        ),
    ] {
        let times = compare(settings, &Workload::of(operation), others)?;
        record(
            name,
            Measurement::of_values(Unit::Nanoseconds, &added(&times)),
        )?;
    }
    Ok(())
}

/// A native getpid takes its turn in the same rounds, as the baseline.
fn own_point(settings: &Settings) -> Result<()> {
    let [point, getpid] = [Operation::Point, Operation::Getpid].map(Workload::of);
    let field = settings.field(&[Seccomp, Interposer, Both]);
    let mut pairs = vec![(&Native, &getpid)];
    pairs.extend(field.iter().map(|contender| (contender, &point)));
    let times = time_workers(settings, &pairs)?;

    let costs = added(&times[1..]);
    let shares = costs
        .iter()
        .map(|cost| cost.combined(&times[0], |cost, getpid| 100.0 * cost / getpid));
    record(
        "own-point",
        Measurement::of_values(Unit::Nanoseconds, &costs),
    )?;
    record(
        "own-point-share",
        Measurement::of_values(Unit::Percent, &Vec::from_iter(shares)),
    )
}
