//! Having the kernel describe the process as the program's, and not as the launcher's. Each step is
//! taken only if the state and the kernel allow it.

use core::ffi::CStr;

use libc::{PF_X, PR_SET_MM, PR_SET_MM_MAP, PR_SET_NAME, RLIMIT_NOFILE};
use syscomb_config::handover::PROGRAM_FILE;
use syscomb_config::resources::name_of;
use syscomb_trampoline::syscomb_in_child;

use super::image::Mapped;
use super::stack::Stack;
use crate::events::learning;
use crate::state::file::File;
use crate::state::own_filters::IN_OWN_NAMESPACES;
use crate::state::process::program;
use crate::state::run::run;
use crate::state::{Thread, descriptors};
use crate::sys::{Errno, PAGE, Syscall, call};

/// How far past the program the kernel may put the heap.
const RANDOM_HEAP_PAGES: u64 = (32 << 20) / PAGE;
/// In place of a descriptor, this leaves `/proc/self/exe` as it is.
const SAME_FILE: u32 = u32::MAX;

/// The kernel's `prctl_mm_map`.
#[repr(C)]
struct MemoryMap {
    code: [u64; 2],
    data: [u64; 2],
    heap: [u64; 2],
    stack: u64,
    arguments: [u64; 2],
    variables: [u64; 2],
    vector: u64,
    vector_size: u32,
    file: u32,
}

const _: () = assert!(size_of::<MemoryMap>() == 104);

/// `executed` is the path that the exec was given, and `strings_end` is where the variable that
/// held it began. This also leaves the auxiliary vector on the stack.
pub fn assume(
    thread: &Thread,
    stack: &Stack,
    program: &Mapped,
    file: &File,
    has_loader: bool,
    (executed, strings_end): (&'static CStr, u64),
) {
    set_name(thread, executed.to_bytes());
    let mut map = memory_map(thread, stack, program, has_loader, strings_end);
    map.file = file.descriptor as u32;
    let has_link =
        make(thread, set_map(&map)).is_ok() || make_in_own_namespaces(thread, set_map(&map));
    map.file = SAME_FILE;
    if has_link || make(thread, set_map(&map)).is_ok() {
        let path = executed.to_bytes_with_nul();
        // SAFETY: over the variable that held it, which is longer.
        unsafe { (strings_end as *mut u8).copy_from(path.as_ptr(), path.len()) };
    } else {
        // There it would show in `/proc/self/environ`.
        stack.write_vector(executed.as_ptr() as u64);
    }
    if !has_link {
        keep_open(thread, file);
    }
}

fn make(thread: &Thread, call: Syscall) -> Result<u64, Errno> {
    // The first program's come before the policy.
    if run().is_later_program {
        learning::record_call(thread, &call);
    }
    // SAFETY: each call here reads a live value, and changes only what `/proc` shows and where the
    // unused heap lies.
    unsafe { thread.syscall(call) }
}

fn set_name(thread: &Thread, executed: &[u8]) {
    let is_descriptor =
        (executed.strip_prefix(b"/dev/fd/")).is_some_and(|rest| !rest.contains(&b'/'));
    let name = [
        if is_descriptor {
            program()
        } else {
            name_of(executed)
        },
        b"\0",
    ]
    .concat();
    let _ = make(thread, call!(SYS_prctl, PR_SET_NAME, name.as_ptr()));
}

fn set_map(map: &MemoryMap) -> Syscall {
    call!(
        SYS_prctl,
        PR_SET_MM,
        PR_SET_MM_MAP,
        map as *const MemoryMap,
        size_of::<MemoryMap>()
    )
}

fn memory_map(
    thread: &Thread,
    stack: &Stack,
    program: &Mapped,
    has_loader: bool,
    strings_end: u64,
) -> MemoryMap {
    let stored = |segment: &libc::Elf64_Phdr| program.span(segment, segment.p_filesz);
    let (all, code) = (
        program.segments().map(stored),
        program
            .segments()
            .filter(|it| it.p_flags & PF_X != 0)
            .map(stored),
    );
    let past_program = program.address_of(program.layout.pages.end);
    let heap = if program.layout.is_fixed || has_loader {
        past_program + stack.random("heap", RANDOM_HEAP_PAGES) * PAGE
    } else {
        // SAFETY: only asks. The program lies where the launcher did, and so has the same heap.
        unsafe { thread.syscall(call!(SYS_brk)) }.unwrap_or(0)
    };
    let (arguments, variables) = stack.strings();
    let variables = if variables == 0 {
        strings_end
    } else {
        variables
    };
    let vector = stack.write_vector(strings_end);
    MemoryMap {
        code: [
            code.clone().map(|it| it.start).min(),
            code.map(|it| it.end).max(),
        ]
        .map(Option::unwrap_or_default),
        data: [
            all.clone().map(|it| it.start).max(),
            all.map(|it| it.end).max(),
        ]
        .map(Option::unwrap_or_default),
        heap: [heap; 2],
        stack: stack.start as u64,
        arguments: [arguments, variables],
        variables: [variables, strings_end],
        vector: vector.addr() as u64,
        vector_size: (vector.len() * size_of::<[u64; 2]>()) as u32,
        file: SAME_FILE,
    }
}

/// Naming another file takes a capability, but only in the caller's own user namespace. No state
/// is taught these calls, since they would open namespaces to the program.
fn make_in_own_namespaces(thread: &Thread, call: Syscall) -> bool {
    let mut status = u32::MAX;
    let wait = call!(SYS_wait4, 0, &raw mut status, libc::__WCLONE);
    let calls = [
        call!(SYS_clone, IN_OWN_NAMESPACES),
        call,
        call!(SYS_exit),
        wait,
    ];
    // A tracer would be told of the child.
    if !calls.iter().all(|call| thread.may_make(call)) || thread.process().lineage().is_traced {
        return false;
    }
    // SAFETY: dispatch is not armed yet. The child's call is as in `make`, and the wait writes `status`.
    unsafe {
        let child = syscomb_in_child(call.number.into(), &call.args, IN_OWN_NAMESPACES as u64);
        let _ = Errno::check(child).and_then(|child| thread.syscall(wait.with(0, child)));
    }
    status == 0
}

/// For [`own_executable`](crate::state::own_executable), out of the program's way if that is allowed.
/// Closing such a descriptor drops none of the program's locks.
fn keep_open(thread: &Thread, file: &File) {
    let link = file.link();
    let Ok(kept) = File::open_at(
        thread,
        libc::AT_FDCWD,
        link.bytes().as_ptr() as u64,
        libc::O_PATH,
    ) else {
        return;
    };
    let mut limits = [0u64; 2];
    // SAFETY: the kernel writes the two limits.
    let _ = unsafe {
        thread.syscall(call!(
            SYS_prlimit64,
            0,
            RLIMIT_NOFILE,
            0,
            limits.as_mut_ptr()
        ))
    };
    let others = descriptors::numbers(thread)
        .into_iter()
        .filter_map(|it| u64::try_from(it).ok());
    let end = others.fold(limits[0], u64::min);
    let copy = call!(
        SYS_fcntl,
        kept.descriptor,
        libc::F_DUPFD_CLOEXEC,
        end.wrapping_sub(1)
    );
    // SAFETY: touches no memory.
    let moved = unsafe { thread.syscall(copy) };
    descriptors::set_number(
        thread,
        PROGRAM_FILE,
        moved.unwrap_or(kept.descriptor) as i32,
    );
    if moved.is_err() {
        core::mem::forget(kept);
    }
}
