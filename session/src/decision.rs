//! Which layers a run gets. It is decided here and nowhere else, from facts that the caller gathers.

use std::ffi::OsString;
use std::path::PathBuf;

use syscomb_collector::Capture;
use syscomb_policy::{Action, Mode, Policy};

use crate::{ActiveLayers, Layers, LibraryLayers, Method, Purpose, Request, landlock};

const NO_EBPF: &str = "--layers leaves the ebpf layer out";

#[derive(Default)]
pub struct TargetFacts {
    /// The running tasks to attach to, in words. A command beside them gets no layer.
    pub running: Option<String>,
    /// What the command's exec opens, first the file that `execve` is given.
    pub files: Vec<PathBuf>,
    pub arguments: Vec<OsString>,
    /// Why the library cannot get into the command, as a sentence.
    pub obstacle: Option<String>,
    /// It gets in by the launcher, and not by the dynamic loader.
    pub needs_launcher: bool,
    /// The command is setuid or setgid, and would lose the library if that took effect.
    pub needs_no_new_privs: bool,
}

pub struct KernelFacts {
    /// How a guard would stop calls, or why there can be none.
    pub method: Result<Method, String>,
    /// Whether it would need only kprobes, and so slow no other process down.
    pub spares_others: bool,
    /// Why a guard cannot capture an audit, if it cannot.
    pub capture: Result<(), String>,
    /// Why the guard of an earlier decision did not load: one that audits, and one that does not.
    pub audit_load_failure: Option<String>,
    pub load_failure: Option<String>,
    /// Its ABI, or why there is none. Ask only if the request [needs it](Request::needs_landlock).
    pub landlock: Result<u32, String>,
}

impl KernelFacts {
    pub fn new(method: Result<Method, String>) -> KernelFacts {
        KernelFacts {
            capture: method.clone().map(drop),
            method,
            spares_others: false,
            audit_load_failure: None,
            load_failure: None,
            landlock: Err("Landlock was not asked for".into()),
        }
    }

