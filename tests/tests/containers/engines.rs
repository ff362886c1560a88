//! Debian's nginx under containerd and podman, with the folders that syscomb has by default.

use syscomb_tests::*;

use crate::node::Node;

/// An engine's commands for the container `web`. `OPTIONS` are `--annotation`s.
struct Engine {
    create: &'static str,
    start: &'static str,
    /// Prints the exit status.
    stop: &'static str,
    exec: &'static str,
    logs: &'static str,
    remove: &'static str,
}

const CTR: Engine = Engine {
    create: "ctr run --runc-binary syscomb-runc --snapshotter native --net-host --seccomp OPTIONS \
        --detach --log-uri file:///var/log/web localhost/nginx:latest web",
    start: "ctr task ls | grep -q web || ctr task start --detach --log-uri file:///var/log/web web",
    stop:
        "ctr task kill --signal QUIT web; until ctr task ls | grep -q STOPPED; do sleep 0.05; done
        status=0; ctr task delete web || status=$?; echo $status",
    exec: "ctr task exec --exec-id check web",
    logs: "cat /var/log/web",
    remove: "ctr container delete web; rm /var/log/web",
};

const PODMAN: Engine = Engine {
    create: "podman --runtime RUNTIME create --name web --stop-signal QUIT OPTIONS nginx",
    start: "podman start web",
    stop: "podman stop web > /dev/null; podman wait web",
    exec: "podman exec web",
    logs: "podman logs web 2>&1",
    remove: "podman rm web",
};

const GET: &str = "curl --silent http://127.0.0.1:8080";

/// All that the engine shows of one container's life, with a restart.
fn life(
    node: &Node,
    engine: &Engine,
    create: &str,
    annotations: &str,
    paths: &[&str],
) -> Vec<String> {
    let options = String::from_iter(
        annotations
            .split_whitespace()
            .map(|it| format!(" --annotation syscomb{it}")),
    );
    node.run(&create.replace("OPTIONS", &options));
    let mut shown = Vec::new();
    for _ in 0..2 {
        node.run(engine.start);
        node.await_success("ss -Hltn | grep :8080");
        shown.extend(paths.iter().map(|path| node.run(&format!("{GET}{path}"))));
        let check =
            "sh -c 'cat /proc/1/comm; readlink /proc/1/exe; cat /run/nginx.pid /etc/group; exit 3'";
        let outcome = node.shell(&format!("{} {check}", engine.exec)).run();
        shown.push(outcome.assert_code(3).stdout.clone());
        shown.push(node.run(engine.stop));
    }
    // Without the times.
    shown.push(node.run(&format!("{} | sed 's/\\[.*\\]//'", engine.logs)));
    node.run(engine.remove);
    shown
}

fn learn_and_enforce(node: &Node, engine: &Engine, create: &str) {
    let pages = ["/", "/other.html"];
    let natively = life(node, engine, create, "", &pages);
    assert_eq!(
        natively[..4],
        [
            "It works\n",
            "So does this\n",
            "nginx\n/bin/nginx\n1\nroot:x:0:\nnogroup:x:65534:\n",
            "0\n"
        ]
    );
    assert!(natively.last().unwrap().contains("GET /other.html"));
    life(node, engine, create, ".policy=web .action=learn", &["/"]);
    node.run("mv /etc/syscomb/web.learned.json /etc/syscomb/web.json; rm /var/log/syscomb/*");
    assert_eq!(life(node, engine, create, ".policy=web", &pages), natively);
    assert_eq!(
        node.run("cd /var/log/syscomb; wc -l *"),
        "2 web.exec.jsonl\n"
    );

    assert!(life(node, engine, create, "", &["/etc/passwd"])[0].starts_with("root:"));
    assert!(
        life(node, engine, create, ".policy=web", &["/etc/passwd"])[0].contains("403 Forbidden")
    );
    node.run(r#"grep '"path":"/etc/passwd"' /var/log/syscomb/web.jsonl"#);

    let absent = create.replace("OPTIONS", "--annotation syscomb.policy=absent");
    let refused = node.shell(&format!("{absent}; {}", engine.start)).run();
    assert!(!refused.status.success(), "{refused}");
    refused.assert_stderr_has("there is no policy");
    node.await_success("! ss -Hltn | grep :8080 && ! grep -sx syscomb-monitor /proc/*/comm | grep . && ! ls /run/syscomb-containers | grep .");
}

#[test]
fn containerd() {
    let Some(node) = Node::new() else { return };
    node.build_nginx_image();
    let _daemon = node.start_containerd("disabled_plugins = [\"io.containerd.grpc.v1.cri\"]");
    node.run("ctr image import --snapshotter native nginx.tar");
    learn_and_enforce(&node, &CTR, CTR.create);
}

fn under_podman(runtime: &str) {
    let Some(node) = Node::new() else { return };
    node.build_nginx_image();
    learn_and_enforce(&node, &PODMAN, &PODMAN.create.replace("RUNTIME", runtime));
}

#[test]
fn podman() {
    under_podman("syscomb");
}

#[test]
fn podman_with_crun() {
    under_podman("/usr/bin/syscomb-crun");
}
