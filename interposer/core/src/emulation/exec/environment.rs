//! Builds the environment that [`syscomb_config::handover`] describes, without
//! the heap: the caller may be a `vfork` child, which never comes back to free it.

use alloc::ffi::CString;

use syscomb_config::handover::{HANDOVER, HIDDEN_PRELOAD, Handover, PRELOAD};
use syscomb_config::resources::name_of;

use crate::state::Thread;
use crate::sys::{Errno, SyscallResult, anonymous_memory, call, memory};

/// In words. `posix_spawn` gives its child 32 KiB of stack, which may be all there is.
const SCRATCH_ON_STACK: usize = 1024;

/// The program's `envp`, or its `argv`.
#[derive(Clone, Copy)]
pub struct Environment(u64);

impl Environment {
    pub fn at(address: u64) -> Environment {
        Environment(address)
    }

    pub fn variables(self) -> impl Iterator<Item = Result<u64, Errno>> + Clone {
        let slots = (0..).take_while(move |_| self.0 != 0);
        let pointers =
            slots.map(move |index: u64| memory::read::<u64>(self.0.wrapping_add(8 * index)));
        pointers.take_while(|pointer| *pointer != Ok(0))
    }

    /// `prefix` has at most 32 bytes.
    pub fn has(self, prefix: &[u8]) -> bool {
        let mut variables = self.variables().map_while(Result::ok);
        variables.any(|variable| starts_with(variable, prefix))
    }

    pub fn has_handover(self) -> bool {
        let last = self.variables().map_while(Result::ok).last();
        last.is_some_and(|variable| starts_with(variable, HANDOVER))
    }
}

fn starts_with(variable: u64, prefix: &[u8]) -> bool {
    let mut start = [0; 32];
    let length = memory::read_some(variable, &mut start[..prefix.len()]);
    &start[..length] == prefix
}

#[derive(Clone, Copy)]
pub struct Additions<'a> {
    /// The path for `LD_PRELOAD`.
    pub library: &'a [u8],
    /// The library's first path, if that is another.
    pub replaces: Option<&'a [u8]>,
    pub config: &'a [CString],
    pub handover: &'a [u8; Handover::SIZE],
}

/// Calls `exec` with the address of the new `envp`.
#[inline(never)]
pub fn with_handover(
    thread: &Thread,
    environment: Environment,
    additions: Additions<'_>,
    exec: impl FnOnce(u64) -> SyscallResult,
) -> SyscallResult {
    let mut slots = additions.config.len() + 3;
    let mut text = PRELOAD.len() + additions.library.len() + 1;
    for variable in environment.variables() {
        slots += 1;
        if starts_with(variable?, PRELOAD) {
            // Once hidden, and once behind the library.
            text += 2 * (memory::string_length(variable?)? + 1);
        }
    }
    with_scratch(thread, slots + text.div_ceil(8), |scratch| {
        let (slots, text) = scratch.split_at_mut(slots);
        // SAFETY: words are bytes too.
        let (_, text, _) = unsafe { text.align_to_mut::<u8>() };
        build(environment, additions, slots, text)?;
        exec(slots.as_ptr() as u64)
    })
}

/// Calls `exec` with this many words of zeros.
pub fn with_scratch(
    thread: &Thread,
    words: usize,
    exec: impl FnOnce(&mut [u64]) -> SyscallResult,
) -> SyscallResult {
    if words <= SCRATCH_ON_STACK {
        return exec(&mut [0; SCRATCH_ON_STACK]);
    }
    // SAFETY: maps fresh memory, uses it, and unmaps it.
    unsafe {
        let address = thread
            .syscall(anonymous_memory(8 * words))
            .map_err(|_| Errno(libc::ENOMEM))?;
        thread.exec_scratch.set(Some((address, 8 * words)));
        let answer = exec(core::slice::from_raw_parts_mut(address as *mut u64, words));
        thread.exec_scratch.set(None);
        let _ = thread.syscall(call!(SYS_munmap, address, 8 * words));
        answer
    }
}

/// `slots` and `text` start out as zeros.
fn build(
    environment: Environment,
    additions: Additions<'_>,
    slots: &mut [u64],
    mut text: &mut [u8],
) -> Result<(), Errno> {
    // Another thread may have changed the environment since it was measured.
    let changed = Errno(libc::EFAULT);
    let mut slots = slots.split_last_mut().ok_or(changed)?.1.iter_mut();
    let mut push = |variable| slots.next().map(|slot| *slot = variable).ok_or(changed);
    let mut own_preload: &[u8] = &[];
    for variable in environment.variables() {
        let variable = variable?;
        if !starts_with(variable, PRELOAD) {
            push(variable)?;
            continue;
        }
        let length = memory::string_length(variable)?.max(PRELOAD.len());
        let hidden = text.split_off_mut(..length + 1).ok_or(changed)?;
        memory::read_some(variable, &mut hidden[..length]);
        hidden[..HIDDEN_PRELOAD.len()].copy_from_slice(HIDDEN_PRELOAD);
        push(hidden.as_ptr() as u64)?;
        own_preload = &hidden[PRELOAD.len()..length];
    }

    push(text.as_ptr() as u64)?;
    // Under bare `LD_PRELOAD` the program names the library too, and that may be another file by now.
    let own = own_preload.split(|byte| b": ".contains(byte));
    let is_kept =
        |path: &&[u8]| !path.is_empty() && Some(name_of(path)) != additions.replaces.map(name_of);
    let own = own.filter(is_kept).flat_map(|path| [&b":"[..], path]);
    for part in [PRELOAD, additions.library]
        .into_iter()
        .chain(own)
        .chain([&b"\0"[..]])
    {
        text.split_off_mut(..part.len())
            .ok_or(changed)?
            .copy_from_slice(part);
    }
    for piece in additions.config {
        push(piece.as_ptr() as u64)?;
    }
    push(additions.handover.as_ptr() as u64)
}
