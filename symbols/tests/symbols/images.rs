use std::fs;

use syscomb_symbols::{Image, Script, classify, is_shared_library, reader_of};

use crate::Built;

fn image_of(bytes: &[u8]) -> Image {
    classify(reader_of(bytes))
}

fn linked(flags: &str) -> Vec<u8> {
    let script = format!("cc -Wall -Werror -nostdlib {flags} a.c -o out");
    Built::new("a.c", "void _start(void) {}", &script).bytes()
}

#[test]
fn programs_are_told_apart_by_their_loader() {
    for (flags, image) in [
        ("-pie", Image::Glibc),
        ("-static", Image::Static),
        ("-static-pie", Image::Static),
        ("-pie -Wl,-I/lib/ld-musl-x86_64.so.1", Image::OtherLoader),
        ("-static -m32", Image::Foreign),
        ("-c", Image::OtherElf),
    ] {
        assert_eq!(image_of(&linked(flags)), image, "{flags}");
    }
    let loader = fs::read("/lib64/ld-linux-x86-64.so.2").unwrap();
    assert_eq!(image_of(&loader), Image::GlibcLoader);
    assert_eq!(image_of(&linked("-pie")[..100]), Image::OtherElf);
}

#[test]
fn scripts_are_read_as_the_kernel_reads_them() {
    let too_long = format!("#!/{}", "a".repeat(300));
    for (script, expected) in [
        ("#!/bin/sh\n", Some("/bin/sh")),
        ("#! \t/usr/bin/env python3\n", Some("/usr/bin/env")),
        ("#!/bin/sh", Some("/bin/sh")),
        ("#!/bin/sh\r\n", Some("/bin/sh\r")),
        ("#! \n/bin/sh", None),
        ("#!", None),
        ("echo\n", None),
        ("", None),
        (&too_long, None),
    ] {
        let line = std::array::from_fn(|at| script.as_bytes().get(at).copied().unwrap_or(0));
        let parsed = Script::parse(line);
        let interpreter = parsed.as_ref().map(|it| it.interpreter().to_str().unwrap());
        assert_eq!(
            image_of(script.as_bytes()) == Image::Script,
            expected.is_some()
        );
        assert_eq!(interpreter, expected, "{script:?}");
    }
}

#[test]
fn only_a_whole_library_can_be_preloaded() {
    let library = linked("-shared");
    assert!(is_shared_library(&library));
    assert!(!is_shared_library(&library[..library.len() / 2]));
    for flags in ["-pie", "-static", "-shared -m32"] {
        assert!(!is_shared_library(&linked(flags)), "{flags}");
    }
}

#[test]
fn the_build_id_is_the_linkers_also_without_sections() {
    let linked = |id: &str| {
        let script = format!("cc main.c -Wl,--build-id={id} -o out");
        crate::Built::new("main.c", "int main(void) {}", &script).bytes()
    };
    let mut elf = linked("0x00c0ffee");
    assert_eq!(syscomb_symbols::build_id(&elf).unwrap(), "00c0ffee");
    // e_shoff
    elf[40..48].fill(0);
    assert_eq!(syscomb_symbols::build_id(&elf).unwrap(), "00c0ffee");
    assert_eq!(syscomb_symbols::build_id(&linked("none")), None);
}
