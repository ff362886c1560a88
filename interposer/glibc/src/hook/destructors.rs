//! Taking the hook's destructors from the dynamic loader, which would run them too early.

use libc::{PROT_READ, PROT_WRITE, PT_DYNAMIC};
use syscomb_core::{PAGE, memory};

use crate::library::Library;

pub type Destructor = unsafe extern "C" fn();

const DT_FINI_ARRAY: u64 = 26;
const DT_FINI_ARRAYSZ: u64 = 28;

/// In the order in which they are to run.
pub fn take(hook: Library) -> Vec<Destructor> {
    let arrays = hook.namespace().filter_map(take_array);
    arrays
        .flat_map(|array| array.iter().rev().copied())
        .collect()
}

fn take_array(file: Library) -> Option<&'static [Destructor]> {
    let dynamic = (file.headers()?.iter()).find(|header| header.p_type == PT_DYNAMIC)?;
    let start = file.bias() + dynamic.p_vaddr;
    let value_of = |tag| {
        let mut entries = (start..start + dynamic.p_memsz).step_by(size_of::<[u64; 2]>());
        let place = entries.find(|&entry| memory::read(entry) == Ok(tag))? + 8;
        Some((place, memory::read::<u64>(place).ok()?))
    };
    let ((_, array), (size_place, size)) = (value_of(DT_FINI_ARRAY)?, value_of(DT_FINI_ARRAYSZ)?);
    clear(size_place)?;
    let count = size as usize / size_of::<Destructor>();
    // SAFETY: the loader has relocated the array, and would have called each entry.
    Some(unsafe { std::slice::from_raw_parts((file.bias() + array) as *const _, count) })
}

/// Most linkers have the dynamic section made read-only once it is relocated.
fn clear(place: u64) -> Option<()> {
    let page = (place & !(PAGE - 1)) as *mut libc::c_void;
    // SAFETY: a read-only page of data, which ends as it was.
    let protect = |rights| unsafe { libc::mprotect(page, PAGE as usize, rights) } == 0;
    memory::write(place, &0u64).ok().or_else(|| {
        protect(PROT_READ | PROT_WRITE).then_some(())?;
        let written = memory::write(place, &0u64).ok();
        protect(PROT_READ);
        written
    })
}
