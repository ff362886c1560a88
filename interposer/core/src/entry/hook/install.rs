//! Having the front end load the hook, and leading calls to it.

use alloc::string::String;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_config::syscalls::LIMIT;
use syscomb_trampoline::HOOK_SHORTCUT;

use crate::patching::objects::{self, Role};
use crate::state::Thread;
use crate::state::hook::{self, HOOK, Hook};
use crate::state::run::run;

/// From here on `thread`, and all that it starts, are hooked.
pub fn load(thread: &Thread, path: &[u8]) -> Result<(), String> {
    thread.hook.is_hooks_own.set(true);
    let loaded = (run().front_end.load_hook)(path)?;
    let texts = [true, false].map(|is_own| {
        let files = objects::all().filter(|object| object.role == Role::Hook);
        let files = files.filter(|object| (object.bias == loaded.bias) == is_own);
        (files.map(|object| object.text.clone()))
            .reduce(|span, text| span.start.min(text.start)..span.end.max(text.end))
            .unwrap_or_default()
    });
    for ([start, length], text) in HOOK_SHORTCUT.spans.iter().zip(&texts) {
        start.store(text.start, Relaxed);
        length.store(text.end - text.start, Relaxed);
    }
    if loaded.thread_memory == 0 {
        (HOOK_SHORTCUT.function).store(loaded.function as usize as u64, Relaxed);
    }
    HOOK.call_once(|| Hook { loaded, texts });
    for number in (0..LIMIT as u32).filter(|&number| hook::wants(number)) {
        for &routes in run().routes.iter().filter(|routes| routes.close(number)) {
            hook::open_route(routes, number);
        }
    }
    hook::admit(thread);
    Ok(())
}
