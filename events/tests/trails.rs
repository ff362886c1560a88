//! Trails against the plain history that they stand for.
#![forbid(unsafe_code)]

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use syscomb_events::{Flaw, Mark, Region};

fn marks() -> impl Strategy<Value = Mark> {
    prop_oneof![
        1 => (1..3u16).prop_map(Mark::State),
        6 => (0..4u16).prop_map(Mark::Call),
        2 => (0..2u16).prop_map(Mark::Routine),
    ]
}

/// The latest first and each once, up to a point that is sure to stay.
fn deciding_marks(history: &[Mark]) -> Vec<Mark> {
    let mut marks = Vec::new();
    for &mark in history.iter().rev() {
        if !marks.contains(&mark) {
            marks.push(mark);
        }
        if matches!(mark, Mark::State(_)) {
            break;
        }
    }
    marks
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn histories_share_a_trail_exactly_when_no_choice_of_points_tells_them_apart(
        history in prop::collection::vec(marks(), 1..200),
    ) {
        let region = Region::leaked();
        let trails = &region.learned().trails;
        let (mut trail, mut by_marks, mut by_trail) = (0, BTreeMap::new(), BTreeMap::new());
        trails.record_birth(trail);
        for length in 1..=history.len() {
            let from = trail;
            trail = trails.pass(from, history[length - 1]);
            prop_assert!(from == trail || trails.steps().any(|step| step == (from, trail)));
            prop_assert_eq!(trails.latest(trail), Some(history[length - 1]));
            let marks = deciding_marks(&history[..length]);
            prop_assert_eq!(*by_marks.entry(marks.clone()).or_insert(trail), trail);
            prop_assert_eq!(&*by_trail.entry(trail).or_insert(marks.clone()), &marks);
        }
        prop_assert_eq!((trails.threads(0), trails.threads(trail)), (0, 1));
        prop_assert!(!trails.has_overflowed());
    }
}

#[test]
fn running_out_of_room_shows() {
    let region = Region::leaked();
    let learned = region.learned();
    for number in 0..3000 {
        learned.trails.pass(0, Mark::Call(number));
        learned
            .concurrent_states
            .record([number.into()].into_iter());
    }
    assert!(learned.trails.has_overflowed());
    assert!(learned.concurrent_states.all().is_none());
}

#[test]
fn a_routine_keeps_its_index_and_one_whose_path_does_not_fit_is_left_out() {
    let region = Region::leaked();
    let routines = &region.learned().routines;
    let index = routines.index_of(b"/bin/app", 0x10).unwrap();
    routines.record_flaw(index, Flaw::Early);
    assert_ne!(routines.index_of(&[b'/'; 1 << 16], 0x10), Some(index));
    assert_eq!(routines.index_of(b"/bin/app", 0x10), Some(index));
    let all = routines.all();
    let all: Vec<_> = all
        .map(|(index, routine)| (index, routine.path, routine.address, routine.flaw))
        .collect();
    assert_eq!(all, [(index, b"/bin/app".into(), 0x10, Some(Flaw::Early))]);
}
