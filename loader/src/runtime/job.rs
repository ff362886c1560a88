//! What is to be done for one program in a container: all that can fail before it is created.

use std::ffi::OsStr;
use std::path::{self, PathBuf};
use std::{env, fs, io};

use anyhow::Context;
use syscomb_policy::Policy;
use syscomb_session::{Purpose, Request, read_policy};

use super::log::Log;
use crate::learn::{Addition, Training};
use crate::shipped;

pub struct Job {
    pub request: Request,
    pub log: Log,
    /// Under `learn`.
    pub learning: Option<(Training, Addition)>,
}

pub fn policy_folder() -> io::Result<PathBuf> {
    let folder = env::var_os("SYSCOMB_POLICY_DIR").filter(|it| !it.is_empty());
    path::absolute(folder.unwrap_or("/etc/syscomb".into()))
}

impl Job {
    pub fn new(name: &str, purpose: Purpose, container: &OsStr) -> anyhow::Result<Job> {
        let folder = policy_folder()?;
        let (policy, learning) = match purpose {
            Purpose::Learn => {
                fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
                let addition = Addition::prepare(folder.join(format!("{name}.learned.json")))?;
                let training = addition.training()?;
                (
                    (training.skeleton()?, addition.path.clone()),
                    Some((training, addition)),
                )
            }
            _ => (find(name, folder.join(format!("{name}.json")))?, None),
        };
        Ok(Job {
            request: Request {
                purpose,
                policy: Some(policy),
                ..Request::from_tuning_variables(|_| None)?
            },
            log: Log::open(name, container)?,
            learning,
        })
    }
}

fn find(name: &str, file: PathBuf) -> anyhow::Result<(Policy, PathBuf)> {
    if !file
        .symlink_metadata()
        .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    {
        return Ok((read_policy(&file)?, file));
    }
    let learned = file.with_extension("learned.json");
    let policy = shipped::named(name).with_context(|| match learned.exists() {
        true => format!("there is no policy {file:?}; review {learned:?}, and then give it that name"),
        false => format!("there is no policy {file:?}, and no shipped one of that name; syscomb.action=learn makes one"),
    })?;
    Ok((policy?, name.into()))
}
