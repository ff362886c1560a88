//! What a hook can do with a call, and what the policy then makes of it.

use std::path::PathBuf;

use syscomb_tests::*;

use crate::hooked;

pub fn scripted() -> PathBuf {
    compile_hook("programs/hooks/scripted.c")
}

fn bare(script: &str, steps_script: &str) -> Trial {
    Trial::of(
        hooked(&scripted(), steps()).env("HOOK", script),
        steps_script,
    )
}

fn under(policy: &Policy, action: &str, script: &str, steps_script: &str) -> Trial {
    let (scratch, hook) = (Scratch::new(), scripted());
    let options = ["--action", action, "--hook", hook.to_str().unwrap()];
    let mut command = enforce(&policy.save(&scratch), &options);
    Trial::of(command.arg(steps()).env("HOOK", script), steps_script)
}

#[test]
fn it_sees_the_calls_that_it_asked_for_and_no_others() {
    let trial = bare("pass", "mkdir a pid symlink s mkdir b thread [ mkdir c ]");
    trial.assert_made("a b c s").assert_stdout_has("seen 3\n");
}

#[test]
fn an_answered_call_does_not_run() {
    let trial = bare("answer", "mkdir a mkdir b");
    trial
        .assert_made("")
        .assert_stdout("a: ok\nb: ok\nseen 2\n");
    let trial = bare("fail", "mkdir a");
    trial.assert_made("").assert_stdout("a: EDQUOT\nseen 1\n");
}

#[test]
fn it_changes_arguments_and_memory() {
    let trial = bare("rename", "mkdir a mkdir b");
    (trial.assert_made("renamed")).assert_stdout("a: ok\nb: EEXIST\nseen 2\n");
    bare("edit", "mkdir abc mkdir def").assert_made("Xbc Xef");
}

#[test]
fn it_makes_the_call_and_sees_the_result() {
    let trial = bare("make", "mkdir a mkdir a");
    (trial.assert_made("a")).assert_stdout("a: ok\na: EEXIST\nsaw 0\nsaw -17\nseen 2\n");
}

#[test]
fn it_comes_before_the_verdict() {
    let policy = Policy::denying_after("serve", &["mkdir"]);
    let trial = under(&policy, "kill", "answer", "serve mkdir a");
    trial.assert_made("").assert_success();
    for script in ["pass", "rename", "make"] {
        let trial = under(&policy, "errno", script, "serve mkdir a");
        trial.assert_made("").assert_stdout_has("a: EPERM");
        trial.assert_stderr_has("make_directory");
        let trial = under(&policy, "kill", script, "serve mkdir a");
        trial.assert_made("").assert_killed();
    }
}

#[test]
fn the_changed_arguments_are_what_is_judged() {
    let only_with_mode = |mode: u32| {
        let entry = json!({"name": "mkdir", "args": [{"index": 1, "op": "eq", "value": mode}]});
        Policy::seccomp([State::everything_but("startup", &["mkdir"]).with(entry)])
    };
    under(&only_with_mode(0o700), "errno", "mode", "mkdir a").assert_made("a");
    under(&only_with_mode(0o755), "errno", "mode", "mkdir a").assert_made("");
}

#[test]
fn its_own_calls_are_judged() {
    let policy = Policy::denying_after("serve", &["symlink"]);
    under(&policy, "errno", "symlink", "mkdir a").assert_made("a by_hook");
    let trial = under(&policy, "errno", "symlink", "serve mkdir a");
    trial.assert_made("a").assert_stdout_has("symlink: EPERM");
}

#[test]
fn its_own_calls_are_not_hooked_and_reach_no_point() {
    for script in ["thread", "destructor"] {
        let trial = bare(script, "mkdir a");
        (trial.assert_made(&format!("a by_{script}"))).assert_stdout_has("seen 1\n");
    }
    for probe in [json!({"syscall": "symlink"}), json!({"symbol": "symlink"})] {
        let policy = Policy::denying_after_probe(probe, &["mkdir"]);
        let trial = under(&policy, "errno", "symlink", "mkdir a symlink s mkdir b");
        trial.assert_made("a by_hook s");
    }
}

#[test]
fn the_mmap_of_its_malloc_is_not_taken_for_the_programs() {
    let policy = Policy::denying_after_probe(json!({"syscall": "mmap"}), &["mkdir"]);
    let script = format!("call {} mkdir a", libc::SYS_mmap);
    under(&policy, "errno", "allocate", &script).assert_made("a");
    under(&policy, "errno", "pass", &script).assert_made("");
}

#[test]
fn points_still_fire_when_it_makes_every_call() {
    let hook = forwarding_hook();
    let options = ["--hook", hook.to_str().unwrap()];
    let policy = Policy::denying_after_probe(json!({"syscall": "symlink"}), &["mkdir"]);
    let trial = policy.try_steps(&options, "mkdir a symlink s mkdir b");
    trial.assert_made("a s");

    let plugin = Source::new("programs/plugin.c").shared().compile();
    let script = format!("dlopen {} mkdir a plugin mkdir b", plugin.display());
    let policy = Policy::denying_after("plugin_serve", &["mkdir"]);
    policy.try_steps(&options, &script).assert_made("a");
}

#[test]
fn it_follows_forks_and_execs() {
    let hook = compile_hook("fixtures/version-1/hook/hook.c");
    let again = format!("exec {} mkdir refused mkdir old", steps().display());
    let script = format!("fork [ mkdir refused mkdir kept ] clearenv closefrom 3 {again}");
    let trial = Trial::of(&mut hooked(&hook, steps()), &script);
    trial.assert_made("kept new").assert_success();
}

#[test]
fn learn_records_what_the_hook_needs() {
    let (scratch, hook) = (Scratch::new(), scripted());
    let mut learn = syscomb();
    learn.args(["learn", "-o", &scratch.arg("policy"), "--hook"]);
    learn
        .arg(&hook)
        .arg("--")
        .arg(steps())
        .env("HOOK", "symlink");
    let script = format!("exec {} mkdir a mkdir b", steps().display());
    Trial::of(&mut learn, &script).assert_stdout_has("seen 2\n");

    let options = ["--action", "kill", "--hook", hook.to_str().unwrap()];
    let mut run = enforce(&scratch.path("policy"), &options);
    let trial = Trial::of(run.arg(steps()).env("HOOK", "symlink"), &script);
    trial.assert_made("a b by_hook").assert_success();
}
