//! Numbers as people read them.

use crate::results::Unit;
use crate::statistics::Spread;

/// Three significant digits, or all that a whole number has.
pub fn number(value: f64) -> String {
    format!("{value:.0$}", decimals(value))
}

fn decimals(value: f64) -> usize {
    [9.995, 99.95]
        .iter()
        .filter(|&&limit| value.abs() < limit)
        .count()
}

/// The size and name of the unit in which `value` reads best.
fn scale(value: f64, unit: Unit) -> (f64, &'static str) {
    let steps: &[(f64, &str)] = match unit {
        Unit::Nanoseconds => &[(1.0, " ns"), (1e3, " µs"), (1e6, " ms")],
        Unit::Bytes => &[(1024.0, " KiB"), (1024.0 * 1024.0, " MiB")],
        Unit::PerSecond => &[(1.0, "/s"), (1e3, "k/s")],
        Unit::Percent => &[(1.0, "%")],
        Unit::Instructions | Unit::Times => &[(1.0, "")],
    };
    *steps
        .iter()
        .rfind(|(size, _)| value.abs() >= *size)
        .unwrap_or(&steps[0])
}

pub fn amount(value: f64, unit: Unit) -> String {
    let (size, name) = scale(value, unit);
    number(value / size) + name
}

/// The median, and in brackets the quartiles, unless they read the same.
pub fn value(spread: &Spread, unit: Unit) -> String {
    let (size, _) = scale(spread.median, unit);
    let places = decimals(spread.median / size);
    let [low, high] = [spread.low, spread.high].map(|own| format!("{:.places$}", own / size));
    match amount(spread.median, unit) {
        median if low == high => median,
        median => format!("{median} ({low}–{high})"),
    }
}

pub fn ratio(spread: &Spread) -> String {
    value(spread, Unit::Times)
}
