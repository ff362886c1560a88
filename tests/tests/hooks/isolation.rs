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
    lives_beside("lock");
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

#[track_caller]
fn lives_beside(script: &str) {
    let hook = compile_hook("programs/hooks/neighbour.c");
    let mut command = hooked(&hook, compile("programs/hooks/resident.c"));
    command.env("LIBRARY", compile_hook("programs/hooks/variable.c"));
    command.env("HOOK", script).run().assert_success();
}

#[test]
fn its_threads_leave_the_programs_signals_alone() {
    lives_beside("thread");
}

#[test]
fn its_keys_are_not_the_programs() {
    lives_beside("key");

    let allocator = compile_hook("programs/hooks/keyed_malloc.c");
    let program = Source::new("programs/hooks/resident.c");
    let program = program.flags(&["-Wl,--no-as-needed", allocator.to_str().unwrap()]);
    let mut command = hooked(
        &compile_hook("programs/hooks/neighbour.c"),
        program.compile(),
    );
    command.env("HOOK", "key").run().assert_success();
}

#[test]
fn a_library_that_it_loads_as_it_starts_has_its_variables() {
    lives_beside("library");
}

#[test]
fn its_libc_knows_the_threads_id_after_a_fork() {
    lives_beside("id");
}

#[test]
fn a_large_frame_does_not_step_over_the_end_of_its_stack() {
    lives_beside("stack");
}

#[test]
fn its_libc_knows_the_processor() {
    lives_beside("cpu");
}

#[test]
fn its_malloc_knows_that_there_are_threads() {
    lives_beside("malloc");
}

#[test]
fn its_destructors_run_after_the_last_call() {
    for flags in [&["-O0"][..], &["-DFORWARDS"], &["-Wl,-z,norelro"]] {
        let hook = Source::new("programs/hooks/tally.cc").shared().flags(flags);
        let outcome = hooked(&hook.compile(), compile("programs/hooks/leaving.c")).run();
        (outcome.assert_code(3)).assert_stdout("last words\n1 write, 1 exit\n");
    }
}
