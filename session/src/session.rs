//! A request that has passed every check, and whose collector is yet to start.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use syscomb_collector::{AuditOutput, Audited, Capture, Collector, Outputs, Witness};
use syscomb_policy::{Action, Mode, Point, Policy};

use crate::{
    Layers, Plan, Purpose, Request, SessionError, pin_points, read_policy, refuse_overwrite,
    refuse_program,
};

pub struct Session {
    plan: Plan,
    layers: Layers,
    outputs: Outputs,
    /// The files of the command, each with its role.
    command_files: Vec<(&'static str, PathBuf)>,
    collector: Option<Collector>,
}

impl Session {
    /// Reads the request's policy, if it has one. No file is written.
    pub fn new(request: Request, library: PathBuf) -> Result<Session, SessionError> {
        Session::reading(request, library, read_policy)
    }

    /// As [`Session::new`], with another way to `read` the policy.
    pub fn reading(
        request: Request,
        library: PathBuf,
        read: fn(&Path) -> Result<Policy, SessionError>,
    ) -> Result<Session, SessionError> {
        let policy = request.policy.as_deref().map(read).transpose()?;
        let purpose = match policy {
            Some(_) => Purpose::Apply(request.action.unwrap_or_default()),
            None => Purpose::Observe,
        };
        Session::check(request, purpose, policy, library)
    }

    /// Learns the lists and edges of the states in `outline`, for the file that
    /// the request names as its policy.
    pub fn learning(
        request: Request,
        outline: Policy,
        library: PathBuf,
    ) -> Result<Session, SessionError> {
        Session::check(request, Purpose::Learn, Some(outline), library)
    }

    fn check(
        mut request: Request,
        purpose: Purpose,
        policy: Option<Policy>,
        library: PathBuf,
    ) -> Result<Session, SessionError> {
        let layers = request.layers;
        // The guard would learn the library's calls too, and without dispatch the library logs nothing.
        let is_guard_alone = layers.ebpf
            && match purpose {
                Purpose::Apply(action) => {
                    !layers.interposer && (!layers.seccomp || action == Action::Log)
                }
                _ => true,
            };
        if request.hook.is_some() && (is_guard_alone || !layers.interposer) {
            return Err(SessionError::HookWithoutInterposer);
        }
        if !layers.interposer
            && !is_guard_alone
            && let Some(need) = need_for_interposer(&request, purpose, policy.as_ref())
        {
            return Err(SessionError::NeedsInterposer(need));
        }
        let pins = policy.as_ref().map(pin_points).transpose();
        let pins = pins.map_err(|causes| SessionError::Unresolved {
            policy: request.policy.clone().filter(|_| purpose != Purpose::Learn),
            causes,
        })?;
        settle_paths(&mut request)?;

        let mut plan = Plan {
            library,
            purpose,
            pins: pins.unwrap_or_default(),
            landmarks: Vec::new(),
            interposer: layers.interposer,
            seccomp: false,
            ebpf: layers.ebpf,
            // Learning must see the calls of a setuid helper, as it will run once the policy is enforced.
            no_new_privs: layers.seccomp
                && policy.is_some()
                && purpose != Purpose::Apply(Action::Log),
            trace: request.trace.is_some(),
            audit: false,
            stats: request.stats.is_some(),
            hook: request.hook.map(find_hook).transpose()?,
            region: None,
            page_zero: request.page_zero,
            rewrite: request.rewrite,
            policy_variable: None,
            policy: policy.clone(),
        };
        plan.seccomp = layers.seccomp && plan.enforcing().is_some();
        let outputs = Outputs {
            policy: policy.zip(request.policy),
            action: plan.enforcing().unwrap_or(Action::Log),
            layer: if layers.interposer {
                "interposer"
            } else {
                "seccomp"
            },
            log: request.log,
            trace: request.trace,
            stats: request.stats,
            audit: None,
        };
        let mut session = Session {
            plan,
            layers,
            outputs,
            command_files: Vec::new(),
            collector: None,
        };
        if is_guard_alone {
            session.leave_library_out();
        }
        session.check_outputs()?;
        Ok(session)
    }

    /// As they were asked for.
    pub fn layers(&self) -> Layers {
        self.layers
    }

    /// The policy and its file. Panics if the request had none.
    pub fn policy(&self) -> (&Policy, &Path) {
        let (policy, file) = self
            .outputs
            .policy
            .as_ref()
            .expect("the request names a policy");
        (policy, file)
    }

    pub fn leave_library_out(&mut self) {
        (self.plan.interposer, self.plan.seccomp, self.plan.ebpf) = (false, false, false);
    }

    /// For a first program that would otherwise gain privileges, and so lose the library.
    pub fn set_no_new_privs(&mut self) {
        self.plan.no_new_privs = true;
    }

    /// Whether the library has a guard to announce its transitions to.
    pub fn set_announcing(&mut self, has_guard: bool) {
        self.plan.ebpf = has_guard;
    }

    /// Has the library keep trails of these syscalls and of thread start routines.
    pub fn with_landmarks(mut self, landmarks: Vec<u32>) -> Session {
        self.plan.landmarks = landmarks;
        self
    }

    pub fn set_audit(&mut self, audit: AuditOutput) {
        self.plan.audit = audit.capture == Capture::Interposer;
        if let Audited::Command { program, arguments } = &audit.audited {
            self.set_command(&[program], arguments);
        }
        self.outputs.audit = Some(audit);
    }

