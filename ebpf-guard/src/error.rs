//! One variant for each reason to have no guard.

use std::error::Error;
use std::path::PathBuf;

use thiserror::Error;

/// Each message is complete: it holds its cause, and the verifier's log if there is one.
#[derive(Clone, Debug, Error)]
pub enum GuardError {
    #[error("this build has no ebpf layer, because clang was missing; install it and build again")]
    NotBuilt,
    #[error("the ebpf layer needs root")]
    NotRoot,
    #[error(
        "before Linux 6.2 the ebpf layer loses sight of tasks when the kernel is preempted, and {0}"
    )]
    Preemptible(String),
    #[error("the ebpf layer needs a kernel with CONFIG_DEBUG_INFO_BTF: {0}")]
    NoTypes(String),
    #[error("the ebpf layer cannot {action}: {cause}")]
    Failed { action: String, cause: String },
    #[error(
        "on this kernel the ebpf layer sees a call but cannot make it fail, so it cannot {0}; \
         see `syscomb doctor`"
    )]
    Undeliverable(String),
    #[error(
        "there is no {0} that can be guarded: --pid takes a process and --tid a thread, of this \
         pid namespace; kernel threads are left alone, and init can only be learned or logged"
    )]
    NoSubject(String),
    #[error("state {label:?}, point in {file:?}: {problem}")]
    Point {
        label: String,
        file: PathBuf,
        problem: String,
    },
    #[error("there is no guard {0}; `syscomb status` lists them")]
    NoSuchGuard(u32),
    #[error(
        "guard {0} is still loaded: its holder is stopped, or it is pinned in another mount \
         namespace, or another tool has it open"
    )]
    StillLoaded(u32),
}

pub(crate) trait Attempt<T> {
    /// Names the step that failed, as in "cannot `action`".
    fn trying_to(self, action: impl Into<String>) -> Result<T, GuardError>;
}

impl<T, E: Error + 'static> Attempt<T> for Result<T, E> {
    fn trying_to(self, action: impl Into<String>) -> Result<T, GuardError> {
        self.map_err(|error| GuardError::Failed {
            action: action.into(),
            cause: with_causes(&error),
        })
    }
}

pub(crate) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
