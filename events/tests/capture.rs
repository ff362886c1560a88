//! What is copied from behind a call's arguments.
#![forbid(unsafe_code)]

use syscomb_events::{CAPTURE_LIMIT, Outcome, capture, pieces};

/// Where the pretended memory starts. Nothing else can be read.
const BASE: u64 = 0x1000;

fn copy(number: i64, args: [u64; 6], result: i64, memory: &[u8], room: usize) -> Vec<u8> {
    let read = |address: u64, buffer: &mut [u8]| {
        let source = memory
            .get(address.wrapping_sub(BASE) as usize..)
            .unwrap_or_default();
        let length = source.len().min(buffer.len());
        buffer[..length].copy_from_slice(&source[..length]);
        length
    };
    let mut out = vec![0xaa; room];
    let length = capture(
        number as u32,
        &args,
        Outcome::Returned(result),
        read,
        &mut out,
    );
    out[..length].to_vec()
}

fn second(number: i64, args: [u64; 2], result: i64, memory: &[u8]) -> Option<(Vec<u8>, bool)> {
    let captured = copy(
        number,
        [0, args[0], args[1], 0, 0, 0],
        result,
        memory,
        CAPTURE_LIMIT,
    );
    pieces(&captured)[1].map(|piece| (piece.bytes.to_vec(), piece.truncated))
}

fn whole(bytes: &[u8]) -> Option<(Vec<u8>, bool)> {
    Some((bytes.to_vec(), false))
}

fn cut(bytes: &[u8]) -> Option<(Vec<u8>, bool)> {
    Some((bytes.to_vec(), true))
}

fn words_then(words: &[u64], bytes: &[u8]) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .chain(bytes.iter().copied())
        .collect()
}

#[test]
fn paths_are_whole_up_to_the_kernels_limit() {
    for length in [0, 1, 127, 128, 129, 4095] {
        let path = vec![b'a'; length];
        assert_eq!(
            second(
                libc::SYS_openat,
                [BASE, 0],
                3,
                &[&path, &b"\0rest"[..]].concat()
            ),
            whole(&path)
        );
    }
    assert_eq!(
        second(libc::SYS_openat, [BASE, 0], 3, &[b'a'; 5000]),
        cut(&[b'a'; 4096])
    );
    assert_eq!(
        second(libc::SYS_openat, [BASE, 0], 3, b"no end"),
        cut(b"no end")
    );
    assert_eq!(second(libc::SYS_openat, [1, 0], 3, b"a\0"), None);
}

#[test]
fn a_read_shows_only_what_the_kernel_wrote() {
    assert_eq!(
        second(libc::SYS_read, [BASE, 9], 3, b"newsecret"),
        whole(b"new")
    );
    assert_eq!(second(libc::SYS_read, [BASE, 9], -11, b"secret"), None);
    assert_eq!(
        second(libc::SYS_read, [BASE, 99], 99, &[1; 99]),
        cut(&[1; 64])
    );
}

#[test]
fn vectors_are_joined() {
    let memory = words_then(&[BASE + 48, 2, 0, 0, BASE + 51, 3], b"ab-cde");
    assert_eq!(
        second(libc::SYS_writev, [BASE, 3], 5, &memory),
        whole(b"abcde")
    );
    assert_eq!(
        second(libc::SYS_readv, [BASE, 3], 3, &memory),
        whole(b"abc")
    );
}

#[test]
fn an_argv_keeps_its_boundaries() {
    let memory = words_then(&[BASE + 32, BASE + 34, BASE + 35, 0], b"sh\0-c\0");
    assert_eq!(
        second(libc::SYS_execve, [BASE, 0], 0, &memory),
        whole(b"sh\0\0-c\0")
    );
}

#[test]
fn any_call_on_any_memory_stays_inside_any_buffer() {
    let pointers = words_then(&[BASE + 8; 3000], b"");
    for memory in [&pointers[..], &[0xff; 30_000]] {
        for number in 0..520 {
            for room in [0, 3, 4, 5, 133, 2 * CAPTURE_LIMIT] {
                for value in [BASE, u64::MAX] {
                    let captured = copy(
                        number,
                        [BASE, BASE, value, BASE, BASE, value],
                        i64::MAX,
                        memory,
                        room,
                    );
                    let framed = pieces(&captured)
                        .into_iter()
                        .flatten()
                        .map(|piece| 4 + piece.bytes.len());
                    assert_eq!(framed.sum::<usize>(), captured.len());
                    assert!(captured.len() <= CAPTURE_LIMIT);
                }
            }
        }
    }
}
