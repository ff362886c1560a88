//! Shows a program one file or folder in place of another.
//!
//! ```sh
//! cargo build --release -p syscomb-hook --example redirect
//! REDIRECT_FROM=/etc/app REDIRECT_TO=/srv/test/app \
//!     SYSCOMB_HOOK=target/release/examples/libredirect.so LD_PRELOAD=$(syscomb lib) app
//! ```
//!
//! It goes by a path's spelling, so it misses one that is relative or leads through a link.

use std::env;
use std::path::PathBuf;

use syscomb_hook::libc::*;
use syscomb_hook::{Call, Hook, Refusal, Reply, Setup};

struct Redirect {
    from: PathBuf,
    to: PathBuf,
}

impl Hook for Redirect {
    fn start(setup: &Setup) -> Result<Self, Refusal> {
        setup.want(&[SYS_open, SYS_openat, SYS_openat2, SYS_creat, SYS_execve])?;
        setup.want(&[SYS_stat, SYS_lstat, SYS_newfstatat, SYS_statx, SYS_chdir])?;
        setup.want(&[SYS_access, SYS_faccessat, SYS_faccessat2])?;
        setup.want(&[SYS_mkdir, SYS_mkdirat, SYS_rmdir, SYS_unlink, SYS_unlinkat])?;
        setup.want(&[SYS_rename, SYS_renameat, SYS_renameat2])?;
        let path = |name| {
            let value = env::var_os(name).map(PathBuf::from);
            (value.filter(|path| path.is_absolute()))
                .ok_or(format!("set {name} to an absolute path"))
        };
        Ok(Redirect {
            from: path("REDIRECT_FROM")?,
            to: path("REDIRECT_TO")?,
        })
    }

    fn on_call(&self, call: &mut Call) -> Reply {
        for index in call.path_indices() {
            // The kernel will have its own say on a path that cannot be read.
            if let Ok(path) = call.path(index)
                && let Ok(rest) = path.strip_prefix(&self.from)
            {
                let new = PathBuf::from_iter(self.to.iter().chain(rest));
                if let Err(error) = call.set_path(index, &new) {
                    return Err(error).into();
                }
            }
        }
        Reply::Pass
    }
}

syscomb_hook::export!(Redirect);
