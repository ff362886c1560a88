#![no_main]

use syscomb_formats::Inputs;
use syscomb_formats::systemd::import;
use syscomb_fuzz::{Input, MAIN, assert_loads};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert_loads(import(
        &mut Inputs::new(&Input(bytes)),
        MAIN.as_ref(),
        Default::default(),
    ));
});
