//! The second way in, for a program that would not load the library. The launcher has been executed
//! in its place and has mapped the core, which now does the rest of the kernel's work.

mod container;
mod identity;
mod image;
mod stack;

use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::ffi::CStr;

use libc::{AT_BASE, AT_ENTRY, AT_HWCAP2, AT_PHDR, AT_PHNUM, AT_SYSINFO_EHDR};
use syscomb_config::handover::{Descriptor, PROGRAM_FILE};
use syscomb_config::resources::name_of;
use syscomb_symbols::{Image, classify};
use syscomb_trampoline::syscomb_enter_program;

use self::image::Mapped;
use self::stack::Stack;
use super::start::{Auxiliary, MappedFile, Moment, start_at};
use crate::emulation::loading::read_headers;
use crate::events::report::{abandon, notice};
use crate::patching::objects::Role;
use crate::state::file::File;
use crate::state::front_end::FrontEnd;
use crate::state::{Thread, descriptors};
use crate::sys::{PAGE, call};

/// `in_container` is the library's descriptor if a container's runtime made the exec, or else zero.
///
/// # Safety
/// `stack` is as the kernel made it for the launcher, which has mapped and relocated the library
/// at `library`. Nothing else has run.
pub unsafe fn launch(stack: *mut u64, library: u64, in_container: i32) -> ! {
    // SAFETY: the caller's promise.
    let given = unsafe { Stack::new(stack) };
    if in_container != 0 {
        let Err(refusal) = container::exec_command(&given, in_container);
        abandon(format_args!("{refusal}"));
    }
    match load(given, library) {
        // SAFETY: the program is mapped, and the stack describes it.
        Ok(entry_point) => unsafe { syscomb_enter_program(stack, entry_point) },
        Err(refusal) => abandon(format_args!("{refusal}")),
    }
}

/// Returns where to begin.
fn load(mut stack: Stack, library: u64) -> Result<u64, String> {
    const UNASKED: &str = "the launcher was executed without a program";
    let (executed, strings_end) = stack.environment.launch_path().ok_or(UNASKED)?;
    let executed: &'static CStr = alloc::boxed::Box::leak(executed.into());
    let mut inheritance = stack.environment.take_handover()?.ok_or(UNASKED)?;
    let caller = Thread::new();
    let [program_file, loader_file] =
        (inheritance.handover.files).map(|it| Some(File::passed(&caller, it?)));
    let program_file = program_file.ok_or(UNASKED)?;
    let failed = |why| format!("cannot load {executed:?}: {why}");

    // SAFETY: the launcher's one page, to which nothing returns.
    let _ = unsafe { call!(SYS_munmap, stack.get(AT_PHDR) & !(PAGE - 1), PAGE).make() };
    let hint = loader_file
        .as_ref()
        .map_or(0, |_| stack.place_for_program());
    let program = Mapped::new(&program_file, hint).map_err(failed)?;
    let loader = loader_file.as_ref().map(|file| Mapped::new(file, 0));
    let loader = loader.transpose().map_err(failed)?;
    if program.layout.has_executable_stack {
        stack
            .make_executable()
            .map_err(|errno| failed(format!("{errno}")))?;
    }
    stack.set(AT_PHDR, program.address_of(program.layout.headers));
    stack.set(AT_PHNUM, program.headers.len() as u64);
    stack.set(AT_ENTRY, program.entry_point());
    stack.set(AT_BASE, loader.as_ref().map_or(0, |loader| loader.bias));

    let role_of = |file: &File, other| match classify(file.reader()) {
        Image::GlibcLoader => Role::Loader,
        _ => other,
    };
    let mut files = vec![program.describe(
        &program_file,
        Vec::new(),
        role_of(&program_file, Role::Program),
    )];
    if let Some((loader, file)) = loader.as_ref().zip(loader_file.as_ref()) {
        let path = image::loader_path(&program_file);
        files.push(loader.describe(
            file,
            path.unwrap_or_default(),
            role_of(file, Role::LoaderAndLibc),
        ));
        // It would start a second core, or fail to.
        stack
            .environment
            .stop_preloading(name_of(&inheritance.config.library));
    }
    let ourselves = in_memory(library, &inheritance.config.library, Role::Ourselves);
    ourselves.iter().for_each(image::protect_relocated);
    files.extend(ourselves);
    let vdso = Some(stack.get(AT_SYSINFO_EHDR)).filter(|&address| address != 0);
    files.extend(vdso.and_then(|address| in_memory(address, b"linux-vdso.so.1", Role::Vdso)));

    inheritance.handover.descriptors[PROGRAM_FILE] =
        (program_file.identity().ok()).map(|file| Descriptor {
            number: descriptors::NONE,
            file,
            size: 0,
        });
    let had_hook = inheritance.config.hook.take().is_some();
    let auxiliary = Auxiliary {
        features: stack.get(AT_HWCAP2),
        program_link: CString::new(program_file.link().bytes()).ok(),
        entry_point: program.entry_point(),
        executed,
    };
    let moment = if loader.is_some() {
        Moment::Mapped
    } else {
        Moment::AtEntryPoint
    };
    let finish_loading = |thread: &Thread| {
        if had_hook {
            notice!(
                thread,
                "{executed:?} runs without the hook, which needs glibc's dynamic loader to load it"
            );
        }
        identity::assume(
            thread,
            &stack,
            &program,
            &program_file,
            loader.is_some(),
            (executed, strings_end),
        );
        drop((program_file, loader_file));
    };
    start_at(
        moment,
        &FrontEnd::NONE,
        inheritance,
        &stack.environment,
        &auxiliary,
        files,
        finish_loading,
    )?;
    Ok(loader.unwrap_or(program).entry_point())
}

fn in_memory(address: u64, path: &[u8], role: Role) -> Option<MappedFile> {
    let (bias, headers) = read_headers(address)?;
    Some(MappedFile {
        path: path.to_vec(),
        bias,
        role,
        headers: headers.leak(),
        eh_frame: None,
    })
}
