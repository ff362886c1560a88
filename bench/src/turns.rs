//! Interleaving.
#![forbid(unsafe_code)]

use anyhow::Result;

use crate::contender::Contender;
use crate::driver::Worker;
use crate::results::Series;
use crate::settings::Settings;
use crate::workload::Workload;

const GENERATIONS: usize = 10;

/// For each of `FIGURES` things that a turn measures, one series for each contender.
pub struct Turns<const FIGURES: usize>(pub [Vec<Series>; FIGURES]);

impl<const FIGURES: usize> Turns<FIGURES> {
    pub fn new<'a>(contenders: impl IntoIterator<Item = &'a str>) -> Self {
        let empty = Vec::from_iter(contenders.into_iter().map(Series::new));
        Self([(); FIGURES].map(|()| empty.clone()))
    }

    /// `turn` gets a contender's index. A first round, in which sites are met and
    /// caches filled, is not counted.
    pub fn take(
        &mut self,
        rounds: usize,
        mut turn: impl FnMut(usize) -> Result<[f64; FIGURES]>,
    ) -> Result<()> {
        let count = self.0[0].len();
        (0..count).try_for_each(|index| turn(index).map(drop))?;
        let taken = self.0[0][0].values.len();
        for index in (taken..taken + rounds).flat_map(|round| order(round, count)) {
            for (series, figure) in self.0.iter_mut().zip(turn(index)?) {
                series[index].values.push(figure);
            }
        }
        Ok(())
    }
}

/// It rotates and reverses, so that nobody always follows the same neighbour.
fn order(round: usize, count: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.rotate_left(round / 2 % count);
    if round % 2 == 1 {
        order.reverse();
    }
    order
}

/// The nanoseconds that one operation takes each worker.
pub fn time_workers(settings: &Settings, pairs: &[(&Contender, &Workload)]) -> Result<Vec<Series>> {
    let start = |index: usize| Worker::start(settings, pairs[index].0, pairs[index].1);
    let field = pairs.iter().map(|&(contender, _)| contender);
    time_started(settings, field, pairs[0].1.operation.rounds(), start)
}

/// The same, for any program that answers as a worker does.
pub fn time_started<'a>(
    settings: &Settings,
    field: impl ExactSizeIterator<Item = &'a Contender>,
    rounds: usize,
    start: impl Fn(usize) -> Result<Worker>,
) -> Result<Vec<Series>> {
    let (count, rounds) = (field.len(), settings.rounds(rounds));
    let mut turns = Turns::new(field.map(Contender::name));
    let generations = settings.generations(GENERATIONS);
    for _ in 0..generations {
        let mut workers: Vec<Worker> = (0..count).map(&start).collect::<Result<_>>()?;
        turns.take(rounds / generations, |index| {
            Ok([workers[index].time_batch()?])
        })?;
        workers.into_iter().try_for_each(Worker::finish)?;
    }
    let Turns([times]) = turns;
    Ok(times)
}

/// The same for one workload, under native and then `others`.
pub fn compare(
    settings: &Settings,
    workload: &Workload,
    others: &[Contender],
) -> Result<Vec<Series>> {
    let field = settings.field(others);
    time_workers(
        settings,
        &Vec::from_iter(field.iter().map(|own| (own, workload))),
    )
}

#[test]
fn everybody_takes_each_place_equally_often() {
    for place in 0..3 {
        let mut takers = Vec::from_iter((0..6).map(|round| order(round, 3)[place]));
        takers.sort_unstable();
        assert_eq!(takers, [0, 0, 1, 1, 2, 2]);
    }
}