    /// No output may then be one of the `programs` that the exec opens, the file at standard
    /// input, or one that is named among the `arguments`, as a script is.
    pub fn set_command(&mut self, programs: &[&Path], arguments: &[OsString]) {
        let spellings = arguments.iter().skip(1).flat_map(|argument| {
            let after_equals = argument.as_bytes().splitn(2, |&byte| byte == b'=').nth(1);
            [Some(&**argument), after_equals.map(OsStr::from_bytes)]
        });
        let named = (spellings.flatten().map(Path::new))
            .filter(|path| !["/dev/stdout", "/dev/stderr"].map(Path::new).contains(path))
            .filter(|path| path.is_file());
        self.command_files = (programs.iter().map(|&path| ("program", path)))
            .chain(named.map(|path| ("command's argument", path)))
            .chain([("command's input", Path::new("/dev/stdin"))])
            .map(|(role, path)| (role, path.to_owned()))
            .collect();
    }

    pub(crate) fn writes_files(&self) -> bool {
        !self.output_files().is_empty()
    }

    fn output_files(&self) -> Vec<(&str, &Path)> {
        let outputs = &self.outputs;
        let trace = outputs.trace.as_ref().and_then(|it| it.file.as_ref());
        let learned = outputs
            .policy
            .as_ref()
            .filter(|_| self.plan.purpose == Purpose::Learn);
        let files = [
            ("policy", learned.map(|(_, file)| file)),
            ("log", outputs.log.as_ref()),
            ("statistics file", outputs.stats.as_ref()),
            ("trace", trace),
            ("record", outputs.audit.as_ref().map(|audit| &audit.file)),
        ];
        let files = files.into_iter();
        Vec::from_iter(files.filter_map(|(role, path)| Some((role, &**path?))))
    }

    fn check_outputs(&self) -> Result<(), SessionError> {
        let policy = self.outputs.policy.as_ref();
        let states = policy.map_or(&[][..], |(policy, _)| policy.states());
        let with_points = states.iter().filter_map(|it| it.probe.as_ref()?.path());
        let read = policy.filter(|_| self.plan.purpose != Purpose::Learn);
        let inputs = (read.map(|(_, file)| ("policy", &**file)).into_iter())
            .chain(self.plan.hook.as_deref().map(|hook| ("hook", hook)))
            .chain([("library", &*self.plan.library)])
            .chain(self.command_files.iter().map(|(role, it)| (*role, &**it)))
            .chain(with_points.map(|path| ("file of a point", path)));
        let outputs = self.output_files();
        refuse_overwrite(&outputs, &Vec::from_iter(inputs))?;
        outputs
            .iter()
            .try_for_each(|(_, path)| refuse_program(path))
    }

    /// The audit that a guard is to capture, if any.
    pub fn kernel_audit(&mut self) -> Option<&mut AuditOutput> {
        let audit = self.outputs.audit.as_mut();
        audit.filter(|audit| audit.capture == Capture::Kernel)
    }

    /// The plan, as yet without a region.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Where this run gives less than the request seems to ask for.
    pub fn notices(&self) -> Vec<&'static str> {
        let mut notices = Vec::new();
        let is_seccomp_alone = self.plan.seccomp && !self.plan.interposer && !self.plan.ebpf;
        let Some(policy) = self.plan.policy.as_ref().filter(|_| is_seccomp_alone) else {
            return notices;
        };
        if policy.mode() == Mode::LeastPrivilege {
            notices.push(
                "under the seccomp layer alone, each state of this least-privilege policy \
                 also allows the calls of every state reachable from it",
            );
        }
        if self.outputs.log.is_some() {
            notices.push(
                "under the seccomp layer alone, the log gets only violations of the graph: \
                 calls that the kernel denies yield no report",
            );
        }
        notices
    }

    /// Opens the outputs now, so that none can fail once a running process is under a guard.
    pub fn open_outputs(&mut self) -> Result<(), SessionError> {
        self.check_outputs()?;
        self.collector = Some(Collector::open(self.outputs.clone())?);
        Ok(())
    }

    /// Opens the outputs, for a caller that drains the collector itself.
    pub fn collect(
        mut self,
        guard: Option<Box<dyn Witness>>,
    ) -> Result<(Plan, Collector), SessionError> {
        self.check_outputs()?;
        let mut collector = self
            .collector
            .map_or_else(|| Collector::open(self.outputs), Ok)?;
        guard
            .into_iter()
            .for_each(|guard| collector.call_witness(guard));
        self.plan.region = Some(collector.region_path().to_owned());
        Ok((self.plan, collector))
    }

    /// Starts a collector for the calling process, if anything can be reported.
    pub fn detach(self, guard: Option<Box<dyn Witness>>) -> Result<Plan, SessionError> {
        let library_reports = self.plan.policy.is_some() || self.plan.trace || self.plan.stats;
        let awaits_library = library_reports && self.plan.has_library();
        if !awaits_library && guard.is_none() {
            return Ok(self.plan);
        }
        let (plan, collector) = self.collect(guard)?;
        collector.detach(awaits_library)?;
        Ok(plan)
    }
}

/// What is asked for that only the interposer can do.
fn need_for_interposer(
    request: &Request,
    purpose: Purpose,
    policy: Option<&Policy>,
) -> Option<String> {
    let states = policy.map_or(&[][..], Policy::states);
    let mut points = states.iter().flat_map(|state| &state.probe);
    match purpose {
        Purpose::Learn => Some("learn".into()),
        Purpose::Apply(Action::Log) => Some("carry out the action \"log\"".into()),
        _ if request.trace.is_some() => Some("trace".into()),
        _ => points
            .find(|point| matches!(point, Point::Syscall(_)))
            .map(|point| format!("see the point {point}")),
    }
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
    let file = request
        .policy
        .as_mut()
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
