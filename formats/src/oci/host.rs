//! What a rule's `includes` and `excludes` ask about the container and its machine.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};

use super::profile::{Filter, ProfileRule};

/// Go's name for x86-64.
const ARCHITECTURE: &str = "amd64";

const CAPABILITIES: &str = "\
    AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE \
    DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN \
    MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID \
    SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE \
    SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM";

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub capabilities: Vec<Capability>,
    pub kernel: Kernel,
}

/// Parsed with or without `CAP_`, in any letter case.
#[derive(Clone, Copy, Debug)]
pub struct Capability(&'static str);

/// The first two numbers of a release, such as `6.1.0-37-amd64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kernel(u32, u32);

impl Host {
    /// A rule needs all that it includes, and none of what it excludes.
    pub(super) fn takes(&self, rule: &ProfileRule) -> Result<bool> {
        let included = self.answers(rule.includes.as_ref())?;
        let excluded = self.answers(rule.excludes.as_ref())?;
        Ok(!included.contains(&false) && !excluded.contains(&true))
    }

    fn answers(&self, filter: Option<&Filter>) -> Result<Vec<bool>> {
        let Some(filter) = filter else {
            return Ok(Vec::new());
        };
        let holds = |name: &String| {
            self.capabilities
                .iter()
                .any(|held| held.to_string() == *name)
        };
        let mut answers: Vec<_> = filter.caps.iter().flatten().map(holds).collect();
        if let Some(arches) = filter.arches.as_ref().filter(|arches| !arches.is_empty()) {
            answers.push(arches.iter().any(|arch| arch == ARCHITECTURE));
        }
        if let Some(oldest) = filter.min_kernel.as_ref().filter(|text| !text.is_empty()) {
            answers.push(self.kernel >= oldest.parse().context("minKernel")?);
        }
        Ok(answers)
    }

    /// What was assumed in answering for `rule`.
    pub(super) fn assumptions(&self, rule: &ProfileRule) -> Vec<String> {
        let filters = || rule.includes.iter().chain(&rule.excludes);
        let mut notes = Vec::new();
        if filters().any(|filter| filter.caps.is_some()) {
            let held: Vec<_> = self.capabilities.iter().map(ToString::to_string).collect();
            notes.push(match &held[..] {
                [] => "assumed that no capability is held (--cap names some)".into(),
                held => format!("assumed the capabilities {}", held.join(", ")),
            });
        }
        if filters().any(|filter| filter.min_kernel.is_some()) {
            let Kernel(major, minor) = self.kernel;
            notes.push(format!(
                "assumed Linux {major}.{minor} (--kernel changes that)"
            ));
        }
        notes
    }
}

impl FromStr for Capability {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let upper = word.to_ascii_uppercase();
        let name = upper.strip_prefix("CAP_").unwrap_or(&upper);
        let found = CAPABILITIES.split(' ').find(|known| *known == name);
        found
            .map(Self)
            .with_context(|| format!("unknown capability {word:?}"))
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CAP_{}", self.0)
    }
}

impl FromStr for Kernel {
    type Err = Error;

    fn from_str(release: &str) -> Result<Self> {
        let parse = || {
            let (major, rest) = release.split_once('.')?;
            let minor = rest.split(|digit: char| !digit.is_ascii_digit()).next()?;
            Some(Self(major.parse().ok()?, minor.parse().ok()?))
        };
        parse().with_context(|| format!("{release:?} is not a kernel version such as 6.1"))
    }
}
