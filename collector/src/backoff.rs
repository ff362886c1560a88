//! The falling rate at which a growing count is reported.

use std::time::{Duration, Instant};

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(3600);

pub(crate) struct Backoff {
    due: Instant,
    interval: Duration,
}

impl Backoff {
    pub(crate) fn new(now: Instant) -> Backoff {
        Backoff {
            due: now + FIRST,
            interval: FIRST,
        }
    }

    /// Whether to report now. Each yes doubles the wait for the next.
    pub(crate) fn permits(&mut self, now: Instant) -> bool {
        let permitted = now >= self.due;
        if permitted {
            self.interval = LONGEST.min(self.interval * 2);
            self.due = now + self.interval;
        }
        permitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_an_hour() {
        let start = Instant::now();
        let mut backoff = Backoff::new(start);
        let seconds: Vec<_> = (0..12_000)
            .filter(|&second| backoff.permits(start + Duration::from_secs(second)))
            .collect();
        assert_eq!(seconds[..4], [1, 3, 7, 15]);
        assert_eq!(seconds[11..], [4095, 7695, 11_295]);
    }
}