    fn guard(&self) -> Result<Method, String> {
        self.load_failure.clone().map_or(self.method.clone(), Err)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Decision {
    pub layers: ActiveLayers,
    /// Where the audit is captured, if one is asked for.
    pub capture: Option<Capture>,
    pub no_new_privs: bool,
    /// The ABI, if that layer runs.
    pub landlock: Option<u32>,
    /// Where this gives less than the request seems to ask for.
    pub notices: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum NoDecision {
    /// Probe it, and ask again.
    NeedsKernel,
    Refused(String),
}

fn refuse<T>(why: impl Into<String>) -> Result<T, NoDecision> {
    Err(NoDecision::Refused(why.into()))
}

/// Whether `auto`'s other layers have the kernel hold each state to its own list. A guard is then
/// not worth a program on every syscall of the machine.
pub fn needs_no_guard(request: &Request, target: &TargetFacts) -> bool {
    request.layers.is_auto
        && target.running.is_none()
        && request.audit.is_none()
        && request
            .policy()
            .is_some_and(|it| it.mode() == Mode::Seccomp)
}

/// `kernel` is `None` until it has been asked for, since probing takes time and memory.
pub fn decide(
    request: &Request,
    target: &TargetFacts,
    kernel: Option<&KernelFacts>,
) -> Result<Decision, NoDecision> {
    let kernel = || kernel.ok_or(NoDecision::NeedsKernel);
    let mut notices = Vec::new();
    let asked = match (&target.running, request.layers) {
        (None, layers) => layers,
        (Some(_), Layers::AUTO | Layers::EBPF) => Layers::EBPF,
        _ => return refuse("only the ebpf layer can attach to running tasks; leave --layers out"),
    };
    let audit = request.audit.as_ref();
    let capture = audit.map(|_| choose_capture(request, asked, target, kernel, &mut notices));
    let capture = capture.transpose()?;
    let is_enforcing = request.purpose.enforcing().is_some();
    // The library's own files would be in the record, so it is there only to stop calls.
    let asked = match capture {
        Some(Capture::Kernel) if asked.is_auto && is_enforcing => Layers::ALL,
        Some(Capture::Kernel) if asked.is_auto => Layers::EBPF,
        _ => asked,
    };

    let layers = match (library_layers(request, asked)?, &target.obstacle) {
        (Some(_), Some(why)) if request.trace.is_some() || request.hook.is_some() => {
            return refuse(why);
        }
        (Some(_), Some(why)) => {
            return refuse(format!(
                "{why}; only `--layers ebpf`, as root, needs no library"
            ));
        }
        (Some(_), None) if target.needs_launcher && request.hook.is_some() => {
            return refuse(
                "a hook needs glibc's dynamic loader to load it, and this program is static or has another libc",
            );
        }
        (library, _) if asked.ebpf => {
            kernel()?.guard().or_else(refuse)?;
            library.map_or(ActiveLayers::Guard, ActiveLayers::LibraryAndGuard)
        }
        (Some(library), _) if asked.is_auto && is_enforcing => {
            match (&kernel()?.method, &kernel()?.load_failure) {
                (Err(_) | Ok(Method::Detect), _) => ActiveLayers::Library(library),
                _ if needs_no_guard(request, target) && !kernel()?.spares_others => {
                    ActiveLayers::Library(library)
                }
                (Ok(_), None) => ActiveLayers::LibraryAndGuard(library),
                (Ok(_), Some(why)) => {
                    notices.push(format!("{why}; going on with interposer,seccomp"));
                    ActiveLayers::Library(library)
                }
            }
        }
        (library, _) => library.map_or(ActiveLayers::None, ActiveLayers::Library),
    };
    if layers == ActiveLayers::Library(LibraryLayers::Seccomp) {
        notices.extend(limits_of_seccomp_alone(request));
    }
    if target.needs_launcher && layers.has_library() && !layers.arms_dispatch() {
        notices.push("without the interposer layer, /proc/self/exe may lead to syscomb's launcher, and later programs get no transitions".into());
    }
    let landlock = match request
        .policy()
        .filter(|it| is_enforcing && it.has_resources())
    {
        Some(policy) => {
            let abi = match &target.running {
                Some(_) => Err("Landlock cannot attach to running tasks".into()),
                None if asked.landlock => kernel()?.landlock.clone(),
                None => Err("--layers leaves the landlock layer out".into()),
            };
            let asked = Layers {
                is_auto: request.layers.is_auto,
                ..asked
            };
            landlock::choose(policy, asked, layers, abi, &mut notices).or_else(refuse)?
        }
        None => None,
    };
    if layers == ActiveLayers::Library(LibraryLayers::Neither) {
        notices.push(
            "under the landlock layer alone, no syscall is filtered and no denial is reported"
                .into(),
        );
    }
    // Learning must see the calls of a setuid helper as it will run once the policy is enforced.
    let drops_privilege = is_enforcing || request.purpose == Purpose::Learn;
    let no_new_privs =
        landlock.is_some() || asked.seccomp && (drops_privilege || target.needs_no_new_privs);
    if let Some(file) = target
        .files
        .last()
        .filter(|_| no_new_privs && target.needs_no_new_privs)
    {
        notices.push(format!(
            "{file:?} is setuid or setgid, but gains no privilege: the seccomp layer sets no_new_privs"
        ));
    }
    Ok(Decision {
        layers,
        capture,
        no_new_privs,
        landlock,
        notices,
    })
}

fn choose_capture<'a>(
    request: &Request,
    asked: Layers,
    target: &TargetFacts,
    kernel: impl Fn() -> Result<&'a KernelFacts, NoDecision>,
    notices: &mut Vec<String>,
) -> Result<Capture, NoDecision> {
    let needs_kernel = match target.obstacle.as_deref() {
        _ if asked.ebpf => Some("only the ebpf layer can capture this"),
        _ if !asked.interposer => Some("the seccomp layer captures nothing"),
        why => why,
    };
    let has_library = asked.interposer || asked.seccomp;
    let in_kernel = match asked.ebpf || asked.is_auto {
        true if target.needs_launcher && has_library && request.purpose.enforcing().is_some() => {
            Err(
                "beside the library, the kernel would record syscomb's launcher in place of this program",
            )
        }
        true => (kernel()?.capture.as_ref()).map_err(String::as_str),
        false => Err(NO_EBPF),
    };
    match (in_kernel, needs_kernel) {
        (Err(_), None) => Ok(Capture::Interposer),
        (Err(why), Some(need)) => refuse(format!(
            "cannot audit: {need}, and there is no capture in the kernel: {why}"
        )),
        (Ok(()), _) => match (&kernel()?.audit_load_failure, needs_kernel) {
            (None, _) => Ok(Capture::Kernel),
            (Some(why), Some(_)) => refuse(why),
            (Some(why), None) => {
                notices.push(format!("{why}; capturing in the interposer"));
                Ok(Capture::Interposer)
            }
        },
    }
}

/// What the library is to do in a program that loads it.
fn library_layers(request: &Request, asked: Layers) -> Result<Option<LibraryLayers>, NoDecision> {
    let has_filters = asked.seccomp && request.purpose.enforcing().is_some();
    let library = match (request.purpose, asked.interposer, has_filters) {
        // The guard would learn the library's calls too.
        (Purpose::Learn | Purpose::Observe, ..) if asked.ebpf => None,
        (_, true, true) => Some(LibraryLayers::Both),
        (_, true, false) => Some(LibraryLayers::Interposer),
        (_, false, true) => Some(LibraryLayers::Seccomp),
        (_, false, false) if request.needs_landlock() && !asked.ebpf => {
            Some(LibraryLayers::Neither)
        }
        (_, false, false) => None,
    };
    let is_guard_alone = asked.ebpf && library.is_none();
    if asked.interposer && !is_guard_alone {
        return Ok(library);
    }
    if request.hook.is_some() {
        return refuse(
            "a hook runs in the interposer layer, which this choice of layers leaves out",
        );
    }
    if library.is_none() && !asked.ebpf && !asked.seccomp && request.purpose.enforcing().is_some() {
        return refuse(
            "the policy has no files or ports, so the landlock layer alone would enforce nothing",
        );
    }
    match need_to_see_calls(request) {
        Some(need) if !is_guard_alone => refuse(format!(
            "the {} layer alone cannot {need}, because syscomb then sees no syscalls; \
             add the interposer layer",
            if asked.seccomp { "seccomp" } else { "landlock" }
        )),
        _ => Ok(library),
    }
}

fn need_to_see_calls(request: &Request) -> Option<String> {
    let states = request.policy().map_or(&[][..], Policy::states);
    let mut points = states.iter().flat_map(|state| &state.probe);
    match request.purpose {
        Purpose::Learn => Some("learn".into()),
        Purpose::Apply(Action::Log) => Some("carry out the action \"log\"".into()),
        _ if request.trace.is_some() => Some("trace".into()),
        _ => points
            .find(|point| !point.is_in_code())
            .map(|point| format!("see the point {point}")),
    }
}

fn limits_of_seccomp_alone(request: &Request) -> impl Iterator<Item = String> {
    let limits = [
        (request.policy().map(Policy::mode) == Some(Mode::LeastPrivilege)).then_some(
            "each state of this least-privilege policy also allows the calls of every state \
             reachable from it",
        ),
        request.log.is_some().then_some(
            "the log gets only violations of the graph: calls that the kernel denies yield no report",
        ),
    ];
    (limits.into_iter().flatten()).map(|limit| format!("under the seccomp layer alone, {limit}"))
}
