//! Write a syscomb hook in safe Rust. Build it as a `cdylib`, and give that to `--hook`.
//!
//! ```
//! use syscomb_hook::{Call, Hook, Refusal, Reply, Setup, libc};
//!
//! struct NoDeleting;
//!
//! impl Hook for NoDeleting {
//!     fn start(setup: &Setup) -> Result<Self, Refusal> {
//!         setup.want(&[libc::SYS_unlink, libc::SYS_unlinkat])?;
//!         Ok(NoDeleting)
//!     }
//!
//!     fn on_call(&self, _: &mut Call) -> Reply {
//!         Reply::Error(libc::EROFS)
//!     }
//! }
//!
//! syscomb_hook::export!(NoDeleting);
//! ```
//!
//! A panic ends the process. `docs/hooks.md` has the rules for all hooks.

mod call;
#[doc(hidden)]
pub mod exported;
mod host;

pub use call::{Call, Reply};
pub use host::{Refusal, Setup};
pub use libc;

/// One value serves all threads.
pub trait Hook: Sized + Send + Sync + 'static {
    /// Runs once in each program, before the program's own code. Read the environment here.
    fn start(setup: &Setup) -> Result<Self, Refusal>;

    /// Runs for each syscall that was asked for, before the policy's verdict.
    fn on_call(&self, call: &mut Call) -> Reply;
}

/// Makes a [`Hook`] the one that this library exports.
#[macro_export]
macro_rules! export {
    ($hook:ty) => {
        const _: () = {
            use ::std::ffi::{c_int, c_long};
            use $crate::exported::{Host, Slot};

            static SLOT: Slot<$hook> = Slot::new();

            #[unsafe(no_mangle)]
            unsafe extern "C" fn syscomb_hook_init(host: &'static Host) -> c_int {
                SLOT.start(host)
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn syscomb_hook(
                number: c_long,
                args: &mut [u64; 6],
                result: &mut c_long,
            ) -> c_int {
                // SAFETY: syscomb passes a call that the program is making.
                unsafe { SLOT.call(number, args, result) }
            }
        };
    };
}
