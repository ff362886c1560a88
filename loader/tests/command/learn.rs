//! From observations to a file.

use syscomb_events::Event;
use syscomb_policy::Policy;

use crate::{Site, WAITS, call, text};

fn names(policy: &Policy, id: usize) -> Vec<&'static str> {
    let mut names: Vec<_> = policy.states()[id]
        .syscalls
        .iter()
        .map(|entry| entry.name())
        .collect();
    names.sort_unstable();
    names
}

#[test]
fn states_that_never_fired_are_left_out_and_the_rest_renumbered() {
    let site = Site::new();
    site.succeeds(
        "echo 'void one(void) {} void two(void) {}' | cc -shared -xc - -o a.so; cp a.so b.so",
    );
    let states = "--state lost=nowhere --state one=one --state idle=idle --state two=two";
    let running = site.start(&format!(
        "exec syscomb learn --exact -o o {states} -- {WAITS}"
    ));
    let [a, b] = ["a.so", "b.so"].map(|name| site.0.path().join(name).display().to_string());
    running.observe(|region| {
        let learned = region.learned();
        for (state, name) in [(0, "execve"), (2, "clone3"), (4, "read")] {
            learned.record_call(state, call(name));
        }
        for (from, to) in [(0, 2), (2, 4), (4, 2), (4, 200)] {
            learned.record_edge(from, to);
        }
        learned.record_task_in_start();
        learned.record_task_in_start();
        learned.record_task_left_start();
        learned.record_unfollowed_exec();
        region.post(&Event::PointResolved {
            state: 3,
            object: a.as_bytes(),
        });
        for (state, object) in [(2, &a), (2, &a), (4, &a), (4, &b)] {
            region.post(&Event::PointFired {
                state,
                object: object.as_bytes(),
            });
        }
    });
    let report = text(&running.finish(0).stderr);

    let policy = site.policy("o");
    let with_threads = |own: [&'static str; 2]| {
        let companions = ["clock_nanosleep", "futex", "rt_sigprocmask", "sched_yield"];
        let mut names = [&own[..], &companions].concat();
        names.sort_unstable();
        names
    };
    assert_eq!(
        [0, 1, 2].map(|id| policy.label(id)),
        ["startup", "one", "two"]
    );
    assert_eq!(names(&policy, 0), with_threads(["@exec", "execve"]));
    assert_eq!(names(&policy, 1), with_threads(["clone", "clone3"]));
    let next: Vec<_> = policy
        .states()
        .iter()
        .map(|state| &state.next[..])
        .collect();
    assert_eq!(next, [[1], [2], [1]]);
    let point = |id: usize| policy.states()[id].probe.as_ref().unwrap().to_string();
    assert_eq!([point(1), point(2)], [format!("{a}:one"), "two".to_owned()]);
    for piece in [
        "two      5    11        one   two",
        "nowhere of state \"lost\" never resolved",
        "idle never fired: no thread reached it",
        "1 thread never left the start",
        "1 exec could not be followed",
    ] {
        assert!(report.contains(piece), "{report}");
    }
}

#[test]
fn the_old_file_stays_when_nothing_is_learned() {
    let site = Site::new();
    site.write("o", "old");
    site.exits("syscomb learn -o o -- true", 125, "nothing was learned");
    site.exits("syscomb learn -o o -- absent", 127, "cannot run");
    assert_eq!(site.read("o"), "old");
    assert_eq!(site.succeeds("ls -A"), "bin\no\np.json\n");
}

#[test]
fn an_output_that_cannot_be_written_starts_nothing() {
    let site = Site::new();
    for output in [
        "no/such",
        "bin",
        "new/",
        "p.json/o",
        "/proc/o",
        "/dev/fd/9",
        "/dev/stdin",
        "loop",
    ] {
        let script =
            format!("ln -sf loop loop; syscomb learn -o {output} -- touch ran < p.json; rm loop");
        site.exits(&script, 125, "cannot write the policy");
        site.succeeds("rm loop; test ! -e ran");
    }
}

#[test]
fn a_link_and_the_mode_of_its_target_survive() {
    let site = Site::new();
    site.succeeds(
        "mkdir d; echo old > d/real; chmod 640 d/real; ln -s real d/link; ln d/real reader",
    );
    let running = site.start(&format!("exec syscomb learn --exact -o d/link -- {WAITS}"));
    running.observe_a_call();
    running.finish(0);
    assert_eq!(names(&site.policy("d/real"), 0), ["read"]);
    assert_eq!(
        site.succeeds("readlink d/link; stat -c %a d/real; cat reader"),
        "real\n640\nold\n"
    );
}

#[test]
fn a_descriptor_is_written_through() {
    let site = Site::new();
    let running = site.start(&format!(
        "exec syscomb learn --exact -o /dev/stdout -- {WAITS}"
    ));
    running.observe_a_call();
    assert_eq!(
        names(&Policy::from_json(&running.finish(0).stdout).unwrap(), 0),
        ["read"]
    );

    site.write("log", "before\n");
    let running = site.start(&format!(
        "exec syscomb learn --exact -o /dev/fd/3 -- {WAITS} 3>> log"
    ));
    running.observe_a_call();
    running.finish(0);
    assert!(site.read("log").starts_with("before\n{"));

    // This reader is a child of syscomb's, and ends only after it.
    let running = site.start(&format!(
        "exec syscomb learn --exact -o >(cat > copy) -- {WAITS}"
    ));
    running.observe_a_call();
    running.finish(0);
    assert_eq!(names(&site.policy("copy"), 0), ["read"]);
}

#[test]
fn a_failed_write_loses_nothing() {
    let site = Site::new();
    let running = site.start(&format!(
        "mkdir d; exec syscomb learn --exact -o d/o -- {WAITS}"
    ));
    running.observe_a_call();
    site.succeeds("rmdir d");
    assert!(text(&running.finish(125).stderr).contains("is kept in"));
    assert_eq!(
        names(&site.policy(site.succeeds("ls syscomb-policy-*").trim()), 0),
        ["read"]
    );

    site.write("o", "old");
    let running = site.start(&format!("exec syscomb learn --exact -o o -- {WAITS}"));
    running.observe_a_call();
    site.succeeds(&format!("prlimit --pid {} --fsize=10", running.child.id()));
    assert!(text(&running.finish(125).stderr).contains("\"read\""));
    assert_eq!(site.read("o"), "old");
}
