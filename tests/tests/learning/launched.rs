//! Real servers in Go, and a static one, each trained on one request.

use std::io::Write;
use std::net::TcpStream;

use syscomb_servers::processes;
use syscomb_tests::*;

use crate::site::{Site, get, load};
use crate::status::{states, status_of};

#[test]
fn caddy() {
    let Some(site) = Site::new("caddy", "run --config caddy.json") else {
        return;
    };
    // It would save its configuration while it listens already, which some runs credit to `serve`.
    let handlers = json!([{"handler": "encode", "encodings": {"gzip": {}}}, {"handler": "file_server", "root": "www", "browse": {}}]);
    let server = json!({"listen": ["127.0.0.1:@PORT@"], "automatic_https": {"disable": true}, "routes": [{"handle": handlers}]});
    let config = json!({"admin": {"disabled": true, "config": {"persist": false}}, "apps": {"http": {"servers": {"site": server}}}});
    site.write("caddy.json", &config.to_string());
    site.write("www/index.html", "It works\n");
    site.write("www/files/large.txt", &"large\n".repeat(500_000));
    site.learn(|| get(&site, "/", 200));
    site.assert_holds("read-files~ signal-others", |_| {
        for (path, status) in [
            ("/files/large.txt", 200),
            ("/files/", 200),
            ("/files", 308),
            ("/missing", 404),
        ] {
            get(&site, path, status);
        }
        load(|_| get(&site, "/", 200));
    });
}

#[test]
fn etcd() {
    let arguments = "--data-dir data --listen-client-urls http://127.0.0.1:@PORT@ --advertise-client-urls http://127.0.0.1:@PORT@ --listen-peer-urls http://127.0.0.1:@OTHER@ --initial-advertise-peer-urls http://127.0.0.1:@OTHER@ --initial-cluster default=http://127.0.0.1:@OTHER@";
    let Some(site) = Site::new("etcd", arguments) else {
        return;
    };
    let post = |path: &str, body: &str, answer: &str| {
        let length = body.len();
        site.ask(
            format!("POST /v3/{path} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}"),
            answer,
        );
    };
    let put = || {
        post(
            "kv/put",
            r#"{"key": "a2V5", "value": "dmFsdWU="}"#,
            "revision",
        )
    };
    site.learn(put);
    // What else it keeps depends on how far its threads had come with its second listener.
    let kept = abilities(&report(&site.learning.path())["serving"][0]);
    assert!(
        ["run-programs", "start-processes", "make-code"]
            .iter()
            .all(|it| !kept.contains(it)),
        "{kept}"
    );
    site.assert_holds(&kept, |_| {
        post("kv/range", r#"{"key": "a2V5"}"#, "dmFsdWU=");
        post("lease/grant", r#"{"TTL": 60}"#, "TTL");
        post("kv/deleterange", r#"{"key": "a2V5"}"#, "deleted");
        post("maintenance/status", "{}", "dbSize");
        for (path, status) in [("/version", 200), ("/health", 200), ("/missing", 404)] {
            get(&site, path, status);
        }
        load(|_| put());
    });
}

#[test]
fn static_busybox_httpd() {
    let Some(site) = Site::new("busybox", "httpd -f -p 127.0.0.1:@PORT@ -h www") else {
        return;
    };
    site.write("www/index.html", "It works\n");
    site.write("www/files/large.txt", &"large\n".repeat(500_000));
    site.learn(|| get(&site, "/", 200));
    site.assert_holds("read-files~ signal-others", |main| {
        for (path, status) in [
            ("/files/large.txt", 200),
            ("/files/", 404),
            ("/files", 302),
            ("/../secret", 400),
        ] {
            get(&site, path, status);
        }
        assert_eq!(http(site.address, "POST", "/").0, 501);
        load(|_| get(&site, "/", 200));
        // Each client has a process of its own, and this one's is looked at.
        eventually("the others have ended", || {
            processes::children(main).is_empty()
        });
        let mut stream = TcpStream::connect(site.address).unwrap();
        stream.write_all(b"GET").unwrap();
        eventually(
            "one child is left, which has read",
            || match processes::children(main)[..] {
                [child] => states(&status_of(child)) == ["serve"] && is_idle(child),
                _ => false,
            },
        );
        stream
    });
}
