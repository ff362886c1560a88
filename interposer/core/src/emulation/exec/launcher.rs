//! Executing the launcher in a program's place, with what the kernel would have given the program.

use libc::{AT_EMPTY_PATH, AT_FDCWD, EFAULT, ENOENT, MAP_FIXED, MAP_PRIVATE, PROT_EXEC, PROT_READ};
use syscomb_config::handover::{Descriptor, Handover, LAUNCH, PassedFile};
use syscomb_symbols::exec::Launch;

use super::check::Exec;
use super::environment::with_scratch;
use crate::events::learning;
use crate::signals::perform;
use crate::state::Thread;
use crate::state::dispatch::dispatch_on;
use crate::state::file::{File, status_at};
use crate::sys::{Errno, Syscall, SyscallResult, Text, anonymous_memory, call, failure, memory};

const VARIABLE_SIZE: usize = libc::PATH_MAX as usize + 64;

/// A call that executes the launcher, less its arguments and environment.
pub struct Launcher {
    file: i32,
    library: i32,
    /// Its link in `/proc`, for a state that lacks `execveat`.
    link: Option<Text<32>>,
}

impl Launcher {
    /// `None` unless the thread may make the calls that it takes.
    pub fn find(thread: &Thread, file: Descriptor, library: Descriptor) -> Option<Launcher> {
        let text = PROT_READ | PROT_EXEC;
        let needs = [
            call!(SYS_pread64),
            anonymous_memory(1),
            call!(SYS_mmap, 1, 1, text, MAP_PRIVATE | MAP_FIXED),
            call!(SYS_mprotect, 1, 1, PROT_READ),
            call!(SYS_munmap),
            call!(SYS_close),
            call!(SYS_rt_sigaction),
            dispatch_on(thread),
        ];
        let mut launcher = Launcher {
            file: file.number,
            library: library.number,
            link: None,
        };
        learning::record_call(thread, &launcher.call(0, 0));
        if !thread.may_make(&launcher.call(1, 1)) {
            let link = File::borrowed(thread, file.number as u64).link();
            status_at(thread, AT_FDCWD, link.bytes().as_ptr() as u64, 0).ok()?;
            launcher.link = Some(link);
        }
        let is_allowed = needs
            .iter()
            .chain([&launcher.call(1, 1)])
            .all(|call| thread.may_make(call));
        is_allowed.then_some(launcher)
    }

    fn call(&self, arguments: u64, variables: u64) -> Syscall {
        match &self.link {
            Some(link) => call!(SYS_execve, link.bytes().as_ptr(), arguments, variables),
            None => call!(
                SYS_execveat,
                self.file,
                c"".as_ptr(),
                arguments,
                variables,
                AT_EMPTY_PATH
            ),
        }
    }

    #[inline(never)]
    pub fn exec(
        &self,
        thread: &Thread,
        exec: &Exec,
        launch: &Launch<File>,
        handover: Handover,
    ) -> SyscallResult {
        let mut variable = [0; VARIABLE_SIZE];
        let (executed, is_by_descriptor) = self.write_variable(exec, &mut variable)?;
        let script = launch.scripts.last().map(|_| executed);
        // The interpreter could not open it.
        if script.is_some() && is_by_descriptor && exec.closes(exec.directory as u64) == Some(true)
        {
            return Err(failure(ENOENT));
        }
        let pass = |file: &File| PassedFile {
            number: file.descriptor as i32,
            is_ours: file.is_ours,
        };
        let files = [Some(&launch.program), launch.loader.as_ref()].map(|it| it.map(pass));
        let handover = Handover { files, ..handover }.encode();

        let of_scripts = launch.scripts.arguments().map(|word| word.as_ptr() as u64);
        let own = exec.arguments.variables().enumerate();
        let own = own.filter(|(index, word)| *index != 0 || script.is_none() || word.is_err());
        let arguments = of_scripts
            .chain(script)
            .map(Ok)
            .chain(own.map(|(_, word)| word));
        let ours = [variable.as_ptr() as u64, handover.as_ptr() as u64];
        let variables = exec.environment.variables().chain(ours.map(Ok));
        let (argument_slots, variable_slots) =
            (slots(arguments.clone())?, slots(variables.clone())?);
        with_scratch(thread, argument_slots + variable_slots, |scratch| {
            let (first, second) = scratch.split_at_mut(argument_slots);
            let second = &mut second[..variable_slots];
            perform(
                thread,
                self.call(fill(first, arguments)?, fill(second, variables)?),
            )
        })
    }

    /// Returns where the path is in it, as the kernel would spell it, and whether that is by a descriptor.
    fn write_variable(
        &self,
        exec: &Exec,
        variable: &mut [u8; VARIABLE_SIZE],
    ) -> Result<(u64, bool), Errno> {
        let mut path = [0; libc::PATH_MAX as usize];
        let path = memory::read_string(exec.path, &mut path)?;
        let is_by_descriptor = exec.directory != AT_FDCWD && !path.starts_with(b"/");
        let library = Text::<16>::new(format_args!("{}:", self.library));
        let slash = if path.is_empty() { "" } else { "/" };
        let directory = Text::<24>::new(format_args!("/dev/fd/{}{slash}", exec.directory));
        let directory = if is_by_descriptor {
            directory.bytes()
        } else {
            &[]
        };
        let parts = [LAUNCH, library.bytes(), directory, path];
        variable
            .iter_mut()
            .zip(parts.into_iter().flatten())
            .for_each(|(place, byte)| *place = *byte);
        let executed = variable.as_ptr() as u64 + (LAUNCH.len() + library.bytes().len()) as u64;
        Ok((executed, is_by_descriptor))
    }
}

/// With one for the closing null.
fn slots(mut pointers: impl Iterator<Item = Result<u64, Errno>>) -> Result<usize, Errno> {
    pointers.try_fold(1, |count, pointer| pointer.map(|_| count + 1))
}

/// Returns the list's address. It fails if another thread has lengthened the list since it was measured.
fn fill(
    slots: &mut [u64],
    pointers: impl Iterator<Item = Result<u64, Errno>>,
) -> Result<u64, Errno> {
    let (address, last) = (slots.as_ptr() as u64, slots.len() - 1);
    for (index, pointer) in pointers.enumerate() {
        *slots[..last].get_mut(index).ok_or(Errno(EFAULT))? = pointer?;
    }
    Ok(address)
}
