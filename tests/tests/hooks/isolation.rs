//! A hook may use libc wherever the call came from. The hazard programs check the registers.

use syscomb_tests::*;

use crate::hooked;

#[track_caller]
fn survives(arguments: &[&str], spins: u32) {
    let hook = compile_hook("programs/hooks/heavy.c");
    for rewrite in ["on", "off"] {
        let mut command = hooked(&hook, compile("programs/hooks/busy.c"));
        command.args(arguments).env("SYSCOMB_REWRITE", rewrite);
        command.env("HOOK_SPINS", spins.to_string());
        command.run().assert_success();
    }
}

#[test]
fn calls_from_inside_malloc() {
    survives(&["malloc"], 0);
}

#[test]
fn a_fork_while_other_threads_are_in_the_hook() {
    survives(&["fork"], 0);
}

#[test]
fn threads_that_come_and_go_leak_nothing() {
    survives(&["threads"], 0);
}

#[test]
fn under_a_timer_each_call_is_shown_once_and_never_from_inside_the_hook() {
    survives(&["timer", "2000"], 0);
    survives(&["timer", "300"], 20_000);
}

#[test]
fn real_programs_run_under_a_hook_that_makes_every_call() {
    let Some(python) = tool("python3") else {
        return;
    };
    let code = "import subprocess, threading
work = lambda: print(subprocess.check_output('echo abc | tr a-c x-z', shell=True).decode(), end='')
thread = threading.Thread(target=work); thread.start(); thread.join()";
    for hook in [forwarding_hook(), compile_hook("programs/hooks/heavy.c")] {
        let outcome = hooked(&hook, &python).args(["-c", code]).run();
        outcome.assert_success().assert_stdout("xyz\n");
    }
}

#[test]
fn a_hook_that_only_looks_plain_has_everything_saved() {
    let cases = [
        ("pcmpeqb %%xmm5, %%xmm5", "registers/vector"),
        ("fninit", "registers/floating_point"),
        ("mov %%fs:0, %%rax", "tasks/own_fs"),
    ];
    for (instruction, hazard) in cases {
        let hook = Source::new("programs/hooks/hiding.c").shared();
        let hook = hook.flags(&[&format!("-DHIDDEN=\"{instruction}\"")]);
        let program = Source::new(&format!("hazards/{hazard}.c"));
        let program = program.flags(&["-O1", "-fno-stack-protector", "-Wl,-z,now"]);
        Trial::of(&mut hooked(&hook.compile(), program.compile()), "").assert_success();
    }
}
