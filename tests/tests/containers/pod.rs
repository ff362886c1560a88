//! A pod, made through containerd's CRI as a kubelet makes it.

use std::fs;

use syscomb_tests::*;

use crate::node::Node;

const SETTINGS: &str = r#"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/steps:latest"
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
"#;

/// A protobuf field that has a length: a string or a message.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [
        &[
            number << 3 | 2,
            body.len() as u8 | 0x80,
            (body.len() >> 7) as u8,
        ],
        &body[..],
    ]
    .concat()
}

fn text(number: u8, text: &str) -> Vec<u8> {
    field(number, &[text.as_bytes()])
}

/// Returns the first field of the answer, which is to be short.
#[track_caller]
fn call(node: &Node, method: &str, fields: &[&[u8]]) -> String {
    let message = fields.concat();
    node.scratch.write(
        "request",
        [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat(),
    );
    let headers = node.run(&format!(
        ": > answer; curl --silent --http2-prior-knowledge --unix-socket /run/containerd/containerd.sock \
         -H 'content-type: application/grpc' -H 'te: trailers' --data-binary @request -D - -o answer \
         http://localhost/runtime.v1.RuntimeService/{method}"
    ));
    assert!(headers.contains("grpc-status: 0"), "{method}: {headers}");
    let answer = fs::read(node.scratch.path("answer")).unwrap();
    String::from_utf8_lossy(answer.get(7..).unwrap_or_default()).into_owned()
}

#[test]
fn each_container_gets_its_policy_and_the_sandbox_none() {
    let Some(node) = Node::new() else { return };
    let steps = Source::new("programs/steps.c")
        .build(Build::StaticMusl)
        .compile();
    node.scratch
        .executable("steps/bin/steps", fs::read(steps).unwrap());
    node.build_image("steps", r#"["steps", "pause"]"#);
    let _daemon = node.start_containerd(
        &[
            SETTINGS,
            include_str!("../../../deploy/engines/containerd.toml"),
        ]
        .concat(),
    );
    node.run("ctr --namespace k8s.io image import --snapshotter native steps.tar");
    // Either would end the sandbox.
    for (name, call) in [("front", "mkdir"), ("back", "symlink")] {
        node.write(
            &format!("/etc/syscomb/{name}.json"),
            &Policy::everything_but(&[call, "pause"]).to_json(),
        );
    }

    let annotations = [("syscomb.policy", "front"), ("syscomb.policy.db", "back")];
    let annotations = annotations.map(|(key, value)| field(7, &[&text(1, key), &text(2, value)]));
    // The node's network, and a pid namespace for each container.
    let namespaces = field(2, &[&field(1, &[&[1 << 3, 2, 2 << 3, 1]])]);
    let metadata = field(1, &[&text(1, "shop"), &text(2, "uid"), &text(3, "default")]);
    let pod = [
        metadata,
        text(3, "/var/log/pod"),
        annotations.concat(),
        field(8, &[&namespaces]),
    ]
    .concat();
    let sandbox = call(
        &node,
        "RunPodSandbox",
        &[&field(1, &[&pod]), &text(2, "syscomb")],
    );
    for (name, expected) in [
        ("web", "folder: EPERM,link: ok,"),
        ("db", "folder: ok,link: EPERM,"),
    ] {
        let command = "steps mkdir folder symlink link"
            .split(' ')
            .flat_map(|word| text(3, word));
        let config = [
            field(1, &[&text(1, name)]),
            field(2, &[&text(1, "localhost/steps:latest")]),
            command.collect(),
            text(11, name),
            field(15, &[&field(2, &[&field(3, &[&[1 << 3, 2, 2 << 3, 1]])])]),
        ];
        let id = call(
            &node,
            "CreateContainer",
            &[
                &text(1, &sandbox),
                &field(2, &[&config.concat()]),
                &field(3, &[&pod]),
            ],
        );
        call(&node, "StartContainer", &[&text(1, &id)]);
        node.await_success(&format!("grep link /var/log/pod/{name}"));
        assert_eq!(
            node.run(&format!(
                "cut -d ' ' -f 4- /var/log/pod/{name} | tr '\\n' ,"
            )),
            expected
        );
    }
    let pid = node.run(&format!(
        "ctr --namespace k8s.io task ls | awk '/{sandbox}.*RUNNING/ {{ printf $2 }}'"
    ));
    assert_eq!(
        node.run(&format!("grep Seccomp: /proc/{pid}/status")),
        "Seccomp:\t0\n"
    );
    call(&node, "RemovePodSandbox", &[&text(1, &sandbox)]);
    assert_eq!(
        node.run(
            "cd /var/log/syscomb; grep -o '\"syscall\":\"[a-z]*' *; ls /run/syscomb-containers"
        ),
        "back.jsonl:\"syscall\":\"symlink\nfront.jsonl:\"syscall\":\"mkdir\n"
    );
}
