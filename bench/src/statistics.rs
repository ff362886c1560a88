//! Medians and their spread.
#![forbid(unsafe_code)]

use serde::{Deserialize, Serialize};

/// The quartiles of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    /// The sample must not be empty.
    pub fn of(sample: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted = Vec::from_iter(sample);
        sorted.sort_by(f64::total_cmp);
        let [low, median, high] = [0.25, 0.5, 0.75].map(|share| {
            let place = (sorted.len() - 1) as f64 * share;
            let (below, above) = (sorted[place as usize], sorted[place.ceil() as usize]);
            // Finer digits are noise, and would only swell the stored file.
            ((below + (above - below) * place.fract()) * 1e4).round() / 1e4
        });
        Self { low, median, high }
    }

    /// Round by round, so that what slows a whole round down cancels out.
    pub fn of_ratios(own: &[f64], base: &[f64]) -> Self {
        Self::of(own.iter().zip(base).map(|(own, base)| own / base))
    }

    /// Half the width of the median's 95% interval, as in a notched box plot.
    pub fn margin(&self, rounds: usize) -> f64 {
        1.58 * (self.high - self.low) / (rounds as f64).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::Spread;

    fn parts(spread: Spread) -> [f64; 3] {
        [spread.low, spread.median, spread.high]
    }

    #[test]
    fn quartiles_are_interpolated_and_ignore_outliers() {
        assert_eq!(parts(Spread::of([7.0])), [7.0; 3]);
        assert_eq!(parts(Spread::of([4.0, 1.0, 3.0, 2.0])), [1.75, 2.5, 3.25]);
        assert_eq!(
            parts(Spread::of([1e9, 1.0, 3.0, 2.0, 4.0])),
            [2.0, 3.0, 4.0]
        );
    }

    #[test]
    fn drift_cancels_out_of_ratios() {
        let ratios = Spread::of_ratios(&[110.0, 330.0, 55.0], &[100.0, 300.0, 50.0]);
        assert_eq!(parts(ratios), [1.1; 3]);
    }
}
