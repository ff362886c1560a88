//! The violation log, and the update that follows from it.

#![no_main]

use std::sync::LazyLock;

use syscomb_fuzz::assert_round_trips;
use syscomb_policy::Policy;
use syscomb_review::Update;

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    Policy::from_json(include_bytes!("../../tests/fixtures/version-1/policy.json")).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Update::new(&POLICY, bytes) {
        Ok(update) => assert_round_trips(&update.policy),
        Err(error) => drop(error.to_string()),
    }
});
