#![no_main]

use syscomb_session::handover::{HANDOVER, Handover};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(encoded) = Handover::decode(bytes).map(|handover| handover.encode()) {
        let value = encoded[HANDOVER.len()..].split(|&byte| byte == 0).next();
        let again = value.and_then(Handover::decode);
        assert_eq!(again.map(|handover| handover.encode()), Some(encoded));
    }
});
