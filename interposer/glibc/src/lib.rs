//! `libsyscomb.so`: starts the core in a program that glibc loads.
//!
//! This is all that calls glibc: the constructor, bare `LD_PRELOAD`, and hooks. The constructor
//! runs before every other, libc's included. What the core calls later keeps to the core's rules.

mod bare;
mod hook;
mod library;
mod loaded;
mod sanitizer;
mod threads;

use std::ffi::{c_char, c_int};

use syscomb_core::{Environment, FrontEnd, Heap, abandon, forks};

static FRONT_END: FrontEnd = FrontEnd {
    is_libc: library::is_libc,

    measure_hook: hook::measure,
    load_hook: hook::load,
    call_hook: hook::call,
    finish_hook: hook::finish,
};

#[global_allocator]
static HEAP: Heap = Heap;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, *const *const c_char, *mut *mut c_char) = constructor;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = syscomb_core::note_exit;

extern "C" fn constructor(_: c_int, _: *const *const c_char, envp: *mut *mut c_char) {
    std::panic::set_hook(Box::new(|panic| {
        abandon(format_args!("internal error: {panic}"))
    }));
    if let Err(refusal) = start(envp) {
        abandon(format_args!("{refusal}"));
    }
}

/// The library's entry point, which only the launcher calls. No libc is bound.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscomb_launch(stack: *mut u64, library: u64, in_container: i32) -> ! {
    // SAFETY: the launcher gives them as that asks.
    unsafe { syscomb_core::launch(stack, library, in_container) }
}

fn start(envp: *mut *mut c_char) -> Result<(), String> {
    threads::check_none_runs()?;
    // SAFETY: glibc gives constructors the process's own `envp`, and no other code has run.
    let mut environment = unsafe { Environment::new(envp) };
    let files = loaded::files();
    let inherited = environment.take_handover()?;
    let Some(inheritance) = bare::unless_inherited(inherited, &environment, &files)? else {
        return Ok(());
    };
    let config = &inheritance.config;

    if config.hook.is_some() {
        library::set_environment(envp);
    }
    if !config.has_dispatch {
        // SAFETY: the library is never unloaded, and libc calls them in this order.
        unsafe {
            libc::pthread_atfork(
                Some(forks::before),
                Some(forks::in_parent),
                Some(forks::in_child),
            )
        };
    }
    sanitizer::yield_first_place(&files);
    syscomb_core::start(
        &FRONT_END,
        inheritance,
        &environment,
        &loaded::auxiliary(),
        files,
    )
}
