//! Whatever is decoded here, `iced-x86` decodes alike.

use crate::{Decoded, any, common, decode};

/// Returns whether it was decoded here.
fn agrees(bytes: &[u8]) -> bool {
    let Some(own) = common::decode(bytes.first_chunk().unwrap(), 0x1000) else {
        return false;
    };
    // To suspect the red zone too often only rules a kind of patch out.
    let careful = any::decode(bytes, 0x1000).map(|it| Decoded {
        reaches_below_stack: it.reaches_below_stack || own.reaches_below_stack,
        ..it
    });
    assert_eq!(Some(own), careful, "{:02x?}", &bytes[..own.length.into()]);
    true
}

#[test]
fn each_opcode_with_each_mod_rm_and_the_usual_prefixes() {
    let tails = [
        [0x24, 0x80, 0, 0, 0x80],
        [0x0d, 1, 0, 0, 0],
        [0, 0, 0, 0, 0],
        [0, 2, 0, 0, 0],
    ];
    let mut known = 0;
    for legacy in [
        &[][..],
        &[0x66],
        &[0xf2],
        &[0xf3],
        &[0xf0],
        &[0x64],
        &[0x66, 0xf3],
        &[0xf0, 0x66],
    ] {
        for rex in [
            &[][..],
            &[0x40],
            &[0x41],
            &[0x42],
            &[0x44],
            &[0x48],
            &[0x49],
            &[0x4f],
        ] {
            for escape in [&[][..], &[0x0f]] {
                let mut bytes = [legacy, rex, escape, &[0; 15]].concat();
                let at = bytes.len() - 15;
                for pair in 0..=u16::MAX {
                    bytes[at..][..2].copy_from_slice(&pair.to_be_bytes());
                    for tail in tails {
                        bytes[at + 2..][..5].copy_from_slice(&tail);
                        known += usize::from(agrees(&bytes));
                    }
                }
            }
        }
    }
    assert!(known > 10_000_000, "{known}");
}

#[test]
fn every_offset_of_a_real_program() {
    let program = std::fs::read("/bin/sh").unwrap();
    let known = program.windows(15).filter(|bytes| agrees(bytes));
    assert!(known.count() > program.len() / 2);
}

#[test]
fn a_stack_frame_without_locals_below_it_leaves_the_red_zone_idle() {
    for (bytes, reaches) in [
        (&[0x48, 0x83, 0xec, 0x28][..], false),
        (&[0x48, 0x89, 0x7c, 0x24, 0x08], false),
        (&[0x48, 0x89, 0x7c, 0x24, 0xf8], true),
        (&[0x48, 0x89, 0xe5], true),
    ] {
        assert_eq!(
            decode(bytes, 0).unwrap().reaches_below_stack,
            reaches,
            "{bytes:02x?}"
        );
        assert_eq!(decode(&bytes[..bytes.len() - 1], 0), None);
    }
}
