//! A request that has passed every check, and whose collector is yet to start.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use syscomb_collector::{AuditOutput, Audited, Collector, EventSource, Outputs};
use syscomb_policy::{Action, Policy};

use crate::{
    Decision, Plan, Purpose, Request, SessionError, TargetFacts, compile, refuse_overwrite,
    refuse_program, resolve_points,
};

pub struct Session {
    plan: Plan,
    outputs: Outputs,
    collector: Option<Collector>,
}

impl Session {
    /// No file is written.
    pub fn new(
        mut request: Request,
        target: &TargetFacts,
        decision: &Decision,
        library: PathBuf,
    ) -> Result<Session, SessionError> {
        let resolved = request.policy().map(resolve_points).transpose();
        let resolved = resolved.map_err(|causes| SessionError::Unresolved {
            policy: request.policy_source().map(Path::to_owned),
            causes,
        })?;
        settle_paths(&mut request)?;
        request.hook = request.hook.map(find_hook).transpose()?;
        check_outputs(&request, target, &library)?;

        let points = request.policy().zip(resolved);
        let points = points.map_or(Vec::new(), |(policy, all)| {
            compile::code_points(policy, all)
        });
        let config = || compile::config(&request, decision, &points, &library);
        let plan = Plan {
            config: decision.layers.has_library().then(config).transpose()?,
            library,
            purpose: request.purpose,
            points,
            layers: decision.layers,
            no_new_privs: decision.no_new_privs,
            region: None,
        };
        let audit = |(file, capture)| AuditOutput {
            file,
            capture,
            audited: match &target.running {
                Some(tasks) => Audited::Attached(tasks.clone()),
                None => Audited::Command {
                    program: target.files[0].clone(),
                    arguments: target.arguments.clone(),
                },
            },
            filtering: None,
        };
        let outputs = Outputs {
            policy: request.policy,
            action: plan.enforcing().unwrap_or(Action::Log),
            layer: match plan.layers.arms_dispatch() {
                true => "interposer",
                false => "seccomp",
            },
            is_learning: request.purpose == Purpose::Learn,
            log: request.log,
            trace: request.trace,
            stats: request.stats,
            audit: request.audit.zip(decision.capture).map(audit),
        };
        Ok(Session {
            plan,
            outputs,
            collector: None,
        })
    }

    /// With its file, which is absolute by now.
    pub fn policy(&self) -> Option<&(Policy, PathBuf)> {
        self.outputs.policy.as_ref()
    }

    /// For a guard to say how it leaves other tasks out.
    pub fn audit(&mut self) -> Option<&mut AuditOutput> {
        self.outputs.audit.as_mut()
    }

    /// The plan, as yet without a region.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Opens the outputs now, so that none can fail once a running process is under a guard.
    pub fn open_outputs(&mut self) -> Result<(), SessionError> {
        self.collector = Some(Collector::open(self.outputs.clone())?);
        Ok(())
    }

    /// Opens the outputs, for a caller that drains the collector itself.
    pub fn collect(
        self,
        guard: Option<Box<dyn EventSource>>,
    ) -> Result<(Plan, Collector), SessionError> {
        let (mut plan, mut collector) = self.open(guard)?;
        plan.region = Some(collector.take_region_file());
        Ok((plan, collector))
    }

    /// Starts a collector for the calling process, if anything can be reported.
    pub fn detach(self, guard: Option<Box<dyn EventSource>>) -> Result<Plan, SessionError> {
        let awaits_library = self.plan.config.as_ref().is_some_and(|it| it.has_collector);
        if !awaits_library && guard.is_none() {
            return Ok(self.plan);
        }
        let (mut plan, collector) = self.open(guard)?;
        plan.region = Some(collector.detach(awaits_library)?);
        Ok(plan)
    }

    fn open(self, guard: Option<Box<dyn EventSource>>) -> Result<(Plan, Collector), SessionError> {
        let mut collector = (self.collector).map_or_else(|| Collector::open(self.outputs), Ok)?;
        guard
            .into_iter()
            .for_each(|guard| collector.add_source(guard));
        Ok((self.plan, collector))
    }
}

/// No output may be another, or an input: that includes a file that is named among the
/// command's arguments, as a script is, and the one at its standard input.
fn check_outputs(
    request: &Request,
    target: &TargetFacts,
    library: &Path,
) -> Result<(), SessionError> {
    let spellings = target.arguments.iter().skip(1).flat_map(|argument| {
        let after_equals = argument.as_bytes().splitn(2, |&byte| byte == b'=').nth(1);
        [Some(&**argument), after_equals.map(OsStr::from_bytes)]
    });
    let named = (spellings.flatten().map(Path::new))
        .filter(|path| !["/dev/stdout", "/dev/stderr"].map(Path::new).contains(path))
        .filter(|path| path.is_file());
    let input = target.files.first().map(|_| Path::new("/dev/stdin"));
    let states = request.policy().map_or(&[][..], Policy::states);
    let with_points = states.iter().filter_map(|it| it.probe.as_ref()?.path());
    let inputs = (request
        .policy_source()
        .map(|path| ("policy", path))
        .into_iter())
    .chain(request.hook.as_deref().map(|path| ("hook", path)))
    .chain([("library", library)])
    .chain(target.files.iter().map(|path| ("program", &**path)))
    .chain(named.map(|path| ("command's argument", path)))
    .chain(input.map(|path| ("command's input", path)))
    .chain(with_points.map(|path| ("file of a point", path)));
    let outputs = request.output_files();
    refuse_overwrite(&outputs, &Vec::from_iter(inputs))?;
    outputs
        .iter()
        .try_for_each(|(_, path)| refuse_program(path))
}

/// Makes paths absolute, since the program and the collector may change directory.
fn settle_paths(request: &mut Request) -> Result<(), SessionError> {
    let trace = request.trace.as_mut().and_then(|trace| trace.file.as_mut());
    for output in [request.log.as_mut(), request.stats.as_mut(), trace]
        .into_iter()
        .flatten()
    {
        make_absolute(output)?;
    }
    // A shipped policy has a name, and no file.
    let file = (request.policy.as_mut().map(|(_, file)| file))
        .filter(|path| path.exists() && !path.is_dir());
    file.map_or(Ok(()), make_absolute)
}

/// Never by a search, and free of links, so that each later program loads the same file.
fn find_hook(path: PathBuf) -> Result<PathBuf, SessionError> {
    fs::canonicalize(&path).map_err(|cause| SessionError::Hook { path, cause })
}

fn make_absolute(path: &mut PathBuf) -> Result<(), SessionError> {
    *path = path::absolute(&path).map_err(|cause| SessionError::Relative {
        path: path.clone(),
        cause,
    })?;
    Ok(())
}
