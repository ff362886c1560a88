//! Learning, logging, updating and enforcing, all from outside.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use syscomb_servers::processes;
use syscomb_tests::*;

use crate::host::Host;

const POD: &str = "io.kubernetes.cri.container-type=container io.kubernetes.cri.container-name";

fn with_site() -> Option<Host> {
    let mut host = Host::new()?;
    host.install(
        "bin/site",
        &Source::new("programs/site.c")
            .build(Build::StaticMusl)
            .flags(&["-s"])
            .compile(),
    );
    for name in ["secret", "www/index", "docs/index", "more/index"] {
        host.scratch
            .write(&format!("bundle/rootfs/srv/{name}"), format!("{name}\n"));
    }
    host.config["process"]["cwd"] = json!("/srv");
    Some(host)
}

fn ask(address: SocketAddr, request: &str) -> String {
    eventually("it listens", || processes::is_listening(address.port()));
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn serve<const COUNT: usize>(
    host: &mut Host,
    annotations: &str,
    requests: [&str; COUNT],
) -> [String; COUNT] {
    let address = free_address();
    let running = host.start(annotations, &format!("site {}", address.port()));
    let answers = requests.map(|request| ask(address, request));
    host.runtime("kill ID TERM").run().assert_success();
    assert_eq!(running.finish().assert_success().stderr, "");
    answers
}

fn adopt(host: &Host) {
    let [learned, enforced] =
        ["site.learned.json", "site.json"].map(|name| host.scratch.path("policies").join(name));
    fs::rename(learned, enforced).unwrap();
}

#[test]
fn a_static_service_is_learned_logged_updated_and_enforced() {
    let Some(mut host) = with_site() else { return };
    let takeover = [
        "read /srv/secret",
        "run /bin/steps pid",
        "write /out/written",
    ];
    assert_eq!(
        serve(&mut host, "", takeover),
        ["secret\ndone.\n", "done.\n", "done.\n"]
    );
    assert_eq!(host.made(), "written");

    serve(&mut host, ".policy=site .action=learn", ["read www/index"]);
    let unreviewed = host.run(".policy=site", "steps symlink ran");
    unreviewed
        .assert_code(125)
        .assert_stderr_has("site.learned.json\", and then give it that name");
    adopt(&host);
    let serving = &report(&host.scratch.path("policies/site.json"))["serving"][0];
    assert_eq!(abilities(serving), "read-files~ signal-others");
    assert_eq!(
        serve(&mut host, ".policy=site", ["read www/index"]),
        ["www/index\ndone.\n"]
    );
    assert_eq!(host.log("site"), [] as [Value; 0]);

    assert_eq!(
        serve(&mut host, ".policy=site .action=log", ["read docs/index"]),
        ["docs/index\ndone.\n"]
    );
    let logged = &host.log("site")[0];
    assert_eq!(
        [&logged["path"], &logged["container"]],
        ["/srv/docs/index", &host.id(0)]
    );
    let mut update = host.with_folders(syscomb());
    let updated = update
        .args(["update", "--yes", "policies/site.json", "logs/site.jsonl"])
        .run();
    assert!(
        !updated.assert_success().stderr.contains("skipped"),
        "{updated}"
    );
    assert_eq!(
        serve(
            &mut host,
            ".policy=site",
            ["read docs/index", "read more/index"]
        ),
        ["docs/index\ndone.\n", "refused.\n"]
    );
    assert_eq!(
        serve(&mut host, ".policy=site", takeover),
        ["refused.\n"; 3]
    );
    assert_eq!(host.made(), "");
    host.assert_nothing_is_left();
}

#[test]
fn the_kernel_itself_refuses_the_secret_and_an_exec() {
    let Some(mut host) = Host::new() else { return };
    host.install(
        "bin/files",
        &Source::new("programs/files.c")
            .build(Build::Static)
            .compile(),
    );
    for name in ["secret", "www/index"] {
        host.scratch
            .write(&format!("bundle/rootfs/srv/{name}"), name);
    }
    let symbols = native("nm").arg("-D").arg(library()).run();
    let gate = symbols
        .stdout
        .lines()
        .find_map(|it| it.strip_suffix(" T syscomb_gate_syscall"));
    host.config["process"]["env"] = json!(["PATH=/bin", format!("GATE_OFFSET={}", gate.unwrap())]);
    let script = "files read /srv/secret serve read /srv/www/index";
    host.run(".policy=site .action=learn", script)
        .assert_success();
    adopt(&host);
    let takeover = format!("{script} raw read /srv/secret exec /bin/steps");
    host.run(".policy=site", &takeover)
        .assert_stdout("read ok\nread ok\nread EACCES\nexec EPERM\n");
    // These calls went around the interposer.
    assert_eq!(host.log("site"), [] as [Value; 0]);
}

#[test]
fn replicas_that_learn_at_once_add_up() {
    let Some(mut host) = with_site() else { return };
    host.annotate(".policy=site .action=learn");
    let pages = ["www", "docs", "more"];
    let replicas = Vec::from_iter(pages.iter().enumerate().map(|(number, folder)| {
        let address = free_address();
        host.save(&format!("site {}", address.port()));
        let running = host.runtime("run -b bundle").arg(host.id(number)).start();
        assert!(ask(address, &format!("read {folder}/index")).ends_with("done.\n"));
        running
    }));
    replicas.iter().for_each(|it| it.signal(libc::SIGTERM));
    replicas
        .into_iter()
        .for_each(|it| _ = it.finish().assert_success());
    adopt(&host);
    let answers = serve(
        &mut host,
        ".policy=site",
        ["read www/index", "read docs/index", "read more/index"],
    );
    assert_eq!(
        answers,
        pages.map(|folder| format!("{folder}/index\ndone.\n"))
    );
}

#[test]
fn a_container_that_is_killed_has_its_policy_once_it_is_deleted() {
    let Some(mut host) = with_site() else { return };
    let address = free_address();
    host.annotate(".policy=site .action=learn");
    host.save(&format!("site {}", address.port()));
    let created = host
        .runtime("create --bundle=bundle ID")
        .start_with(std::process::Stdio::null(), std::process::Stdio::null());
    eventually("it is created", || created.has_exited());
    host.runtime("start ID").run().assert_success();
    ask(address, "read www/index");
    host.runtime("delete --force ID").run().assert_success();
    assert_eq!(
        read_json(host.scratch.path("policies/site.learned.json"))["states"][1]["name"],
        "serve"
    );
    host.assert_nothing_is_left();
}

#[test]
fn each_container_of_a_pod_gets_its_own_policy_and_the_sandbox_none() {
    let Some(mut host) = Host::new() else { return };
    for (name, call) in [("front", "mkdir"), ("back", "symlink")] {
        host.scratch.write(
            &format!("policies/{name}.json"),
            Policy::everything_but(&[call]).to_json(),
        );
    }
    let of_pod = ".policy=front .policy.db=back .action.agent=log";
    for (of_container, made) in [
        (format!("{POD}=web"), "link"),
        (format!("{POD}=db"), "folder"),
        (format!("{POD}=agent"), "folder link"),
        ("io.kubernetes.container.name=db".into(), "folder"),
        (
            "io.kubernetes.cri.container-type=sandbox".into(),
            "folder link",
        ),
    ] {
        host.run(
            &format!("{of_pod} {of_container}"),
            "steps mkdir folder symlink link",
        )
        .assert_success();
        assert_eq!(host.made(), made, "{of_container}");
    }
    let actions = |name| {
        Vec::from_iter(
            host.log(name)
                .iter()
                .map(|it| format!("{} {}", it["syscall"], it["action"])),
        )
    };
    assert_eq!(actions("front"), [r#""mkdir" "errno""#, r#""mkdir" "log""#]);
    assert_eq!(actions("back"), [r#""symlink" "errno""#; 2]);
}

#[test]
fn a_point_is_found_by_its_path_in_the_image_and_a_denial_names_its_caller() {
    let Some(mut host) = Host::new() else { return };
    host.install_dynamic("bin/dynamic", &steps());
    let at = |symbol| {
        Policy::denying_after_probe(
            json!({"path": "/bin/dynamic", "symbol": symbol}),
            &["mkdir"],
        )
        .to_json()
    };
    host.scratch.write("policies/app.json", at("serve"));
    host.run(
        ".policy=app",
        "steps exec /bin/dynamic mkdir a serve mkdir b exec /bin/steps mkdir c",
    )
    .assert_success();
    assert_eq!(host.made(), "a");
    assert!(
        host.log("app")[0]["site"]
            .as_str()
            .unwrap()
            .contains("make_directory+")
    );
    host.run(
        ".policy=app .action=kill",
        "dynamic serve mkdir a symlink b",
    )
    .assert_code(128 + libc::SIGSYS);

    host.scratch.write("policies/app.json", at("absent"));
    host.run(".policy=app", "dynamic symlink ran")
        .assert_code(125)
        .assert_stderr_has("no such function");
    assert_eq!(host.made(), "");
}

#[test]
fn status_reads_a_container_from_the_host() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    let running = host.start(".policy=app", "steps sleeper [ ] serve pause");
    running.await_stdout("pausing");
    let pid = host.pid();
    eventually("the thread has started", || is_idle(pid));
    let outcome = syscomb()
        .args(["status", "--json", "--pid", &pid.to_string()])
        .run();
    let status: Value = serde_json::from_str(&outcome.assert_success().stdout).unwrap();
    assert_eq!(
        [0, 1].map(|index| &status["threads"][index]["state"]),
        ["serve", "startup"]
    );
    host.stop(running);
}

#[test]
fn without_landlock_in_its_profile_it_says_what_holds_the_files() {
    let Some(mut host) = Host::new() else { return };
    let refusal = json!({"names": ["landlock_create_ruleset"], "action": "SCMP_ACT_ERRNO", "errnoRet": libc::ENOSYS});
    host.config["linux"]["seccomp"] =
        json!({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [refusal]});
    host.scratch.write("policies/app.json", r#"{"version": 2, "states": [{"id": 0, "syscalls": ["@system-service"], "files": {"write": []}}]}"#);
    host.run(".policy=app", "steps mkdir a").assert_success();
    assert_eq!(host.made(), "");
    assert!(
        host.scratch
            .read("logs/app.jsonl")
            .contains("only the interposer limits files")
    );
}
