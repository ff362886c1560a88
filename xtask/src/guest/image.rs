//! The guest's parts in the cache: QEMU, the distribution's kernel, and an
//! initramfs of busybox and the modules for 9p and overlayfs.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cache;
use crate::command::Checked;
use crate::unpack::{self, Apt};

const INIT: &str = include_str!("init.sh");

/// The first that exists is used: Debian 12's newer kernel, later Debians', Ubuntu's.
const KERNELS: [&str; 3] = [
    "linux-image-6.12-amd64",
    "linux-image-amd64",
    "linux-image-generic",
];
const MODULES: [&str; 4] = ["virtio_pci", "9pnet_virtio", "9p", "overlay"];

pub struct Image(PathBuf);

impl Image {
    pub fn get() -> Result<Self> {
        let name = cache::versioned("guest", (INIT, KERNELS, MODULES));
        unpack::cached(&name, |root, apt| Self(root.to_owned()).build(apt)).map(Self)
    }

    pub fn kernel(&self) -> PathBuf {
        self.0.join("vmlinuz")
    }

    pub fn initramfs(&self) -> PathBuf {
        self.0.join("initramfs")
    }

    /// Runs programs from the cache, or the machine's own where it has them.
    fn command(&self, program: &str) -> Command {
        let root = self.0.display();
        let libraries = format!("{root}/usr/lib/x86_64-linux-gnu:{root}/lib/x86_64-linux-gnu");
        let mut command = Command::new(program);
        command.env("PATH", format!("{root}/usr/bin:/usr/bin:/bin"));
        command.env("LD_LIBRARY_PATH", libraries);
        command
    }

    /// QEMU, set to end with this process.
    pub fn qemu(&self) -> Command {
        let mut qemu = self.command("setpriv");
        qemu.args(["--pdeathsig", "KILL", "qemu-system-x86_64"]);
        let modules = self.0.join("usr/lib/x86_64-linux-gnu/qemu");
        qemu.env("QEMU_MODULE_DIR", modules);
        for firmware in ["usr/share/qemu", "usr/share/seabios"] {
            qemu.arg("-L").arg(self.0.join(firmware));
            qemu.arg("-L").arg(Path::new("/").join(firmware));
        }
        qemu
    }

    fn build(&self, apt: &Apt) -> Result<()> {
        apt.download_with_dependencies(&["qemu-system-x86", "xz-utils", "zstd"])?;
        apt.unpack_downloads(&self.0)?;

        let unpacked = apt.scratch()?;
        apt.download(&kernel_packages(apt)?)?;
        apt.download(&["busybox-static"])?;
        apt.unpack_downloads(unpacked.path())?;
        let kernel = find_file(unpacked.path(), "vmlinuz*")?;
        fs::rename(kernel.context("the package has no kernel")?, self.kernel())?;
        self.build_initramfs(unpacked.path(), apt.scratch()?.path())
    }

    fn build_initramfs(&self, unpacked: &Path, tree: &Path) -> Result<()> {
        for directory in ["bin", "dev", "modules"] {
            fs::create_dir(tree.join(directory))?;
        }
        let busybox = find_file(unpacked, "busybox")?.context("the package has no busybox")?;
        fs::copy(&busybox, tree.join("bin/busybox"))?;
        fs::write(tree.join("init"), INIT)?;
        fs::set_permissions(tree.join("init"), fs::Permissions::from_mode(0o755))?;

        let mut modules = Vec::new();
        for name in MODULES {
            self.add_module(unpacked, name, &mut modules)?;
        }
        for (position, (name, code)) in modules.iter().enumerate() {
            fs::write(tree.join(format!("modules/{position:02}-{name}.ko")), code)?;
        }
        Command::new("sh")
            .args(["-c", r#"find . | "$0" cpio -o -H newc"#])
            .arg(busybox)
            .current_dir(tree)
            .stdout(File::create(self.initramfs())?)
            .bytes()
            .map(drop)
    }

    /// Appends a module after those it depends on. One without a file is built in.
    fn add_module(&self, root: &Path, name: &str, list: &mut Vec<(String, Vec<u8>)>) -> Result<()> {
        if list.iter().any(|(added, _)| added == name) {
            return Ok(());
        }
        let Some(file) = find_file(root, &format!("{name}.ko*"))? else {
            return Ok(());
        };
        let reader = match file.extension().and_then(|suffix| suffix.to_str()) {
            Some("xz") => "xzcat",
            Some("zst") => "zstdcat",
            _ => "cat",
        };
        let code = self.command(reader).arg(file).bytes()?;
        for dependency in module_dependencies(&code) {
            self.add_module(root, &dependency, list)?;
        }
        list.push((name.to_owned(), code));
        Ok(())
    }
}

/// The packages behind the kernel's metapackage, without firmware and tools.
fn kernel_packages(apt: &Apt) -> Result<Vec<String>> {
    let image = KERNELS
        .iter()
        .flat_map(|metapackage| apt.dependencies(metapackage))
        .find(|package| package.starts_with("linux-image-"))
        .with_context(|| format!("apt knows none of {}", KERNELS.join(", ")))?;
    let mut packages = apt.dependencies(&image);
    packages.retain(|name| name.starts_with("linux-modules-") || name.starts_with("linux-binary-"));
    packages.push(image);
    Ok(packages)
}

fn module_dependencies(code: &[u8]) -> Vec<String> {
    let mut fields = code.split(|&byte| byte == 0);
    let list = fields.find_map(|field| field.strip_prefix(b"depends="));
    let list = String::from_utf8_lossy(list.unwrap_or_default());
    list.split_terminator(',').map(str::to_owned).collect()
}

/// The first file under `root` with a matching name and more than a few lines in it.
fn find_file(root: &Path, pattern: &str) -> Result<Option<PathBuf>> {
    let found = Command::new("find")
        .arg(root)
        .args(["-type", "f", "-size", "+2k", "-name", pattern])
        .text()?;
    Ok(found.lines().next().map(PathBuf::from))
}
