#![no_main]

use syscomb_config::Config;
use syscomb_config::handover::{HANDOVER, Handover};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(handover) = Handover::decode(bytes) {
        let encoded = handover.encode();
        let value = encoded[HANDOVER.len()..].split(|&byte| byte == 0).next();
        assert_eq!(value.and_then(Handover::decode), Some(handover));
    }
    if let Some(encoded) = Config::decode(bytes).map(Config::encode) {
        assert_eq!(Config::decode(&encoded).map(Config::encode), Some(encoded));
    }
});
