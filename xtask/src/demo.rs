//! `cargo xtask demo`: hardens an unmodified nginx with two commands.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::command::Checked;
use crate::{cargo, servers};

const CONFIGURATION: &str = include_str!("../../tests/programs/nginx.conf");
const REQUESTS: usize = 200;
const LEARN: &str = "learn -o nginx.json";
const REPORT: &str = "report nginx.json";
const ENFORCE: &str = "run --policy nginx.json";

pub fn run() -> Result<()> {
    let site = Site::new(cargo::build_release()?.join("syscomb"), servers::nginx()?)?;

    println!("\n1. Learn from one request.");
    let server = site.start(LEARN)?;
    ensure!(site.request("GET", "/")? == 200, "nginx does not serve");
    server.stop()?;

    println!("\n2. Read what a hijacked worker could still do.");
    println!("   $ syscomb {REPORT}");
    let report = site.command(REPORT).text()?;
    // The paper's measures follow.
    let abilities = report
        .lines()
        .take_while(|line| !line.contains("states, mode"));
    abilities.for_each(|line| println!("   {line}"));

    println!("3. Enforce that policy, under traffic that training never saw.");
    let server = site.start(ENFORCE)?;
    site.browse()?;

    println!("\n4. Make a worker change the site, which it needs only to read.");
    let status = site.request("MKCOL", "/uploads/new/")?;
    // The report comes from another process; let it print before the demo goes on.
    thread::sleep(Duration::from_millis(300));
    let created = site.directory.path().join("html/uploads/new").exists();
    ensure!(!created, "the directory was created (status {status})");
    println!("   MKCOL /uploads/new/ got status {status}, and no directory was created.");

    println!("\n5. The server carries on.");
    site.browse()?;
    server.stop()
}

struct Site {
    syscomb: PathBuf,
    nginx: PathBuf,
    directory: TempDir,
    address: SocketAddr,
}

impl Site {
    fn new(syscomb: PathBuf, nginx: PathBuf) -> Result<Self> {
        let directory = TempDir::with_prefix("syscomb-demo-")?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let root = directory.path();
        let configuration = CONFIGURATION.replace("ADDRESS", &address.to_string());
        // A worker may write in its log's folder, so that must not hold the site.
        let configuration = configuration.replace("_log ", "_log logs/");
        fs::create_dir(root.join("logs"))?;
        fs::write(root.join("nginx.conf"), configuration)?;
        fs::create_dir_all(root.join("html/uploads"))?;
        fs::write(root.join("html/index.html"), "<h1>It works</h1>\n")?;
        // Root's workers run as another user, and only the policy may stand in their way.
        for (name, mode) in [
            ("", 0o755),
            ("html", 0o755),
            ("html/index.html", 0o644),
            ("html/uploads", 0o777),
        ] {
            fs::set_permissions(root.join(name), Permissions::from_mode(mode))?;
        }
        Ok(Self {
            syscomb,
            nginx,
            directory,
            address,
        })
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.syscomb);
        command
            .current_dir(self.directory.path())
            .env_remove("LD_LIBRARY_PATH")
            .args(arguments.split(' '));
        command
    }

    fn start(&self, arguments: &str) -> Result<Server> {
        println!("   $ syscomb {arguments} -- nginx ...");
        let root: &Path = self.directory.path();
        let child = self
            .command(arguments)
            .arg("--")
            .arg(&self.nginx)
            .args(["-c", "nginx.conf", "-g", "daemon off;", "-p"])
            .arg(root)
            .spawn()
            .context("cannot start syscomb")?;
        let mut server = Server(child);
        for _ in 0..1000 {
            if let Some(status) = server.0.try_wait()? {
                bail!("nginx did not start ({status})");
            }
            if TcpStream::connect(self.address).is_ok() {
                return Ok(server);
            }
            thread::sleep(Duration::from_millis(20));
        }
        bail!("nginx is not listening on {}", self.address)
    }

    fn browse(&self) -> Result<()> {
        let pages = [("/", 200), ("/index.html", 200), ("/missing", 404)];
        for (path, expected) in pages.into_iter().cycle().take(REQUESTS) {
            let status = self.request("GET", path)?;
            ensure!(status == expected, "GET {path} got status {status}");
        }
        println!("   {REQUESTS} requests to {} answered.", self.address);
        Ok(())
    }

    fn request(&self, method: &str, path: &str) -> Result<u16> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(20)))?;
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        let status = response.split(' ').nth(1);
        Ok(status.context("nginx sent no response")?.parse()?)
    }
}

struct Server(Child);

impl Server {
    fn stop(mut self) -> Result<()> {
        let status = self.terminate()?;
        ensure!(status.success(), "nginx ended badly ({status})");
        Ok(())
    }

    fn terminate(&mut self) -> Result<std::process::ExitStatus> {
        if self.0.try_wait()?.is_none() {
            kill(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGTERM)?;
        }
        Ok(self.0.wait()?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The error that cut the demo short is the one worth showing.
        let _ = self.terminate();
    }
}
