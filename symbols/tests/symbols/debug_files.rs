use std::fs;
use std::os::unix::ffi::OsStrExt;

use syscomb_symbols::{Files, HostFiles, find_symbol, function_at};

use crate::Built;

const SOURCE: &str = "static void hidden(void) {} int main(void) { hidden(); return STATUS; }";

/// A stripped `out` with its `out.debug`, an `other.debug` from another build,
/// and the address of `hidden`.
fn stripped(build_id: &str) -> (Built, Vec<u64>) {
    let compile = format!("cc -Wall -Werror -Wl,--build-id={build_id} a.c");
    let script = format!("{compile} -DSTATUS=0 -o out; {compile} -DSTATUS=1 -g -o other.debug");
    let built = Built::new("a.c", SOURCE, &script);
    let hidden = built.nm("hidden");
    built.shell(
        "objcopy --only-keep-debug out out.debug
         objcopy --strip-all --add-gnu-debuglink=out.debug out",
    );
    (built, hidden)
}

#[test]
fn a_debug_link_is_followed_only_to_the_same_build() {
    for build_id in ["sha1", "none"] {
        let (built, hidden) = stripped(build_id);
        assert_eq!(built.find("hidden"), hidden);
        let path = built.path("out");
        let function = function_at(
            &HostFiles,
            path.as_os_str().as_bytes(),
            &built.bytes(),
            hidden[0],
        );
        assert_eq!(function, Some(("hidden".into(), 0)));

        built.shell("mkdir .debug; mv out.debug .debug; mv other.debug out.debug");
        assert_eq!(built.find("hidden"), hidden);
        built.shell("rm -r .debug");
        assert_eq!(built.find("hidden"), []);
    }
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    struct Installed(Vec<u8>);
    impl Files for Installed {
        type Bytes = Vec<u8>;
        fn map(&self, path: &[u8]) -> Option<Vec<u8>> {
            (path == b"/usr/lib/debug/.build-id/0a/0b0c0d.debug").then(|| self.0.clone())
        }
    }
    let (built, hidden) = stripped("0x0a0b0c0d");
    let files = Installed(fs::read(built.path("out.debug")).unwrap());
    let found = find_symbol(&files, b"/bin/out", &built.bytes(), "hidden").unwrap();
    assert_eq!([found[0].address], hidden[..]);
}

#[test]
fn a_fifo_in_place_of_the_debug_file_does_not_block() {
    let (built, _) = stripped("sha1");
    built.shell("rm out.debug; mkfifo out.debug");
    assert_eq!(built.find("hidden"), []);
}
