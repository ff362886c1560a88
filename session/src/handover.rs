//! The first program's side of [`syscomb_config::handover`].

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use syscomb_collector::{sealed_file, sealed_program};
use syscomb_config::handover::{
    self, DESCRIPTORS_END, Descriptor, Descriptors, HIDDEN_PRELOAD, Handover, LAUNCH,
    LAUNCHER_FILE, LIBRARY_FILE, PRELOAD, PROGRAM_FILE, PassedFile,
};
use syscomb_config::{Config, Glibc};
use syscomb_symbols::{GLIBC_LOADER, Headers, HostFiles, reader_of, section};

use crate::{Plan, SessionError};

/// As `launcher.s` names it.
const LAUNCHER_SECTION: &str = ".syscomb_launcher";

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
        let mut config = Config {
            policy_variable,
            ..config
        };
        let Some(region) = &self.region else {
            return Ok(Some((config.encode(), Handover::default())));
        };
        let open = || {
            let library = File::open(&self.library)?;
            let contents = HostFiles::map_file(&library)?;
            config.glibc = Some(glibc_for(&contents));
            let config = config.encode();
            let launcher = launcher_in(&contents)
                .map_or(Ok(None), |it| sealed_program(c"syscomb-launcher", it))?;
            let sealed = sealed_file(c"syscomb-config", &config)?;
            let descriptors = keep_open([
                Some(&sealed),
                Some(region),
                Some(&library),
                launcher.as_ref(),
            ])?;
            Ok(Some((
                config,
                Handover {
                    descriptors,
                    ..Handover::default()
                },
            )))
        };
        open().map_err(SessionError::Handover)
    }

    /// The whole environment of the first program, given the one that it should see.
    pub fn environment(
        &self,
        own: Vec<(OsString, OsString)>,
    ) -> Result<Vec<CString>, SessionError> {
        let handed_over = self.hand_over(policy_in(&own))?;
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

    /// The launcher's descriptor and its environment, for the program that is `executed` by this path.
    /// `files` are that program and its dynamic loader.
    pub fn launcher(
        &self,
        own: Vec<(OsString, OsString)>,
        executed: &Path,
        files: [Option<PassedFile>; 2],
    ) -> Result<(RawFd, Vec<CString>), SessionError> {
        let handover = self.hand_over(policy_in(&own))?.unwrap_or_default().1;
        let descriptors =
            handover.descriptors[LAUNCHER_FILE].zip(handover.descriptors[LIBRARY_FILE]);
        let (launcher, library) = descriptors.ok_or(SessionError::NoLauncher)?;
        let own = own
            .iter()
            .map(|(name, value)| variable(&[name.as_bytes(), b"=", value.as_bytes()]));
        let ours = [
            variable(&[
                LAUNCH,
                format!("{}:", library.number).as_bytes(),
                executed.as_os_str().as_bytes(),
            ]),
            variable(&[&Handover { files, ..handover }.encode()]),
        ];
        Ok((launcher.number, own.chain(ours).collect()))
    }
}

pub fn launcher_in(library: &[u8]) -> Option<&[u8]> {
    section(library, LAUNCHER_SECTION).map(|(_, bytes)| bytes)
}

fn policy_in(variables: &[(OsString, OsString)]) -> Option<OsString> {
    let policy = variables.iter().find(|(name, _)| name == "SYSCOMB_POLICY");
    policy.map(|(_, value)| value.clone())
}

/// What it takes to preload `library`, which this machine's dynamic loader can.
pub fn glibc_for(library: &[u8]) -> Glibc {
    Glibc {
        version: (Headers::read(reader_of(library)).and_then(Headers::newest_glibc)).unwrap_or(0),
        loader: own_loader(),
    }
}

/// Its device and inode.
pub fn own_loader() -> (u64, u64) {
    let loader = Path::new("/lib64").join(GLIBC_LOADER).metadata();
    loader.map_or((0, 0), |it| (it.dev(), it.ino()))
}

/// In the order of [`Descriptors`].
fn keep_open(files: [Option<&File>; PROGRAM_FILE]) -> io::Result<Descriptors> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let end = hard.min(DESCRIPTORS_END);
    if soft < end {
        setrlimit(Resource::RLIMIT_NOFILE, end, hard)?;
    }
    let [config, region, library, launcher] =
        files.map(|file| file.map(|it| copy_below(end, it)).transpose());
    if soft < end {
        setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
    }
    Ok([config?, region?, library?, launcher?, None])
}

/// A descriptor that an exec keeps, as close to `end` as there is room.
fn copy_below(end: u64, file: &File) -> io::Result<Descriptor> {
    let mut lowest = (3..=end as i32 - PROGRAM_FILE as i32).rev();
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
