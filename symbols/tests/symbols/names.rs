use std::thread;

use syscomb_symbols::{HostFiles, SymbolError, find_symbol, function_at, is_code};

use crate::Built;

const C: &str = r#"
#include <stdio.h>
const int constant = 1;
int variable = 2;
void serve(void) {}
void preserve(void) {}
void cold(void) __asm__("serve.cold");
void cold(void) {}
void tail(void) __asm__("serve.part.0");
void tail(void) {}
void copy(void) __asm__("helper.isra.0.constprop.1");
void copy(void) {}
static void (*pick(void))(void) { return serve; }
void indirect(void) __attribute__((ifunc("pick")));
__asm__(".text\nlabel: ret");
int main(void) { int (*volatile stub)(const char *) = puts; return stub(""); }
"#;

fn c_program() -> Built {
    let script = "cc -Wall -Werror -fno-pie -no-pie -Wl,-z,noseparate-code a.c -o out";
    Built::new("a.c", C, script)
}

#[test]
fn only_the_entries_of_functions_are_found() {
    let built = c_program();
    assert_eq!(built.find("serve"), built.nm("serve"));
    assert_eq!(built.find("label"), built.nm("label"));
    assert_eq!(built.find("helper"), built.nm("helper.*"));
    assert_eq!(built.find("serve.part.0"), built.nm("serve.part.0"));
    for name in [
        "serve.cold",
        "puts",
        "constant",
        "variable",
        "serv",
        "_end",
        "",
    ] {
        assert_eq!(built.find(name), [], "{name}");
    }
    assert_eq!(
        built.try_find("indirect"),
        Err(SymbolError::Indirect("indirect".into()))
    );
}

#[test]
fn constants_in_the_executable_segment_are_not_code() {
    let built = c_program();
    assert!(is_code(&built.bytes(), built.nm("serve")[0]));
    for address in [
        built.nm("constant")[0],
        built.nm("variable")[0],
        0,
        u64::MAX,
    ] {
        assert!(!is_code(&built.bytes(), address), "{address:#x}");
    }
}

#[test]
fn every_version_is_found_by_the_bare_name_also_when_stripped() {
    let source = r#"
        __attribute__((symver("serve@V1"))) void before(void) {}
        __attribute__((symver("serve@@V2"))) void after(void) {}"#;
    let script = "echo 'V1 {}; V2 {};' > map
                  cc -Wall -Werror -shared -fPIC -Wl,--version-script=map a.c -o out";
    let built = Built::new("a.c", source, script);
    let both = built.nm("before|after");
    assert_eq!(built.find("serve"), both);
    built.shell("strip out");
    assert_eq!(built.find("serve"), both);
}

