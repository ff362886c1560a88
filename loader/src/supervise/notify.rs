//! Passes the command's `sd_notify` messages on as our own.
//!
//! By default a service manager hears only the process that it started. Naming the command as the
//! main process would have us killed when that ends, before the policy is written.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::time::Duration;
use std::{cmp, env};

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, UnixAddr, recvmsg, sendmsg};
use tempfile::TempDir;

pub const NOTIFY_SOCKET: &str = "NOTIFY_SOCKET";

/// systemd takes no longer message.
const MESSAGE_LIMIT: usize = libc::PIPE_BUF;
/// The kernel's limit for one message.
const DESCRIPTOR_LIMIT: usize = 253;
/// So that no sender keeps us from our other work.
const MESSAGES_AT_ONCE: usize = 64;
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Relay {
    socket: UnixDatagram,
    address: PathBuf,
    manager: UnixAddr,
    _folder: TempDir,
}

struct Message {
    text: Vec<u8>,
    descriptors: Vec<OwnedFd>,
    is_cut: bool,
}

impl Relay {
    /// `None` unless the variable names a Unix socket. Ours is open to any user who has been
    /// told its name, in a folder that nobody else can list.
    pub fn open() -> io::Result<Option<Relay>> {
        let manager = match env::var_os(NOTIFY_SOCKET).unwrap_or_default().as_bytes() {
            [b'@', name @ ..] => UnixAddr::new_abstract(name).ok(),
            path @ [b'/', ..] => UnixAddr::new(path).ok(),
            _ => None,
        };
        let Some(manager) = manager else {
            return Ok(None);
        };
        let folder_in = |parent| TempDir::with_prefix_in("syscomb-notify-", parent);
        let folder = folder_in("/dev/shm").or_else(|_| folder_in("/tmp"))?;
        fs::set_permissions(&folder, Permissions::from_mode(0o711))?;
        // /proc/net/unix shows everyone the name that it is bound to.
        let mut secret = [0; 16];
        fs::File::open("/dev/urandom")?.read_exact(&mut secret)?;
        let secret = format!("{:032x}", u128::from_ne_bytes(secret));
        let (bound, address) = (folder.path().join("notify"), folder.path().join(secret));
        let socket = UnixDatagram::bind(&bound)?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        fs::rename(bound, &address)?;
        fs::set_permissions(&address, Permissions::from_mode(0o666))?;
        Ok(Some(Relay {
            socket,
            address,
            manager,
            _folder: folder,
        }))
    }

    /// As the command's variable spells it.
    pub fn address(&self) -> &OsStr {
        self.address.as_os_str()
    }

    pub fn pass_on(&self) {
        let waiting = std::iter::from_fn(|| self.receive()).take(MESSAGES_AT_ONCE);
        for message in waiting.filter(|it| !it.is_cut) {
            // We stay the main process, or the manager would not hear the next message.
            let lines = message.text.split_inclusive(|&byte| byte == b'\n');
            let text = Vec::from_iter(lines.filter(|line| !line.starts_with(b"MAINPID"))).concat();
            let descriptors = Vec::from_iter(message.descriptors.iter().map(AsRawFd::as_raw_fd));
            let rights = [ControlMessage::ScmRights(&descriptors)];
            // The command could do nothing about a manager that is gone, either.
            let _ = sendmsg(
                self.socket.as_raw_fd(),
                &[IoSlice::new(&text)],
                &rights[..cmp::min(descriptors.len(), 1)],
                MsgFlags::empty(),
                Some(&self.manager),
            );
        }
    }

    fn receive(&self) -> Option<Message> {
        let mut text = vec![0; MESSAGE_LIMIT];
        let mut control = nix::cmsg_space!([RawFd; DESCRIPTOR_LIMIT]);
        let mut parts = [IoSliceMut::new(&mut text)];
        let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC;
        let socket = self.socket.as_raw_fd();
        let received = recvmsg::<()>(socket, &mut parts, Some(&mut control), flags).ok()?;
        let mut descriptors = Vec::new();
        for extra in received.cmsgs().into_iter().flatten() {
            if let ControlMessageOwned::ScmRights(new) = extra {
                // SAFETY: the kernel has just made them, so nothing else owns them.
                descriptors.extend(new.iter().map(|&fd| unsafe { OwnedFd::from_raw_fd(fd) }));
            }
        }
        let (length, is_cut) = (received.bytes, received.flags.contains(MsgFlags::MSG_TRUNC));
        text.truncate(length);
        Some(Message {
            text,
            descriptors,
            is_cut,
        })
    }
}
