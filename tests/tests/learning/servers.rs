//! Real servers, each trained on one request. None then meets a denial under other requests, a
//! load, log rotation or a reload.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal::{SIGHUP, SIGUSR1, SIGUSR2};
use syscomb_servers::processes;
use syscomb_tests::*;

use crate::site::{Site, await_new_children, get, load, reload};

const OPENS_FILES: &str = "read-files~ signal-others write-files~";
const READS_FILES: &str = "read-files~ signal-others";

/// Only a language runtime may map code.
#[track_caller]
fn assert_maps_no_code(site: &Site) {
    let detail =
        report(&site.learning.path())["serving"][0]["abilities"]["make-code"]["detail"].to_string();
    assert!(!detail.contains("PROT_EXEC"), "{detail}");
}

/// `ask` has a worker try, and returns its answer.
#[track_caller]
fn assert_cannot_read_shadow(site: &Site, ask: impl Fn() -> String) {
    if !is_root() {
        return runs_elsewhere("only root could read /etc/shadow");
    }
    site.serve(&mut native("env"), |_| assert!(ask().contains("root:")));
    let denied = site.run("errno", |_| assert!(ask().contains("refused")));
    assert_eq!(denied[0]["path"], "/etc/shadow");
}

#[test]
fn nginx_with_tls_and_its_key_beside_the_site() {
    let (Some(site), Some(openssl)) = (
        Site::new("nginx", "-p @DIR@ -e logs/error.log -c nginx.conf"),
        tool("openssl"),
    ) else {
        return;
    };
    let make_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem -out certificate.pem";
    native(&openssl)
        .args(make_key.split(' '))
        .current_dir(site.scratch.root())
        .run()
        .assert_success();
    let spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path spool/{it};"))
        .concat();
    site.write("nginx.conf", &format!("daemon off; user root; pid logs/pid; events {{}} http {{ {spools} access_log logs/access.log;
        server {{ listen 127.0.0.1:@PORT@ ssl; listen 127.0.0.1:@OTHER@; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        root html; location = /key {{ alias @DIR@/key.pem; }} location = /proxied {{ proxy_pass http://127.0.0.1:@OTHER@/index.html; }} }} }}"));
    [
        "html/index.html",
        "html/more/page.html",
        "logs/error.log",
        "spool/.keep",
    ]
    .iter()
    .for_each(|name| site.write(name, "It works\n"));
    let ask = |request: &str, body: usize| {
        let mut client = native(&openssl);
        let mut running = client
            .args(["s_client", "-quiet", "-connect", &site.address.to_string()])
            .start();
        write!(
            running.stdin(),
            "{request} HTTP/1.0\r\nContent-Length: {body}\r\n\r\n{}",
            "x".repeat(body)
        )
        .unwrap();
        running.finish().stdout
    };
    site.serve(&mut native("env"), |_| {
        assert!(ask("GET /key", 0).contains("PRIVATE KEY"))
    });
    let training = site.learn(|| assert!(ask("GET /proxied", 0).contains("It works")));
    training.assert_stderr_has(&site.expand("only the start read: @DIR@/key.pem"));
    let denied = site.run("errno", |_| {
        assert!(ask("GET /more/page.html", 0).contains("It works"));
        // It is too large for memory, and so is spooled.
        assert!(ask("GET /proxied", 100_000).contains("It works"));
        assert!(ask("GET /key", 0).contains("403 Forbidden"));
    });
    assert_eq!(
        Vec::from_iter(denied.iter().map(|it| &it["path"])),
        [&site.scratch.arg("key.pem")]
    );
}

#[test]
fn nginx() {
    let Some(site) = Site::new("nginx", "-p @DIR@ -e error.log -c nginx.conf") else {
        return;
    };
    let template = fs::read_to_string(source_path("programs/nginx.conf")).unwrap();
    let config = template
        .replace("ADDRESS", "127.0.0.1:@PORT@")
        .replace("root html;", "root html; autoindex on; gzip on;");
    site.write("nginx.conf", &format!("daemon off;\n{config}"));
    site.write("html/index.html", "It works\n");
    site.write("html/files/large.txt", &"large\n".repeat(500_000));
    site.learn(|| get(&site, "/", 200));
    site.assert_holds(OPENS_FILES, |master| {
        for (path, status) in [
            ("/files/large.txt", 200),
            ("/files/", 200),
            ("/files", 301),
            ("/missing", 404),
            ("/%00", 400),
        ] {
            get(&site, path, status);
        }
        assert_eq!(http(site.address, "POST", "/").0, 405);
        load(|_| get(&site, "/", 200));
        site.rotate("access.log", master, SIGUSR1, || get(&site, "/", 200));
        reload(master, SIGHUP);
        get(&site, "/", 200);
    });
    assert_maps_no_code(&site);
}

#[test]
fn haproxy_with_a_master() {
    let Some(site) = Site::new("haproxy", "-W -S @DIR@/master.sock -f haproxy.cfg") else {
        return;
    };
    site.write(
        "haproxy.cfg",
        "
        global
            maxconn 100
            nbthread 2
        defaults
            mode http
            timeout client 30s
            timeout server 30s
            timeout connect 30s
        frontend front
            bind 127.0.0.1:@PORT@
            stats uri /stats
            http-request deny if { path /denied }
            default_backend back
        backend back
            server one 127.0.0.1:@OTHER@
        frontend origin
            bind 127.0.0.1:@OTHER@
            http-request return status 200 content-type text/plain string hello
    \n",
    );
    site.learn(|| get(&site, "/", 200));
    site.assert_holds("connect~ read-files~ signal-others", |master| {
        [("/stats", 200), ("/denied", 403)]
            .into_iter()
            .for_each(|(path, status)| get(&site, path, status));
        load(|_| get(&site, "/", 200));
        reload(master, SIGUSR2);
        get(&site, "/", 200);
        let old = processes::children(master);
        eventually("the master is back", || is_idle(master));
        UnixStream::connect(site.scratch.path("master.sock"))
            .unwrap()
            .write_all(b"reload\n")
            .unwrap();
        await_new_children(master, &old);
        get(&site, "/", 200);
    });
}

#[test]
fn redis_and_a_background_save() {
    let Some(site) = Site::new("redis-server", "redis.conf") else {
        return;
    };
    site.write(
        "redis.conf",
        "bind 127.0.0.1\nport @PORT@\nsave \"\"\nlogfile redis.log\n",
    );
    site.learn(|| _ = site.ask("SET greeting hello\r\n", "+OK"));
    site.assert_holds(OPENS_FILES, |_| {
        for (request, answer) in [
            ("INFO everything", "used_cpu_sys"),
            ("CLIENT LIST", "addr="),
            ("EVAL return(6*7) 0", ":42"),
            ("SETRANGE large 8000000 end", ":8000003"),
            ("FLUSHALL ASYNC", "+OK"),
            ("MEMORY PURGE", "+OK"),
            ("NONSENSE", "unknown command"),
        ] {
            site.ask(format!("{request}\r\n"), answer);
        }
        load(|key| _ = site.ask(format!("SET {key} value\r\nGET {key}\r\n"), "value"));
        fs::remove_file(site.scratch.path("redis.log")).unwrap();
    });
    assert!(site.scratch.read("redis.log").contains("bye bye"));
    assert_maps_no_code(&site);

    let dump = site.scratch.path("dump.rdb");
    let denied = site.run("errno", |_| _ = site.ask("BGSAVE\r\n", "-ERR"));
    assert!(
        denied[0]["syscall"] == "clone" && !dump.exists(),
        "{denied:?}"
    );
    let save = |_| {
        let _ = fs::remove_file(&dump);
        site.ask("BGSAVE\r\n", "started");
        eventually("it has saved", || {
            site.ask("INFO persistence\r\n", "aof_enabled")
                .contains("rdb_bgsave_in_progress:0")
        });
        assert!(dump.exists());
    };
    site.run("log", save);
    let update = syscomb()
        .arg("update")
        .args([site.learning.path(), site.learning.scratch.path("log")])
        .arg("--yes")
        .run();
    update.assert_stdout_has("This update would let state \"serve\" start processes");
    assert_eq!(site.run("kill", save), [] as [Value; 0]);
}

#[test]
fn memcached() {
    let user = if is_root() { " -u nobody" } else { "" };
    let Some(site) = Site::new("memcached", &format!("-l 127.0.0.1 -p @PORT@ -U 0{user}")) else {
        return;
    };
    site.learn(|| _ = site.ask("get key\r\n", "END"));
    site.assert_holds(READS_FILES, |_| {
        let large = format!("set large 0 0 500000\r\n{}", "x".repeat(500_000));
        for (request, answer) in [
            ("stats", "rusage_user"),
            ("stats conns", "END"),
            (&large, "STORED"),
            ("get large", "END"),
            ("lru_crawler metadump all", "\r\n"),
            ("flush_all", "OK"),
            ("nonsense", "ERROR"),
        ] {
            site.ask(format!("{request}\r\n"), answer);
        }
        load(|key| _ = site.ask(format!("set {key} 0 0 5\r\nvalue\r\nget {key}\r\n"), "END"));
    });
}

#[test]
fn gunicorn_with_threads() {
    let arguments = "-m gunicorn --threads 4 --workers 2 -b 127.0.0.1:@PORT@ --access-logfile access.log application:answer";
    let Some(site) = Site::new("python3", arguments) else {
        return;
    };
    site.write(
        "application.py",
        &fs::read_to_string(source_path("runtimes/application.py")).unwrap(),
    );
    site.learn(|| get(&site, "/", 200));
    site.assert_holds(OPENS_FILES, |master| {
        [("/large", 200), ("/usage", 200)]
            .into_iter()
            .for_each(|(path, status)| get(&site, path, status));
        assert!(
            http(site.address, "GET", "/traceback")
                .1
                .contains("raise ValueError")
        );
        load(|_| get(&site, "/", 200));
        site.rotate("access.log", master, SIGUSR1, || get(&site, "/", 200));
        reload(master, SIGHUP);
        get(&site, "/", 200);
    });
    assert_cannot_read_shadow(&site, || http(site.address, "GET", "/shadow").1);
}

/// A FastCGI request for a script, with this query.
fn fastcgi(site: &Site, script: &str, query: &str) -> Vec<u8> {
    let record = |kind, body: &[u8]| [&[1, kind, 0, 1, 0, body.len() as u8, 0, 0], body].concat();
    let pair = |(name, value): (&str, &str)| {
        [
            &[name.len() as u8, value.len() as u8],
            name.as_bytes(),
            value.as_bytes(),
        ]
        .concat()
    };
    let file = site.scratch.arg(script);
    let variables = [
        ("REQUEST_METHOD", "GET"),
        ("SCRIPT_FILENAME", &file),
        ("QUERY_STRING", query),
    ];
    let begin = record(1, &[0, 1, 0, 0, 0, 0, 0, 0]);
    [
        begin,
        record(4, &variables.map(pair).concat()),
        record(4, &[]),
        record(5, &[]),
    ]
    .concat()
}

#[test]
fn php_fpm() {
    let program = fs::read_dir(syscomb_servers::programs::tree().join("usr/sbin"))
        .unwrap()
        .flatten();
    let mut names = program.map(|entry| entry.file_name().into_string().unwrap());
    let name = names
        .find(|name| name.starts_with("php-fpm"))
        .unwrap_or("php-fpm".into());
    let Some(site) = Site::new(&name, "-n -R -F -p @DIR@ -y fpm.conf") else {
        return;
    };
    site.write("fpm.conf", "error_log = error.log\n[www]\nuser = root\nlisten = 127.0.0.1:@PORT@\npm = static\npm.max_children = 2\naccess.log = access.log\n");
    site.write("www/index.php", "<?php echo 'hello';");
    site.write("www/other.php", "<?php echo date('Y'), str_repeat('x', 4000000), random_int(1, 9), getrusage()['ru_maxrss'], file_get_contents('index.php'), scandir('.')[0], 'done';");
    let hello = || _ = site.ask(fastcgi(&site, "www/index.php", ""), "hello");
    site.learn(hello);
    site.assert_holds(OPENS_FILES, |master| {
        site.ask(fastcgi(&site, "www/other.php", "a=1"), "done");
        site.ask(fastcgi(&site, "www/missing.php", ""), "404");
        load(|_| hello());
        site.rotate("access.log", master, SIGUSR1, hello);
        reload(master, SIGUSR2);
        hello();
    });
    site.write(
        "www/shadow.php",
        "<?php echo @file_get_contents('/etc/shadow') ?: 'refused', ' done';",
    );
    assert_cannot_read_shadow(&site, || {
        site.ask(fastcgi(&site, "www/shadow.php", ""), "done")
    });
}

fn node(workers: usize) {
    let Some(site) = Site::new("node", &format!("server.js @PORT@ {workers}")) else {
        return;
    };
    site.write(
        "server.js",
        &fs::read_to_string(source_path("runtimes/server.js")).unwrap(),
    );
    site.write("index.html", "It works\n");
    site.learn(|| get(&site, "/", 200));
    site.assert_holds(&format!("make-code {OPENS_FILES}"), |main| {
        [("/usage", 200), ("/digest", 200), ("/missing", 404)]
            .into_iter()
            .for_each(|(path, status)| get(&site, path, status));
        load(|_| get(&site, "/", 200));
        if workers == 0 {
            site.rotate("access.log", main, SIGHUP, || get(&site, "/", 200));
        } else {
            reload(main, SIGHUP);
            get(&site, "/", 200);
        }
    });
}

#[test]
fn node_alone() {
    node(0);
}

#[test]
fn node_with_a_cluster() {
    node(2);
}
