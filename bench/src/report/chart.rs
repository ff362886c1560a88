//! Ratios to native as dots on a logarithmic axis, each with a line through its quartiles.

use svg::Document;
use svg::node::element::{Circle, Line, Rectangle, Text};

use super::figures;
use crate::contender::{BOTH, Contender};
use crate::statistics::Spread;

const WIDTH: f64 = 760.0;
const LEFT: f64 = 255.0;
const RIGHT: f64 = WIDTH - 60.0;
const LINE: f64 = 22.0;
const TICKS: [f64; 21] = [
    0.1, 0.5, 0.8, 0.9, 0.95, 1.0, 1.05, 1.1, 1.2, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 100.0,
    200.0, 500.0, 1e3, 1e4,
];
/// The least room for a tick's label.
const GAP: f64 = 36.0;

pub struct Dot<'a> {
    pub label: String,
    pub contender: &'a str,
    pub ratio: Spread,
}

fn colour(contender: &str) -> &'static str {
    let layers = [
        Contender::Seccomp,
        Contender::Interposer,
        Contender::SlowPath,
    ];
    match contender {
        BOTH => "#c2410c",
        _ if layers.iter().any(|layer| layer.name() == contender) => "#1d4ed8",
        _ => "#6b7280",
    }
}

fn text(words: &str, x: f64, y: f64, anchor: &str) -> Text {
    Text::new(words)
        .set("x", x)
        .set("y", y + 4.0)
        .set("text-anchor", anchor)
}

fn line(from: (f64, f64), to: (f64, f64), colour: &str) -> Line {
    let start = Line::new().set("x1", from.0).set("y1", from.1);
    start.set("x2", to.0).set("y2", to.1).set("stroke", colour)
}

pub fn draw(dots: &[Dot]) -> String {
    let lowest = dots.iter().map(|dot| dot.ratio.low).fold(1.0, f64::min);
    let highest = dots.iter().map(|dot| dot.ratio.high).fold(1.1, f64::max);
    let x = |ratio: f64| (LEFT + (RIGHT - LEFT) * (ratio / lowest).log(highest / lowest)).round();
    let bottom = LINE * (dots.len() + 1) as f64;
    let height = bottom + 2.2 * LINE;
    let mut chart = Document::new()
        .set("viewBox", (0, 0, WIDTH, height.round()))
        .set("width", WIDTH)
        .set("font-family", "sans-serif")
        .set("font-size", 13)
        .add(
            Rectangle::new()
                .set("width", "100%")
                .set("height", "100%")
                .set("fill", "white"),
        )
        .add(text(
            "ratio to native (logarithmic)",
            f64::midpoint(LEFT, RIGHT),
            bottom + 1.5 * LINE,
            "middle",
        ));

    let mut labelled: Vec<f64> = Vec::new();
    // Round numbers get the room first.
    for tick in [1.0, 10.0, 100.0, 2.0].into_iter().chain(TICKS) {
        let place = x(tick);
        if (lowest..=highest).contains(&tick)
            && labelled.iter().all(|other| (other - place).abs() >= GAP)
        {
            labelled.push(place);
            let shade = if tick == 1.0 { "#111827" } else { "#e5e7eb" };
            chart = chart
                .add(line((place, LINE / 2.0), (place, bottom), shade))
                .add(text(
                    &tick.to_string(),
                    place,
                    bottom + LINE / 2.0,
                    "middle",
                ));
        }
    }
    for (index, dot) in dots.iter().enumerate() {
        let (y, ratio, colour) = (LINE * (index + 1) as f64, dot.ratio, colour(dot.contender));
        chart = chart
            .add(text(&dot.label, LEFT - 14.0, y, "end").set("fill", colour))
            .add(line((x(ratio.low), y), (x(ratio.high), y), colour).set("stroke-width", 2))
            .add(
                Circle::new()
                    .set("cx", x(ratio.median))
                    .set("cy", y)
                    .set("r", 4)
                    .set("fill", colour),
            )
            .add(text(
                &figures::number(ratio.median),
                x(ratio.high) + 9.0,
                y,
                "start",
            ));
    }
    chart.to_string() + "\n"
}
