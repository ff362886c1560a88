//! What the user asked for.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use syscomb_collector::TraceOutput;
use syscomb_policy::Policy;

use crate::{Layers, PageZero, Purpose, SessionError, read_policy};

#[derive(Clone)]
pub struct Request {
    pub purpose: Purpose,
    /// With its file. When learning, the states with only what needs no learning, and the file to write.
    pub policy: Option<(Policy, PathBuf)>,

    /// The file for the record.
    pub audit: Option<PathBuf>,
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
        let path = |name| variables.value(name).map(PathBuf::from);
        let action = variables.parse("SYSCOMB_ACTION", str::parse)?;
        let request = Request {
            log: path("SYSCOMB_LOG"),
            layers: (variables.parse("SYSCOMB_LAYERS", str::parse)?).unwrap_or(Layers::AUTO),
            trace: path("SYSCOMB_TRACE").map(trace_to),
            ..Request::from_tuning_variables(&get)?
        };
        match (path("SYSCOMB_POLICY"), action, &request.log) {
            (Some(file), ..) => Ok(Request {
                purpose: Purpose::Apply(action.unwrap_or_default()),
                policy: Some((read_policy(&file)?, file)),
                ..request
            }),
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
            purpose: Purpose::Observe,
            policy: None,

            audit: None,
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

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref().map(|(policy, _)| policy)
    }

    /// Otherwise no Landlock call is made, since a service manager's filter may kill for one.
    pub fn needs_landlock(&self) -> bool {
        self.layers.landlock
            && self.purpose.enforcing().is_some()
            && self.policy().is_some_and(Policy::has_resources)
    }

    /// The policy's file, unless it is yet to be learned.
    pub(crate) fn policy_source(&self) -> Option<&Path> {
        let read = self
            .policy
            .as_ref()
            .filter(|_| self.purpose != Purpose::Learn);
        read.map(|(_, file)| &**file)
    }

    /// Each with its role.
    pub(crate) fn output_files(&self) -> Vec<(&str, &Path)> {
        let learned = self
            .policy
            .as_ref()
            .filter(|_| self.purpose == Purpose::Learn);
        let files = [
            ("policy", learned.map(|(_, file)| file)),
            ("log", self.log.as_ref()),
            ("statistics file", self.stats.as_ref()),
            ("trace", self.trace.as_ref().and_then(|it| it.file.as_ref())),
            ("record", self.audit.as_ref()),
        ];
        let files = files.into_iter();
        Vec::from_iter(files.filter_map(|(role, path)| Some((role, &**path?))))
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
