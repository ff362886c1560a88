//! Probes on the kernel's syscall functions, which can return in their place.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::CString;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::{fs, io};

use aya::Btf;
use aya_obj::Object;
use aya_obj::generated::{bpf_attach_type, bpf_prog_type};
use syscomb_policy::syscalls;

use crate::GuardError;
use crate::error::Attempt;
use crate::{objects, sys};

const PREFIX: &str = "__x64_sys_";

/// The calls whose function has another name than they do.
const RENAMED: [(&str, &str); 6] = [
    ("fstat", "newfstat"),
    ("lstat", "newlstat"),
    ("sendfile", "sendfile64"),
    ("stat", "newstat"),
    ("umount2", "umount"),
    ("uname", "newuname"),
];

/// By number, the function of each syscall that this kernel has. The others
/// are weak stubs or absent: they answer ENOSYS, and one would fail a whole link.
pub fn syscall_functions() -> Result<BTreeMap<u32, String>, GuardError> {
    let symbols = fs::read_to_string("/proc/kallsyms").trying_to("read /proc/kallsyms")?;
    let defined: BTreeSet<&str> = (symbols.lines())
        .filter_map(|line| line.split_once(" T ")?.1.strip_prefix(PREFIX))
        .collect();
    let function = |(number, name): (u32, &str)| {
        let renamed = RENAMED.iter().find(|&&(call, _)| call == name);
        let name = renamed.map_or(name, |(_, function)| function);
        defined
            .contains(name)
            .then(|| (number, format!("{PREFIX}{name}")))
    };
    let functions: BTreeMap<_, _> = syscalls::all().filter_map(function).collect();
    // With no names at all nothing would be hooked, and every call would pass.
    match functions.contains_key(&(libc::SYS_execve as u32)) {
        true => Ok(functions),
        false => Err(io::Error::other("/proc/kallsyms lacks them")).trying_to("find the syscalls"),
    }
}

/// `None` if the kernel has no such links. aya cannot load a program for one, so
/// this relocates it again, against the `maps` that aya has made.
pub fn link_all(
    object: &[u8],
    functions: &[String],
    kernel_types: &Btf,
    own_types: BorrowedFd,
    maps: &BTreeMap<String, OwnedFd>,
) -> Result<Option<OwnedFd>, GuardError> {
    let relocate = "relocate the kprobe";
    let mut object = Object::parse(object).trying_to(relocate)?;
    object.relocate_btf(kernel_types).trying_to(relocate)?;
    let definitions = std::mem::take(&mut object.maps);
    let sections = HashSet::from_iter(object.functions.keys().map(|&(section, _)| section));
    let made = (definitions.iter()).map(|(name, map)| (name.as_str(), maps[name].as_raw_fd(), map));
    object.relocate_maps(made, &sections).trying_to(relocate)?;
    object.relocate_calls(&sections).trying_to(relocate)?;

    let program = &object.programs[objects::ON_SYSCALL];
    let function = &object.functions[&program.function_key()];
    let loaded = sys::Program {
        kind: bpf_prog_type::BPF_PROG_TYPE_KPROBE,
        attach_type: Some(bpf_attach_type::BPF_TRACE_KPROBE_MULTI),
        attach_function: 0,
        instructions: &function.instructions,
        license: &program.license,
        types: Some((own_types, &function.func_info.func_info)),
    }
    .load()
    .trying_to("load the kprobe")?;

    let names = functions.iter().map(|name| CString::new(name.as_str()));
    let names: Vec<_> = names
        .collect::<Result<_, _>>()
        .trying_to("name the kprobes")?;
    match sys::link_kprobes(loaded.as_fd(), &names) {
        // Without CONFIG_FPROBE, and before Linux 5.18.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EOPNOTSUPP | libc::EINVAL)) => {
            Ok(None)
        }
        link => link.map(Some).trying_to("attach the kprobes"),
    }
}
