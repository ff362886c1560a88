//! Groups and imported conditions, in each layer.

use syscomb_tests::*;

use crate::import;

#[test]
fn a_group_allows_its_calls_and_no_others() {
    let serving = [
        "@basic-io",
        "@default",
        "@process",
        "@signal",
        "madvise",
        "symlink",
    ];
    let policy = Policy::seccomp([
        State::only("startup", &["@system-service"]).next(&[1]),
        State::only("serve", &serving).at("serve"),
    ]);
    let script = "mkdir a serve mkdir b thread [ mkdir c symlink d ]";
    policy.assert_lets_make("a d", &steps(), script);
}

#[test]
fn an_imported_condition_decides_by_argument() {
    let scratch = Scratch::new();
    let source = "@denylist\nmkdir: arg1 & S_IWOTH; return EACCES\n";
    let (source, policy) = (
        scratch.write("jail.policy", source),
        scratch.path("policy.json"),
    );
    import("minijail", &source, &policy).run().assert_success();
    for layers in LAYERS {
        for (mode, made) in [("750", "a"), ("752", "")] {
            let mut command = enforce(&policy, &["--layers", layers, "--action", "kill"]);
            let trial = Trial::of(command.args(["mkdir", "-m", mode]), "a");
            trial.assert_made(made).assert_code(made.is_empty().into());
        }
    }
}
