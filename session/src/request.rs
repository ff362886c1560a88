//! What the user asked for, before any of it is checked.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use syscomb_collector::{TraceOutput, Voice};
use syscomb_policy::Action;

use crate::{Layers, PageZero, Plan, Session, SessionError};

#[derive(Clone)]
pub struct Request {
    pub policy: Option<PathBuf>,
    pub action: Option<Action>,
    pub log: Option<PathBuf>,
    pub layers: Layers,
    pub trace: Option<TraceOutput>,
    pub stats: Option<PathBuf>,
    pub hook: Option<PathBuf>,
    pub page_zero: PageZero,
    pub rewrite: bool,
}

impl Request {
    /// All the variables of bare `LD_PRELOAD`. An empty one counts as unset.
    pub fn from_variables(get: impl Fn(&str) -> Option<OsString>) -> Result<Request, SessionError> {
        let variables = Variables(&get);
        let trace_to = |file| TraceOutput {
            file: Some(file),
            json: false,
            summary: false,
        };
        let request = Request {
            policy: variables.value("SYSCOMB_POLICY").map(PathBuf::from),
            action: variables.parse("SYSCOMB_ACTION", str::parse)?,
            log: variables.value("SYSCOMB_LOG").map(PathBuf::from),
            layers: variables
                .parse("SYSCOMB_LAYERS", str::parse)?
                .unwrap_or_default(),
            trace: variables
                .value("SYSCOMB_TRACE")
                .map(PathBuf::from)
                .map(trace_to),
            ..Request::from_tuning_variables(&get)?
        };
        match (&request.policy, request.action, &request.log) {
            _ if request.layers.ebpf => Err(SessionError::EbpfNeedsCommand),
            (None, Some(_), _) => Err(SessionError::WithoutPolicy("SYSCOMB_ACTION")),
            (None, _, Some(_)) => Err(SessionError::WithoutPolicy("SYSCOMB_LOG")),
            _ => Ok(request),
        }
    }

    /// Only the variables that the command reads too.
    pub fn from_tuning_variables(
        get: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Request, SessionError> {
        let variables = Variables(&get);
        let page_zero = variables.parse("SYSCOMB_PAGE_ZERO", parse_page_zero)?;
        Ok(Request {
            policy: None,
            action: None,
            log: None,
            layers: Layers::AUTO,
            trace: None,
            stats: variables.value("SYSCOMB_STATS").map(PathBuf::from),
            hook: variables.value("SYSCOMB_HOOK").map(PathBuf::from),
            page_zero: page_zero.unwrap_or_default(),
            rewrite: variables
                .parse("SYSCOMB_REWRITE", parse_switch)?
                .unwrap_or(true),
        })
    }

    /// Starts a run in the calling process. If nothing was asked for, this
    /// makes no syscall.
    pub fn start(self, library: PathBuf) -> Result<Plan, SessionError> {
        let mut session = Session::new(self, library)?;
        if session.writes_files() {
            // A script is among its interpreter's arguments.
            let line = fs::read("/proc/self/cmdline").unwrap_or_default();
            let words = line.split(|&byte| byte == 0).map(OsStr::from_bytes);
            let arguments = Vec::from_iter(words.map(OsString::from));
            session.set_command(&[Path::new("/proc/self/exe")], &arguments);
        }
        for notice in session.notices() {
            let mut voice = Voice::open();
            voice.say(notice);
            voice.close();
        }
        session.detach(None)
    }
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    fn value(&self, name: &str) -> Option<OsString> {
        (self.0)(name).filter(|value| !value.is_empty())
    }

    fn parse<T, E: Display>(
        &self,
        name: &'static str,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, SessionError> {
        let parsed = self
            .value(name)
            .map(|value| parse(value.to_string_lossy().trim()));
        parsed
            .transpose()
            .map_err(|problem| SessionError::Variable {
                name,
                problem: problem.to_string(),
            })
    }
}

fn parse_page_zero(word: &str) -> Result<PageZero, String> {
    match word.to_ascii_lowercase().as_str() {
        "auto" => Ok(PageZero::Auto),
        "force" => Ok(PageZero::Force),
        "off" => Ok(PageZero::Off),
        _ => Err(format!("{word:?} is not auto, force or off")),
    }
}

fn parse_switch(word: &str) -> Result<bool, String> {
    match word.to_ascii_lowercase().as_str() {
        "on" => Ok(true),
        "off" => Ok(false),
        _ => Err(format!("{word:?} is not on or off")),
    }
}
