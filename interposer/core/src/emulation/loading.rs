//! Following `dlopen` and `dlclose` by the dynamic loader's syscalls. When it
//! closes a library, all of it is mapped and none of it has run.
//!
//! musl's loader is its libc too, whose every `open` and `close` would then have to be seen. So
//! there a library is known by the mapping of its code.

use alloc::vec::Vec;

use libc::{Elf64_Ehdr, Elf64_Phdr};
use spin::Mutex;
use syscomb_symbols::{Headers, LoadedFile};

use super::mappings;
use crate::patching::objects::{self, Role};
use crate::patching::{Code, lock, sites};
use crate::policy::points;
use crate::signals::perform;
use crate::state::Thread;
use crate::state::file::{File, linked_path};
use crate::sys::{PAGE, Syscall, SyscallResult, call, memory, number};

const PATH_LIMIT: usize = libc::PATH_MAX as usize;

/// The file that the loader has open. Its own lock lets it load one at a time.
struct Loading {
    path: [u8; PATH_LIMIT],
    path_length: usize,
    /// Where its first bytes are mapped.
    header: Option<u64>,
}

/// Taken only under the code lock, and so never held at a fork.
static LOADING: Mutex<Loading> = Mutex::new(Loading {
    path: [0; PATH_LIMIT],
    path_length: 0,
    header: None,
});

/// Makes an `openat`, `mmap`, `close` or `munmap` of the loader's.
pub fn loader_call(thread: &Thread, call: Syscall) -> SyscallResult {
    if call.number == number!(SYS_munmap) {
        let mut code = lock(thread);
        let result = perform(thread, call)?;
        let range = mappings::range_of(&call);
        // The loader also trims the slack around a library that it has aligned.
        LOADING
            .lock()
            .header
            .take_if(|header| range.contains(header));
        for object in objects::overlapping(range.clone()) {
            object.unload();
        }
        code.patches.forget(&range);
        code.placed_points.forget(&range);
        sites::forget(&range);
        return Ok(result);
    }

    let result = perform(thread, call)?;
    let [_, path, _, flags, _, offset] = call.args;
    let mut code = lock(thread);
    let mut loading = LOADING.lock();
    if call.number == number!(SYS_openat) {
        loading.path_length = memory::read_string(path, &mut loading.path).map_or(0, <[u8]>::len);
        loading.header = None;
    } else if call.number == number!(SYS_close) {
        adopt(thread, &mut code, &mut loading);
    } else if offset == 0 && flags as i32 & libc::MAP_ANONYMOUS == 0 {
        loading.header.get_or_insert(result);
    }
    Ok(result)
}

/// The hook has answered an `openat` of the loader's, with who knows which file.
pub fn opened_by_hook(thread: &Thread) {
    let _code = lock(thread);
    let mut loading = LOADING.lock();
    (loading.path_length, loading.header) = (0, None);
}

fn adopt(thread: &Thread, code: &mut Code, loading: &mut Loading) {
    let Some((bias, headers)) = loading.header.take().and_then(read_headers) else {
        return;
    };
    let path = absolute(thread, &loading.path[..loading.path_length]);
    let role = match thread.acts_for_hook() {
        true => Role::Hook,
        false => Role::Program,
    };
    objects::register(&path, role, bias, &headers, None);
    let unwritable = has_text_relocations(bias, &headers)
        .then_some("the loader has yet to relocate this library's code");
    let file = LoadedFile::new(&path, &path, &headers);
    for (state, text) in points::place_in(thread, code, file, bias, role, unwritable) {
        points::lose(thread, state, &text);
    }
}

/// After an `mmap` from `site` has returned `address`.
pub fn after_mapping(thread: &Thread, call: &Syscall, address: u64, site: u64) {
    let [_, _, protection, flags, descriptor, offset] = call.args;
    let is_code_of_file =
        protection as i32 & libc::PROT_EXEC != 0 && flags as i32 & libc::MAP_ANONYMOUS == 0;
    if !is_code_of_file || objects::containing(site).is_none_or(|it| it.role != Role::LoaderAndLibc)
    {
        return;
    }
    let (mut code, file) = (lock(thread), File::borrowed(thread, descriptor));
    let headers = Vec::from_iter(
        Headers::read(file.reader())
            .into_iter()
            .flat_map(Headers::segments),
    );
    let Some(text) = headers.iter().find(|it| {
        it.p_type == libc::PT_LOAD
            && it.p_flags & libc::PF_X != 0
            && it.p_offset & !(PAGE - 1) == offset
    }) else {
        return;
    };
    let bias = address.wrapping_sub(text.p_vaddr & !(PAGE - 1));
    // The program may be mapping its own code anew.
    if objects::is_code(bias.wrapping_add(text.p_vaddr)) {
        return;
    }
    let link = file.link();
    let path = linked_path(thread, link.bytes().as_ptr()).unwrap_or_default();
    objects::register(&path, Role::Program, bias, &headers, None);
    let file = LoadedFile::new(&path, link.bytes(), &headers);
    for (state, text) in points::place_in(thread, &mut code, file, bias, Role::Program, None) {
        points::lose(thread, state, &text);
    }
}

fn has_text_relocations(bias: u64, headers: &[Elf64_Phdr]) -> bool {
    const DT_TEXTREL: u64 = 22;
    const DT_FLAGS: u64 = 30;
    const DF_TEXTREL: u64 = 4;
    let dynamic = headers
        .iter()
        .filter(|header| header.p_type == libc::PT_DYNAMIC);
    let places =
        dynamic.flat_map(|header| (header.p_vaddr..header.p_vaddr + header.p_memsz).step_by(16));
    let mut entries =
        places.map_while(|place| memory::read::<[u64; 2]>(bias.wrapping_add(place)).ok());
    entries.any(|[tag, value]| tag == DT_TEXTREL || (tag == DT_FLAGS && value & DF_TEXTREL != 0))
}

/// The bias and the program headers of the ELF file whose start is at `address`.
pub fn read_headers(address: u64) -> Option<(u64, Vec<Elf64_Phdr>)> {
    let header: Elf64_Ehdr = memory::read(address).ok()?;
    if !header.e_ident.starts_with(b"\x7fELF") {
        return None;
    }
    let place =
        |index| address + header.e_phoff + u64::from(index) * size_of::<Elf64_Phdr>() as u64;
    let headers = (0..header.e_phnum).map(|index| memory::read::<Elf64_Phdr>(place(index)).ok());
    let headers: Vec<_> = headers.collect::<Option<_>>()?;
    let first = headers
        .iter()
        .find(|header| header.p_type == libc::PT_LOAD)?;
    Some((address.wrapping_sub(first.p_vaddr & !(PAGE - 1)), headers))
}

/// Reports and learned policies are read elsewhere. Stays relative if the state lacks `getcwd`.
pub fn absolute(thread: &Thread, path: &[u8]) -> Vec<u8> {
    let mut directory = [0; PATH_LIMIT];
    let ask = call!(SYS_getcwd, directory.as_mut_ptr(), directory.len());
    // SAFETY: the kernel writes within `directory`.
    match (!path.starts_with(b"/")).then(|| unsafe { thread.syscall(ask) }) {
        Some(Ok(length @ 1..)) => [
            &directory[..length as usize - 1],
            b"/",
            path.strip_prefix(b"./").unwrap_or(path),
        ]
        .concat(),
        _ => path.to_vec(),
    }
}
