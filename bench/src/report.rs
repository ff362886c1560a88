//! Prints one benchmark's table.

use crate::benchmark::Benchmark;
use crate::name;

/// `times[contender][round]` is in nanoseconds per operation; native comes first.
pub fn print(benchmark: Benchmark, contenders: &[String], times: &[Vec<f64>]) {
    let native = &times[0];
    let title = format!("{} ({} rounds)", name(&benchmark), native.len());
    println!(
        "{title:<26}{:>8}{:>18}{:>14}",
        "ratio", "quartiles", "ns each"
    );
    for (contender, own) in contenders.iter().zip(times) {
        let ratios = own.iter().zip(native).map(|(own, native)| own / native);
        let [low, ratio, high] = quartiles(ratios.collect());
        let [_, time, _] = quartiles(own.clone());
        let spread = format!("{low:.3}-{high:.3}");
        println!("  {:<24}{ratio:>8.3}{spread:>18}{time:>14.1}", contender);
    }
    println!();
}

pub fn quartiles(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[values.len() * quarter / 4])
}
