//! Markdown tables.

use std::collections::BTreeMap;

use super::figures;
use crate::results::{Measurement, Results, Row};

const ABSENT: &str = "not measured";

/// A measurement under the title that the page gives it.
pub type Titled<'a> = (&'a str, Option<&'a Measurement>);

fn table(rows: &[Vec<String>]) -> String {
    let line = |cells: &Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = "|---".repeat(rows[0].len()) + "|\n";
    line(&rows[0]) + &rule + &String::from_iter(rows[1..].iter().map(line))
}

/// A peer's name is the user's, and must stay text.
fn plain(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '`' | '*' | '_' | '[' | '<' | '|' | '&' | '~' => format!("\\{letter}"),
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    text.chars().map(escape).collect()
}

/// One line for each contender, the cheapest first.
pub fn list(measurement: &Measurement) -> String {
    let mut rows = vec![["", "Each", "Ratio to native"].map(String::from).into()];
    for row in by_cost(measurement) {
        let ratio = row.ratio.as_ref().map(figures::ratio).unwrap_or_default();
        rows.push(vec![
            plain(&row.contender),
            figures::amount(row.value.median, measurement.unit),
            ratio,
        ]);
    }
    table(&rows)
}

pub fn by_cost(measurement: &Measurement) -> Vec<&Row> {
    let mut rows = Vec::from_iter(&measurement.rows);
    let cost = |row: &Row| row.ratio.map_or(0.0, |ratio| ratio.median);
    rows.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    rows
}

/// One line for each measurement, and one column for each contender. A cell is a
/// ratio where there is one, and else a value.
pub fn grid(measurements: &[Titled]) -> String {
    let mut columns: Vec<&str> = Vec::new();
    for measurement in measurements.iter().filter_map(|(_, own)| *own) {
        // From the right, so that a new column goes before the one that it precedes here.
        let mut place = columns.len();
        for row in measurement.rows.iter().rev() {
            place = columns
                .iter()
                .position(|&known| known == row.contender)
                .unwrap_or_else(|| {
                    columns.insert(place, &row.contender);
                    place
                });
        }
    }
    if columns.is_empty() {
        columns.push("");
    }
    let mut rows = vec![Vec::from_iter(
        [""].iter().chain(&columns).map(|name| plain(name)),
    )];
    for &(title, measurement) in measurements {
        let cell = |column: &&str| match measurement.map(|own| (own.row(column), own.unit)) {
            None => ABSENT.into(),
            Some((None, _)) => String::new(),
            Some((
                Some(Row {
                    ratio: Some(ratio), ..
                }),
                _,
            )) => figures::ratio(ratio),
            Some((Some(row), unit)) => figures::value(&row.value, unit),
        };
        rows.push(
            [title.into()]
                .into_iter()
                .chain(columns.iter().map(cell))
                .collect(),
        );
    }
    table(&rows)
}

/// The machine with most measurements stands for "all others".
pub fn machines(results: &Results) -> String {
    let mut names: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (name, measurement) in &results.0 {
        names
            .entry(&measurement.machine)
            .or_default()
            .push(format!("`{name}`"));
    }
    let main = names
        .iter()
        .max_by_key(|(_, names)| names.len())
        .map(|(&machine, _)| machine);
    let mut rows = vec![["Machine", "Measurements"].map(String::from).into()];
    rows.extend(main.map(|machine| vec![plain(machine), "all that are not named below".into()]));
    let others = names.iter().filter(|&(&machine, _)| Some(machine) != main);
    rows.extend(others.map(|(machine, names)| vec![plain(machine), names.join(", ")]));
    table(&rows)
}
