//! Times of day, from the clocks that the library and the kernel can read.

use std::time::{Duration, SystemTime};

use nix::time::{ClockId, clock_gettime};
use syscomb_events::cycles;

/// Nanoseconds since 1970.
pub(super) type Time = u64;

#[derive(Clone, Copy)]
struct Reading {
    cycles: u64,
    monotonic: u64,
    time: Time,
}

impl Reading {
    /// The quickest of a few, as the thread may lose the processor between two clocks.
    fn now() -> Reading {
        let nanoseconds = |time: Duration| time.as_nanos() as u64;
        let readings = [(); 2].map(|()| {
            let reading = Reading {
                cycles: cycles(),
                monotonic: clock_gettime(ClockId::CLOCK_MONOTONIC)
                    .map_or(0, |time| nanoseconds(time.into())),
                time: SystemTime::UNIX_EPOCH.elapsed().map_or(0, nanoseconds),
            };
            (cycles().abs_diff(reading.cycles), reading)
        });
        let [first, second] = readings;
        if first.0 < second.0 {
            first.1
        } else {
            second.1
        }
    }
}

pub(super) struct Clock {
    first: Reading,
    latest: Reading,
    nanoseconds_per_cycle: f64,
}

impl Clock {
    pub(super) fn new() -> Clock {
        let first = Reading::now();
        Clock {
            first,
            latest: first,
            nanoseconds_per_cycle: 0.0,
        }
    }

    pub(super) fn update(&mut self) {
        self.latest = Reading::now();
        let cycles = self.latest.cycles.saturating_sub(self.first.cycles).max(1);
        let nanoseconds = self.latest.monotonic.saturating_sub(self.first.monotonic);
        self.nanoseconds_per_cycle = nanoseconds as f64 / cycles as f64;
    }

    /// As of the last update.
    pub(super) fn now(&self) -> Time {
        self.latest.time
    }

    pub(super) fn of_monotonic(&self, nanoseconds: u64) -> Time {
        self.after(
            nanoseconds
                .wrapping_sub(self.latest.monotonic)
                .cast_signed(),
        )
    }

    /// An event without a time gets that of its arrival.
    pub(super) fn of_cycles(&self, cycles: u64) -> Time {
        if cycles == 0 {
            return self.now();
        }
        let ahead = cycles.wrapping_sub(self.latest.cycles).cast_signed();
        self.after((ahead as f64 * self.nanoseconds_per_cycle) as i64)
    }

    fn after(&self, nanoseconds: i64) -> Time {
        self.latest.time.saturating_add_signed(nanoseconds)
    }
}
