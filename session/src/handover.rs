//! The first program's side of [`syscomb_config::handover`].

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use syscomb_collector::sealed_file;
use syscomb_config::Config;
use syscomb_config::handover::{self, Descriptor, Descriptors, HIDDEN_PRELOAD, Handover, PRELOAD};

use crate::{Plan, SessionError};

/// The run's descriptors lie just below this: beyond the usual limit of 1,024, so that they take
/// none of the program's numbers, in a table that is still quick to fork.
const DESCRIPTORS_END: u64 = 2048;

impl Plan {
    /// Opens the run's descriptors in this process, for good, and gives the encoded config too.
    /// `policy_variable` is the first program's `SYSCOMB_POLICY`. `None` unless the library runs.
    pub fn hand_over(
        &self,
        policy_variable: Option<OsString>,
    ) -> Result<Option<(Vec<u8>, Handover)>, SessionError> {
        let Some(config) = self.config.clone() else {
            return Ok(None);
        };
        let policy_variable = policy_variable.map(OsString::into_vec);
        let encoded = Config {
            policy_variable,
            ..config
        }
        .encode();
        let descriptors = match &self.region {
            Some(region) => self
                .open_descriptors(&encoded, region)
                .map_err(SessionError::Handover)?,
            None => Descriptors::default(),
        };
        Ok(Some((
            encoded,
            Handover {
                descriptors,
                ..Handover::default()
            },
        )))
    }

    /// The whole environment of the first program, given the one that it should see.
    pub fn environment(
        &self,
        own: Vec<(OsString, OsString)>,
    ) -> Result<Vec<CString>, SessionError> {
        let policy = own.iter().find(|(name, _)| name == "SYSCOMB_POLICY");
        let handed_over = self.hand_over(policy.map(|(_, value)| value.clone()))?;
        let mut preload = self.library.as_os_str().as_bytes().to_vec();
        let mut variables = Vec::new();
        for (name, value) in own {
            if name == "LD_PRELOAD" && handed_over.is_some() {
                preload.extend([b":", value.as_bytes()].concat());
                variables.push(variable(&[HIDDEN_PRELOAD, value.as_bytes()]));
            } else {
                variables.push(variable(&[name.as_bytes(), b"=", value.as_bytes()]));
            }
        }
        if let Some((config, handover)) = handed_over {
            variables.push(variable(&[PRELOAD, &preload]));
            if self.region.is_none() {
                variables.extend(handover::config_variables(&config));
            }
            variables.push(variable(&[&handover.encode()]));
        }
        Ok(variables)
    }

    fn open_descriptors(&self, config: &[u8], region: &File) -> io::Result<Descriptors> {
        let config = sealed_file(c"syscomb-config", config)?;
        let mut options = File::options();
        let library = options
            .read(true)
            .custom_flags(OFlag::O_PATH.bits())
            .open(&self.library)?;
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let end = hard.min(DESCRIPTORS_END);
        if soft < end {
            setrlimit(Resource::RLIMIT_NOFILE, end, hard)?;
        }
        let [config, region, library] =
            [&config, region, &library].map(|file| copy_below(end, file));
        if soft < end {
            setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
        }
        Ok([config?, region?, library?].map(Some))
    }
}

/// A descriptor that an exec keeps, as close to `end` as there is room.
fn copy_below(end: u64, file: &File) -> io::Result<Descriptor> {
    let mut lowest = (3..=end as i32 - 3).rev();
    let number = lowest.find_map(|lowest| fcntl(file, FcntlArg::F_DUPFD(lowest)).ok());
    let metadata = file.metadata()?;
    Ok(Descriptor {
        number: number.ok_or(Errno::EMFILE)?,
        file: (metadata.dev(), metadata.ino()),
        size: metadata.len() as usize,
    })
}

/// Joins `parts`, up to the first NUL as the kernel would.
fn variable(parts: &[&[u8]]) -> CString {
    let bytes = parts.iter().copied().flatten();
    let text: Vec<_> = bytes
        .map_while(|&byte| std::num::NonZero::new(byte))
        .collect();
    CString::from(text)
}
