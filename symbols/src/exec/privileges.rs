//! What an exec does to the process's ids and capabilities.

use libc::{S_ISGID, S_ISUID, S_IXGRP};

use super::host::{Credentials, Host, Opened};

#[derive(Clone, Copy, Default)]
pub struct Privileges {
    /// The kernel would set `AT_SECURE`, under which `LD_PRELOAD` is ignored.
    pub is_secure_exec: bool,
    /// The program would gain a privilege, were it not for `no_new_privs`.
    pub are_asked_for: bool,
    /// It does gain one, which only an exec of its own file can give it.
    pub are_gained: bool,
}

pub(super) fn of<H: Host>(host: &H, program: &Opened<H::File>) -> Privileges {
    let Credentials {
        real,
        effective,
        no_new_privs,
    } = host.credentials();
    let (file, status) = (program.file.as_ref(), program.status);
    let set_id = |index: usize, bits| (status.mode & bits == bits).then_some(status.owner[index]);
    let mut new = [set_id(0, S_ISUID), set_id(1, S_ISGID | S_IXGRP)];
    let mut has_capabilities =
        real[0] != Some(0) && file.is_some_and(|it| host.has_capabilities(it));
    let is_special = has_capabilities || new != [None; 2];
    if is_special && file.is_some_and(|file| host.is_on_nosuid_mount(file)) {
        (new, has_capabilities) = ([None; 2], false);
    }
    let changes_id = (0..2).any(|index| new[index].is_some() && new[index] != effective[index]);
    let are_asked_for = changes_id || has_capabilities;
    let differs = |index: usize| {
        let id = new[index].filter(|_| !no_new_privs).or(effective[index]);
        id.zip(real[index]).is_some_and(|(id, real)| id != real)
    };
    Privileges {
        is_secure_exec: has_capabilities || (0..2).any(differs),
        are_asked_for,
        are_gained: are_asked_for && !no_new_privs,
    }
}
