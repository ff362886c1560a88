//! The transition points: `bench_point_N` leads to state N.

use std::hint::black_box;

macro_rules! points {
    ($($state:literal)*) => {
        [$({
            #[unsafe(export_name = concat!("bench_point_", $state))]
            #[inline(never)]
            extern "C" fn point() {
                black_box(black_box($state as u64) + 1);
            }
            point as extern "C" fn()
        }),*]
    };
}

static POINTS: [extern "C" fn(); 39] = points!(
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20
    21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39
);

pub fn of_state(state: usize) -> extern "C" fn() {
    POINTS[state - 1]
}
