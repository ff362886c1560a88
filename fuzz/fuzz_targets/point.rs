#![no_main]

use syscomb_policy::Point;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<Point>() {
        Ok(point) => drop(point.to_string()),
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
});
