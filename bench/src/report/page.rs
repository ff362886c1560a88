//! Fills in the page between its markers. An opening marker is an order:
//!
//! ```text
//! <!-- bench machines -->
//! <!-- bench list NAME -->                  <!-- bench grid NAME=Title; NAME=Title -->
//! <!-- bench chart NAME -->                 <!-- bench chart NAME=Title; NAME=Title -->
//! ```
//!
//! All from there to `<!-- /bench -->` is replaced.

use anyhow::{Context, Result, bail, ensure};

use super::chart::{self, Dot};
use super::tables::{self, Titled};
use crate::results::Results;

/// The page's figures and charts lie in this directory, beside it.
pub const DIRECTORY: &str = "benchmarks";

const OPENING: &str = "<!-- bench ";
const CLOSING: &str = "<!-- /bench -->";

#[derive(Default)]
pub struct Rendered {
    pub text: String,
    /// Each with its path from the page's directory.
    pub charts: Vec<(String, String)>,
}

pub fn render(mut rest: &str, results: &Results) -> Result<Rendered> {
    let mut page = Rendered::default();
    while let Some((before, marked)) = rest.split_once(OPENING) {
        let (directive, marked) = marked.split_once("-->").context("a marker has no end")?;
        let unclosed = || format!("no {CLOSING} follows `{}`", directive.trim());
        let (old, after) = marked.split_once(CLOSING).with_context(unclosed)?;
        ensure!(!old.contains(OPENING), unclosed());
        let new = page.expand(directive.trim(), results)?;
        page.text += &format!("{before}{OPENING}{directive}-->\n\n{new}\n{CLOSING}");
        rest = after;
    }
    page.text += rest;
    Ok(page)
}

impl Rendered {
    fn expand(&mut self, directive: &str, results: &Results) -> Result<String> {
        let (verb, operands) = directive
            .split_once(char::is_whitespace)
            .unwrap_or((directive, ""));
        let operands = operands
            .split(';')
            .map(|operand| operand.split_once('=').unwrap_or((operand, "")));
        let operands = Vec::from_iter(operands.map(|(name, title)| (name.trim(), title.trim())));
        let titled = Vec::from_iter(
            operands
                .iter()
                .map(|&(name, title)| (title, results.0.get(name))),
        );
        Ok(match (verb, titled.iter().find_map(|(_, found)| *found)) {
            ("machines", _) => tables::machines(results),
            ("list" | "grid" | "chart", None) => "Not measured.\n".into(),
            ("list", Some(measurement)) => tables::list(measurement),
            ("grid", _) => tables::grid(&titled),
            ("chart", _) => {
                // What the measurements have in common: `nginx-cpu` gives `cpu.svg`.
                let subject = operands[0].0.rsplit('-').next().unwrap_or_default();
                let path = format!("{DIRECTORY}/{subject}.svg");
                self.charts
                    .push((path.clone(), chart::draw(&dots(&titled))));
                format!("![The table's ratios, as a chart]({path})\n")
            }
            _ => bail!("`{verb}` is not machines, list, grid or chart"),
        })
    }
}

fn dots<'a>(measurements: &[Titled<'a>]) -> Vec<Dot<'a>> {
    let mut dots = Vec::new();
    for &(title, measurement) in measurements {
        let rows = match measurement {
            Some(only) if measurements.len() == 1 => tables::by_cost(only),
            _ => measurement.iter().flat_map(|own| &own.rows).collect(),
        };
        dots.extend(rows.into_iter().filter_map(|row| {
            Some(Dot {
                label: format!("{title} {}", row.contender).trim().into(),
                contender: &row.contender,
                ratio: row.ratio?,
            })
        }));
    }
    dots
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::contender::BOTH;
    use crate::report::figures_beside;
    use crate::results::{Measurement, Series, Unit};

    fn thread_at(contender: &str, time: f64) -> Results {
        let series = [("native", 20e3), (contender, time)].map(|(name, time)| Series {
            contender: name.into(),
            values: vec![time; 4],
        });
        Results(
            [(
                "thread".into(),
                Measurement::of_ratios(Unit::Nanoseconds, &series),
            )]
            .into(),
        )
    }

    fn filled(directive: &str, results: &Results) -> Rendered {
        render(
            &format!("above\n{OPENING}{directive} -->\nstale\n{CLOSING}\nbelow"),
            results,
        )
        .unwrap()
    }

    #[test]
    fn only_what_lies_between_markers_changes() {
        let results = thread_at(BOTH, 25e3);
        let text = filled("grid thread=A thread; absent=Nothing", &results).text;
        assert!(
            text.starts_with("above\n") && text.ends_with("-->\nbelow") && !text.contains("stale")
        );
        assert!(
            text.contains("| A thread | 20.0 µs | 1.25 |\n| Nothing | not measured |"),
            "{text}"
        );
        assert_eq!(render(&text, &results).unwrap().text, text);
    }

    #[test]
    fn a_name_stays_text() {
        let results = thread_at("<b>|x", 40e3);
        assert!(
            filled("list thread", &results)
                .text
                .contains(r"| \<b>\|x | 40.0 µs | 2.00 |")
        );
        assert!(
            filled("chart thread", &results).charts[0]
                .1
                .contains("&lt;b&gt;|x")
        );
    }

    #[test]
    fn a_lost_marker_loses_no_prose() {
        let page = format!("{OPENING}list thread -->\nprose\n{OPENING}machines -->\n{CLOSING}");
        let error = render(&page, &Results::default()).err().unwrap();
        assert!(error.to_string().contains("follows `list"));
    }

    #[test]
    fn the_page_shows_the_stored_figures() {
        let page = crate::processes::workspace().join("docs/benchmarks.md");
        let text = fs::read_to_string(&page).unwrap();
        let rendered = render(&text, &Results::read(&figures_beside(&page)).unwrap()).unwrap();
        let advice = "run `cargo xtask bench --render`";
        assert!(rendered.text == text, "{advice}");
        for (name, chart) in rendered.charts {
            assert!(
                fs::read_to_string(page.with_file_name(name)).unwrap() == chart,
                "{advice}"
            );
        }
    }
}
