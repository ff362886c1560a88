//! Finding out what glibc expects at a thread pointer.

use libc::PT_TLS;
use syscomb_core::PAGE;

use super::thread_image::{DTV_ENTRIES, DTV_SIZE, Module, ThreadImage, VARIABLES_LIMIT};
use crate::library::Library;

/// Before that, `malloc` in a second libc takes no locks unless that libc starts a thread.
const TOO_OLD: &str = "hooks need glibc 2.36 or later";

/// Of the variables that lie at a fixed distance from the thread pointer, and of `struct pthread`.
fn static_size() -> Result<usize, String> {
    type Ask = unsafe extern "C" fn(&mut usize, &mut usize);
    let (mut size, mut alignment) = (0, 0);
    // SAFETY: that is its type; the sanitisers rely on it too.
    unsafe {
        let ask = Library::ANY.symbol::<Ask>(c"_dl_get_tls_static_info");
        ask.ok_or(TOO_OLD)?(&mut size, &mut alignment);
    }
    Ok(size)
}

/// The most that a [`ThreadImage`] can take. The static size counts `struct pthread` too.
pub fn measure() -> Result<usize, String> {
    Ok(VARIABLES_LIMIT + static_size()? + DTV_SIZE + 2 * PAGE as usize)
}

fn thread_pointer() -> u64 {
    // SAFETY: touches no memory. On x86-64 the descriptor lies at the thread pointer.
    unsafe { libc::pthread_self() }
}

/// The first thread's `struct pthread`, while no key has a value in it.
pub fn copy_descriptor() -> Result<Vec<u64>, String> {
    // SAFETY: glibc tells debuggers the size in this word.
    unsafe {
        let size = Library::ANY.symbol::<&u32>(c"_thread_db_sizeof_pthread");
        let words = *size.ok_or(TOO_OLD)? as usize / size_of::<u64>();
        Ok(std::slice::from_raw_parts(thread_pointer() as *const u64, words).to_vec())
    }
}

pub fn of(hook: Library, descriptor: Vec<u64>) -> Result<ThreadImage, String> {
    let static_size = static_size()?;
    let (mut modules, mut depth) = (Vec::new(), static_size);
    // The program's files are there for a hook that has the loader call the program's `malloc`.
    for file in Library::program().namespace().chain(hook.namespace()) {
        let mut headers = file.headers().ok_or(TOO_OLD)?.iter();
        let Some(header) = headers.find(|header| header.p_type == PT_TLS && header.p_memsz != 0)
        else {
            continue;
        };
        let (id, address) = file.variables();
        let (size, alignment) = (header.p_memsz as usize, header.p_align.max(1) as usize);
        let static_depth = thread_pointer().wrapping_sub(address) as usize;
        if static_depth > static_size {
            depth = (depth + size).next_multiple_of(alignment);
        }
        let is_too_much = depth - static_size > VARIABLES_LIMIT || id >= DTV_ENTRIES / 2;
        if is_too_much || header.p_align > PAGE {
            let limit = VARIABLES_LIMIT >> 10;
            return Err(format!(
                "its thread-local variables take more than {limit} KiB"
            ));
        }
        let initial = (file.bias() + header.p_vaddr) as *const u8;
        modules.push(Module {
            id,
            depth: if static_depth > static_size {
                depth
            } else {
                static_depth
            },
            size,
            // SAFETY: part of a file that stays loaded.
            initial: unsafe { std::slice::from_raw_parts(initial, header.p_filesz as usize) },
            is_handed_on: file.is_libc(),
        });
    }
    // SAFETY: the size, count and offset of a field; another offset; two functions of libc's.
    let (tid_field, rseq_offset, run_destructors, use_locale) = unsafe {
        (
            Library::ANY.symbol::<&[u32; 3]>(c"_thread_db_pthread_tid"),
            Library::ANY.symbol::<&isize>(c"__rseq_offset"),
            hook.symbol(c"__call_tls_dtors"),
            hook.symbol(c"uselocale"),
        )
    };
    Ok(ThreadImage {
        descriptor,
        origin: thread_pointer(),
        tid_offset: tid_field.ok_or(TOO_OLD)?[2] as usize,
        rseq_offset: rseq_offset.copied().filter(|&offset| offset != 0),
        modules,
        depth,
        run_destructors,
        use_locale,
    })
}