#[test]
fn cpp_names_match_with_or_without_parameters() {
    let source = "
        #include <string>
        struct THD;
        void do_command(THD *, bool) {}
        void do_command(int) {}
        namespace mongo {
          void waitForShutdown() {}
          std::string name() { return {}; }
          struct Flow { void start() const; void operator()(int); ~Flow(); };
          void Flow::start() const {}
          void Flow::operator()(int) {}
          Flow::~Flow() {}
          template <class T> unsigned twice(T) { return 2; }
          template unsigned twice<int>(int);
          namespace { __attribute__((used)) void hidden() {} }
        }
        bool operator<(mongo::Flow &, mongo::Flow &) { return true; }";
    let built = Built::new(
        "a.cc",
        source,
        "c++ -Wall -Werror -shared -fPIC a.cc -o out",
    );
    for (typed, mangled) in [
        ("do_command", "_Z10do_command.*"),
        ("do_command(THD*, bool)", "_Z10do_commandP3THDb"),
        (" do_command ( THD *,bool )", "_Z10do_commandP3THDb"),
        ("_Z10do_commandi", "_Z10do_commandi"),
        ("mongo::waitForShutdown", "_ZN5mongo15wait.*"),
        ("mongo :: waitForShutdown()", "_ZN5mongo15wait.*"),
        ("mongo::name", "_ZN5mongo4name.*"),
        ("mongo::name[abi:cxx11]()", "_ZN5mongo4name.*"),
        ("mongo::Flow::start", "_ZNK5mongo4Flow5startEv"),
        ("mongo::Flow::start() const", "_ZNK5mongo4Flow5startEv"),
        ("mongo::Flow::operator()(int)", "_ZN5mongo4FlowclEi"),
        ("mongo::Flow::~Flow", "_ZN5mongo4FlowD.Ev"),
        ("mongo::twice<int>", "_ZN5mongo5twice.*"),
        ("unsigned int mongo::twice<int>(int)", "_ZN5mongo5twice.*"),
        (
            "mongo::(anonymous namespace)::hidden",
            "_ZN5mongo.*hiddenEv",
        ),
        ("operator<", "_Zlt.*"),
    ] {
        assert_eq!(built.find(typed), built.nm(mangled), "{typed}");
    }
    for typed in [
        "waitForShutdown",
        "do_command(bool)",
        "Flow::start",
        "mongo",
    ] {
        assert_eq!(built.find(typed), [], "{typed}");
    }
    let inside = built.nm("_Z10do_commandP3THDb")[0] + 1;
    let function = function_at(&HostFiles, b"", &built.bytes(), inside);
    assert_eq!(function, Some(("do_command(THD*, bool)".into(), 1)));
}

#[test]
fn rust_names_match_with_or_without_their_hash() {
    let source = r#"
        void legacy(void) __asm__("_ZN3app6server5serve17h0123456789abcdefE.llvm.42");
        void legacy(void) {}
        void v0(void) __asm__("_RNvNtCs1234_3app6server5__stop");
        void v0(void) {}"#;
    let built = Built::new("a.c", source, "cc -Wall -Werror -shared -fPIC a.c -o out");
    assert_eq!(built.find("app::server::serve"), built.nm("_ZN3app.*"));
    assert_eq!(
        built.find("app::server::serve::h0123456789abcdef"),
        built.nm("_ZN3app.*")
    );
    assert_eq!(built.find("app::server::serve::hffffffffffffffff"), []);
    assert_eq!(built.find("app::server::_stop"), built.nm("_RNv.*"));
}

#[test]
fn contrived_names_take_a_bounded_stack() {
    let nest = |open: &str, inner: &str, close: &str| {
        format!("{}{inner}{}", open.repeat(600), close.repeat(600))
    };
    let names = [
        format!("_Z4deep{}", nest("P", "i", "")),
        format!("_Z4deep{}", nest("1aI", "i", "E")),
        format!("_Z4deep{}", nest("N1a1bI", "i", "EE")),
        format!("_Z4deep{}", nest("PFv", "i", "E")),
        format!("_Z4deepIX{}EEvv", nest("ng", "Li1E", "")),
        format!("_Z{}", nest("Z", "4deepv", "E1av")),
        format!("_RINvC4deep1f{}E", nest("R", "u", "")),
        format!("_RINvC4deep1f{}E", nest("INtC1a1b", "u", "E")),
        format!("_R{}", nest("Nv", "C4deep", "1a")),
        "_Z4deepv".to_owned(),
    ];
    let source: String = names.iter().map(|name| format!("{name}: ret\n")).collect();
    let built = Built::new("a.s", &source, "cc -shared -nostdlib a.s -o out");
    let bytes = built.bytes();
    let small = thread::Builder::new().stack_size(512 * 1024);
    let search = small.spawn(move || find_symbol(&HostFiles, b"", &bytes, "deep()").unwrap());
    let found = search.unwrap().join().unwrap();
    assert_eq!(found.len(), 1);
    assert_eq!(found[0].address, built.nm("_Z4deepv")[0]);
}

#[test]
fn a_file_that_is_cut_short_is_an_error() {
    let bytes = c_program().bytes();
    for length in (0..bytes.len()).step_by(61) {
        assert!(find_symbol(&HostFiles, b"", &bytes[..length], "serve").is_err());
    }
}
