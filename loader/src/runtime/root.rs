//! Seeing a container's files by the paths that it uses, and no others.

use std::fs::File;

use anyhow::Context;
use nix::errno::Errno;
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::prctl;
use nix::unistd::{chroot, fchdir};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use syscomb_collector::Process;

pub struct Roots {
    host: File,
    container: File,
}

fn change_root(folder: &File) -> nix::Result<()> {
    fchdir(folder).and_then(|()| chroot("."))
}

impl Roots {
    /// Moves this process into its own copy of the mounts of `process`. That outlasts the container,
    /// and no device in it can be opened, whichever the container makes and then names.
    pub fn enter(pid: u32, process: &Process) -> anyhow::Result<Roots> {
        let (host, root) = (File::open("/")?, File::open(format!("/proc/{pid}/root"))?);
        match setns(process, CloneFlags::CLONE_NEWNS) {
            // Under a rootless runtime.
            Err(Errno::EPERM) => {
                setns(process, CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)
            }
            entered => entered,
        }
        .context("setns")?;
        change_root(&root).context("chroot")?;
        unshare(CloneFlags::CLONE_NEWNS).context("unshare")?;
        let attributes = libc::mount_attr {
            attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV,
            attr_clr: 0,
            propagation: libc::MS_SLAVE,
            userns_fd: 0,
        };
        // SAFETY: the kernel only reads the path and the attributes.
        let result = unsafe {
            libc::syscall(
                libc::SYS_mount_setattr,
                libc::AT_FDCWD,
                c"/".as_ptr(),
                libc::AT_RECURSIVE,
                &attributes,
                size_of_val(&attributes),
            )
        };
        Errno::result(result).context(
            "mount_setattr, which needs Linux 5.12 and a container with a mount namespace",
        )?;
        Ok(Roots {
            host,
            container: File::open("/")?,
        })
    }

    pub fn on_host<T>(&self, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        change_root(&self.host)?;
        let result = work();
        change_root(&self.container)?;
        result
    }

    /// For good. It may still read each of the container's files.
    pub fn stay(self) -> anyhow::Result<()> {
        let kept = capabilities(None)?.permitted & CapabilitySet::DAC_READ_SEARCH;
        set_capabilities(
            None,
            CapabilitySets {
                effective: kept,
                permitted: kept,
                inheritable: CapabilitySet::empty(),
            },
        )?;
        Ok(prctl::set_no_new_privs()?)
    }
}
