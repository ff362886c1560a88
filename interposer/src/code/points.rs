//! Finding the policy's points in a file that has just been loaded.

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use syscomb_events::Event;
use syscomb_policy::{MAX_STATES, Point};
use syscomb_session::plan::{Pin, Purpose};
use syscomb_symbols::{Files, find_symbol};

use super::objects::{self, Role};
use super::{Code, point_thunk};
use crate::policy::explore;
use crate::report;
use crate::run::run;
use crate::sys::file::{File, status_at};
use crate::thread::Thread;

pub use super::point_thunk::{hook, is_hooked, watch};

/// Hooks every point that the file at `path` has. None of its code is running.
/// Goes on after a failure, and returns the first.
pub fn hook_in(
    thread: &Thread,
    code: &mut Code,
    path: &[u8],
    bias: u64,
    role: Role,
    obstacle: Option<&str>,
) -> Result<(), String> {
    if matches!(role, Role::Vdso | Role::Ourselves | Role::Hook) {
        return Ok(());
    }
    let identity = std::cell::LazyCell::new(|| identity(thread, path));
    let contents = std::cell::LazyCell::new(|| thread.map(path));
    let mut outcome = Ok(());
    for (id, state) in run().states.iter().enumerate() {
        let Some(point) = &state.point else { continue };
        let addresses = match (run().plan.pins.get(id).and_then(Option::as_ref), point) {
            (
                Some(Pin {
                    device,
                    inode,
                    addresses,
                }),
                _,
            ) if *identity == Some((*device, *inode)) => Ok(addresses.clone()),
            (Some(_), _)
                if point
                    .path()
                    .is_some_and(|own| own.as_os_str().as_bytes() == path) =>
            {
                Err("the file has been replaced since the run began".into())
            }
            // The loader's private copies of libc's functions are not what anyone means.
            (None, Point::Symbol { symbol, offset, .. }) if role == Role::Program => {
                let Some(elf) = &*contents else { continue };
                find_symbol(&thread, path, elf, symbol)
                    .map(|found| {
                        found
                            .iter()
                            .map(|definition| definition.address.wrapping_add(*offset))
                            .collect()
                    })
                    .map_err(|error| error.to_string())
            }
            _ => continue,
        };
        // One that cannot be hooked is reported for that, and not as missing too.
        if !addresses.as_ref().is_ok_and(Vec::is_empty) {
            report::post(&Event::PointResolved {
                state: id as u32,
                object: path,
            });
        }
        let hooked = addresses.and_then(|addresses: Vec<u64>| {
            addresses.iter().try_for_each(|address| {
                obstacle.map_or(Ok(()), Err)?;
                point_thunk::hook(
                    thread,
                    code,
                    bias.wrapping_add(*address),
                    explore::tag_of_state(id),
                )
            })
        });
        let label = state.label.escape_debug();
        let explain = |reason| {
            format!(
                "cannot hook the point of state {label} in \"{}\": {reason}",
                path.escape_ascii()
            )
        };
        outcome = outcome.and(hooked.map_err(explain));
    }
    outcome
}

fn identity(thread: &Thread, path: &[u8]) -> Option<(u64, u64)> {
    let name = [path, b"\0"].concat();
    let by_name = status_at(thread, libc::AT_FDCWD, name.as_ptr() as u64, 0);
    let status = by_name
        .or_else(|_| File::open(thread, path, libc::O_RDONLY)?.status())
        .ok()?;
    Some((status.st_dev, status.st_ino))
}

/// Tells `learn` in which file a point fired, so that it can write the path.
pub fn note_firing(state: usize, address: u64) {
    static LAST: [AtomicU64; MAX_STATES] = [const { AtomicU64::new(0) }; MAX_STATES];
    if run().plan.purpose == Purpose::Learn
        && LAST[state].swap(address, Relaxed) != address
        && let Some(object) = objects::containing(address)
    {
        report::post(&Event::PointFired {
            state: state as u32,
            object: &object.path,
        });
    }
}
