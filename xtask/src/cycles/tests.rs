use super::*;

/// `lib.rs` declares `a` and `b`, and re-exports `a::A`.
fn cycles_in(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let root = ("lib.rs", "mod a; mod b; pub use a::A; struct Root;");
    for (name, text) in [root].iter().chain(files) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    cycles(&folder.path().join("lib.rs")).unwrap()
}

const A: (&str, &str) = ("a.rs", "use crate::b::B; pub struct A(B);");

#[test]
fn the_workspace_has_no_cycles() -> Result<()> {
    run(cargo::workspace())
}

#[test]
fn every_way_to_name_an_item_closes_a_cycle() {
    for added in [
        "use crate::a::A;",
        "use crate::{a::{A as Other}};",
        "use crate::A;",
        "use crate::a; fn f(_: a::A) {}",
        "use crate::a::*; fn f(_: A) {}",
        "use super::*; fn f(_: A) {}",
        "pub use crate::a::A; fn f(_: A) {}",
        "fn f() { super::a::A::new(); }",
        "fn f() { use crate::a::{self as other}; other::A::new(); }",
        "fn f() { assert!(crate::A::IS); }",
        "macro_rules! m { () => { $crate::A } }",
        "mod inline { use super::super::A; }",
    ] {
        assert_eq!(
            cycles_in(&[A, ("b.rs", &format!("pub struct B; {added}"))]),
            ["a cycle among files\n    crate::a uses crate::b::B\n    crate::b uses crate::a::A\n"],
            "{added}"
        );
    }
}

#[test]
fn declarations_re_exports_and_tests_close_none() {
    for added in [
        "use crate::Root;",
        "pub use crate::a::A;",
        "use other_crate::a::A;",
        "/// [`crate::a::A`]\nfn f(a: u8) {}",
        "#[cfg(test)] mod tests { use crate::A; }",
        "#[test] fn t() { crate::A::new(); }",
    ] {
        let found = cycles_in(&[A, ("b.rs", &format!("pub struct B; {added}"))]);
        assert!(found.is_empty(), "{added}: {found:?}");
    }
}

#[test]
fn a_parent_and_its_child_can_form_one() {
    let found = cycles_in(&[
        ("a/mod.rs", "mod child; pub struct A; fn f() { child::g() }"),
        ("a/child.rs", "pub fn g(_: super::A) {}"),
        ("b.rs", ""),
    ]);
    assert!(found[0].contains("crate::a uses crate::a::child::g"));
}

#[test]
fn folders_can_form_one_though_their_files_do_not() {
    let found = cycles_in(&[
        ("a/mod.rs", "mod high; pub struct A;"),
        ("a/high.rs", "use crate::b::B;"),
        ("b.rs", "pub struct B(crate::A);"),
    ]);
    assert_eq!(found.len(), 1);
    assert!(found[0].starts_with("a cycle among the children of crate\n"));
}
