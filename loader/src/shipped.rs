//! The server policies that are built into the command, and found by name.

use std::io::{Error, ErrorKind};
use std::path::Path;

use anyhow::bail;
use syscomb_policy::Policy;
use syscomb_session::SessionError;

macro_rules! embed {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../policies/servers/", $name, ".json")))),*]
    };
}

const SHIPPED: [(&str, &str); 9] = embed![
    "apache",
    "bind",
    "lighttpd",
    "mariadb",
    "memcached",
    "mongodb",
    "nginx",
    "postgresql",
    "redis"
];

/// The file `source`, or else the shipped policy of that name.
pub fn read_policy(source: &Path) -> Result<Policy, SessionError> {
    let Some(name) = as_name(source) else {
        return syscomb_session::read_policy(source);
    };
    named(name).ok_or_else(|| {
        let known = SHIPPED.map(|(name, _)| name).join(", ");
        let cause = format!("No such file, and no shipped policy of that name; there are {known}");
        SessionError::Unreadable {
            path: source.into(),
            cause: Error::new(ErrorKind::NotFound, cause),
        }
    })?
}

pub fn named(name: &str) -> Option<Result<Policy, SessionError>> {
    Some(
        Policy::from_json(text_of(name)?.as_bytes()).map_err(|cause| SessionError::Invalid {
            path: name.into(),
            cause: cause.into(),
        }),
    )
}

/// Fails, with the way to get a copy, if `source` stands for a shipped policy.
pub fn refuse_to_change(source: &Path) -> anyhow::Result<()> {
    match as_name(source).filter(|name| text_of(name).is_some()) {
        Some(name) => bail!(
            "the policy {name} is built in and cannot be changed; \
             `syscomb merge {name} -o {name}.json` makes a copy that can"
        ),
        None => Ok(()),
    }
}

fn text_of(name: &str) -> Option<&'static str> {
    SHIPPED
        .into_iter()
        .find_map(|(known, text)| (known == name).then_some(text))
}

/// None if `source` is a file, may be one, or is spelt like one.
fn as_name(source: &Path) -> Option<&str> {
    let name = source.to_str()?;
    let is_free = match source.symlink_metadata() {
        // No directory is a policy, and /etc has one for each server.
        Ok(_) => source.is_dir() && text_of(name).is_some(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    (is_free && !name.contains('/') && !name.contains(".json")).then_some(name)
}
