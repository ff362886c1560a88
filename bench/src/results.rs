//! The figures, as they are stored.
#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::{fs, iter};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::statistics::Spread;

/// Measurements by name.
#[derive(Default, Serialize, Deserialize)]
pub struct Results(pub BTreeMap<String, Measurement>);

/// What one run of interleaved rounds found.
#[derive(Clone, Serialize, Deserialize)]
pub struct Measurement {
    pub machine: String,
    pub unit: Unit,
    pub rounds: usize,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Nanoseconds,
    Instructions,
    Bytes,
    Percent,
    Times,
    PerSecond,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub contender: String,
    pub value: Spread,
    /// To native in the same round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ratio: Option<Spread>,
}

/// One contender's figure in each round.
#[derive(Clone)]
pub struct Series {
    pub contender: String,
    pub values: Vec<f64>,
}

impl Series {
    pub fn new(contender: &str) -> Self {
        Self {
            contender: contender.to_owned(),
            values: Vec::new(),
        }
    }

    /// Round by round.
    pub fn combined(&self, other: &Series, combine: impl Fn(f64, f64) -> f64) -> Self {
        let pairs = iter::zip(&self.values, &other.values);
        Self {
            contender: self.contender.clone(),
            values: pairs.map(|(&own, &other)| combine(own, other)).collect(),
        }
    }
}

impl Measurement {
    pub fn of_values(unit: Unit, series: &[Series]) -> Self {
        let row = |own: &Series| Row {
            contender: own.contender.clone(),
            value: Spread::of(own.values.iter().copied()),
            ratio: None,
        };
        Self {
            machine: String::new(),
            unit,
            rounds: series.first().map_or(0, |first| first.values.len()),
            rows: series.iter().map(row).collect(),
        }
    }

    /// The first series is native's.
    pub fn of_ratios(unit: Unit, series: &[Series]) -> Self {
        let mut measurement = Self::of_values(unit, series);
        for (row, own) in iter::zip(&mut measurement.rows, series).skip(1) {
            row.ratio = Some(Spread::of_ratios(&own.values, &series[0].values));
        }
        measurement
    }

    pub fn row(&self, contender: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.contender == contender)
    }
}

impl Results {
    pub fn read(path: &Path) -> Result<Self> {
        let parsed = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => Err(error),
            Ok(text) => {
                serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Into::into)
            }
        };
        parsed.with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn update(&mut self, newer: &Results) {
        self.0.extend(newer.0.clone());
    }
}

/// Each contender's excess over native, which is the first.
pub fn added(series: &[Series]) -> Vec<Series> {
    let excess = |own: &Series| own.combined(&series[0], |own, native| own - native);
    series[1..].iter().map(excess).collect()
}
