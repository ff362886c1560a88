//! The user of `--user`.

use std::ffi::CString;

use anyhow::{Context, ensure};
use nix::unistd::{Gid, Uid, User, geteuid, getgrouplist, setgroups, setresgid, setresuid};

#[derive(Clone)]
pub struct Credentials {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
}

impl Credentials {
    /// By name, or else by number.
    pub fn find(name: &str) -> anyhow::Result<Credentials> {
        let by_number = || {
            name.parse()
                .map_or(Ok(None), |uid| User::from_uid(Uid::from_raw(uid)))
        };
        let user = User::from_name(name)?.map_or_else(by_number, |user| Ok(Some(user)))?;
        let user = user.context("there is no such user")?;
        Ok(Credentials {
            uid: user.uid,
            gid: user.gid,
            groups: getgrouplist(&CString::new(user.name)?, user.gid)?,
        })
    }

    pub fn ids(&self) -> (u32, u32) {
        (self.uid.as_raw(), self.gid.as_raw())
    }

    pub fn check_can_assume(&self) -> anyhow::Result<()> {
        ensure!(geteuid().is_root(), "--user needs root");
        Ok(())
    }

    /// For good: no saved id leads back.
    pub fn assume(&self) -> nix::Result<()> {
        setgroups(&self.groups)?;
        setresgid(self.gid, self.gid, self.gid)?;
        setresuid(self.uid, self.uid, self.uid)
    }
}
