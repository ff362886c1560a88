//! The policy file, and the exporters behind it.

#![no_main]

use syscomb_formats::{Export, Inputs, Startup, oci, systemd};
use syscomb_fuzz::{Input, MAIN, assert_round_trips};
use syscomb_policy::{Entries, Entry, Policy, Verdict};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(policy) = Policy::from_json(bytes) else {
        return;
    };
    assert_round_trips(&policy);
    policy
        .findings()
        .iter()
        .for_each(|finding| drop(finding.to_string()));

    let exact = Export {
        startup: Startup::Nothing,
        ..Export::default()
    };
    let _ = systemd::export(&policy, exact, systemd::Conditions::Refuse);
    let Ok(exported) = oci::export(&policy, exact) else {
        return;
    };
    let file = Input(exported.result.as_bytes());
    if let Ok(copy) = oci::import(&mut Inputs::new(&file), MAIN.as_ref(), &Default::default()) {
        assert_no_wider(&copy.result, &policy);
    }
});

/// Tries the values that `source` compares with, and their neighbours.
fn assert_no_wider(copy: &Policy, source: &Policy) {
    let [copy, source] = [copy, source].map(|policy| policy.compile().states.remove(0).reachable);
    assert!(copy.numbers().all(|number| source.may_allow(number)));
    for entry in source.entries() {
        let Entry::Conditional { number, conditions } = entry else {
            continue;
        };
        for step in [0, 1, u64::MAX, 1 << 32] {
            let mut args = [0; 6];
            for condition in &conditions {
                args[usize::from(condition.index)] = condition.value.wrapping_add(step);
                let allows =
                    [&copy, &source].map(|table| table.verdict(number, &args) == Verdict::Allow);
                assert_ne!(allows, [true, false], "{number} {args:x?}");
            }
        }
    }
}
