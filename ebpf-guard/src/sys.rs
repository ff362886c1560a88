//! The `bpf` commands that aya does not offer.

use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, mem};

use aya::maps::{MapInfo, MapType};
use aya_obj::generated::{
    bpf_attach_type, bpf_attr, bpf_cmd, bpf_func_info, bpf_insn, bpf_prog_type,
};
use nix::errno::Errno;

/// # Safety
/// Each pointer that `fill` stores is valid for the command until this returns.
unsafe fn bpf(command: bpf_cmd, fill: impl FnOnce(&mut bpf_attr)) -> io::Result<libc::c_long> {
    // SAFETY: the union holds only integers, and the kernel wants unused bytes to be zero.
    let mut attributes: bpf_attr = unsafe { mem::zeroed() };
    fill(&mut attributes);
    let (command, size) = (command as u32, size_of::<bpf_attr>());
    // SAFETY: the caller's promise.
    let result = unsafe { libc::syscall(libc::SYS_bpf, command, &raw mut attributes, size) };
    Ok(Errno::result(result)?)
}

/// # Safety
/// As for [`bpf`], and the command returns a new descriptor.
unsafe fn open(command: bpf_cmd, fill: impl FnOnce(&mut bpf_attr)) -> io::Result<OwnedFd> {
    // SAFETY: the caller's promises.
    unsafe { bpf(command, fill).map(|fd| OwnedFd::from_raw_fd(fd as i32)) }
}

fn number(fd: BorrowedFd) -> u32 {
    fd.as_raw_fd().cast_unsigned()
}

pub struct Program<'a> {
    pub kind: bpf_prog_type,
    pub attach_type: Option<bpf_attach_type>,
    /// In the kernel's BTF.
    pub attach_function: u32,
    pub instructions: &'a [bpf_insn],
    pub license: &'a CStr,
    /// The program's BTF and its functions there, which callbacks need.
    pub types: Option<(BorrowedFd<'a>, &'a [bpf_func_info])>,
}

impl Program<'_> {
    pub fn load(&self) -> io::Result<OwnedFd> {
        let fill = |attributes: &mut bpf_attr| {
            // SAFETY: all zeros, which is valid for every member.
            let load = unsafe { &mut attributes.__bindgen_anon_3 };
            load.prog_type = self.kind as u32;
            load.expected_attach_type = self.attach_type.map_or(0, |kind| kind as u32);
            load.attach_btf_id = self.attach_function;
            load.insns = self.instructions.as_ptr() as u64;
            load.insn_cnt = self.instructions.len() as u32;
            load.license = self.license.as_ptr() as u64;
            if let Some((types, functions)) = self.types {
                load.prog_btf_fd = number(types);
                load.func_info = functions.as_ptr() as u64;
                load.func_info_cnt = functions.len() as u32;
                load.func_info_rec_size = size_of::<bpf_func_info>() as u32;
            }
        };
        // SAFETY: the kernel only reads what `self` borrows.
        unsafe { open(bpf_cmd::BPF_PROG_LOAD, fill) }
    }
}

pub fn types_by_id(id: u32) -> io::Result<OwnedFd> {
    let fill = |attributes: &mut bpf_attr| attributes.__bindgen_anon_6.__bindgen_anon_1.btf_id = id;
    // SAFETY: no pointers.
    unsafe { open(bpf_cmd::BPF_BTF_GET_FD_BY_ID, fill) }
}

/// One link for a probe on each of `functions`.
pub fn link_kprobes(program: BorrowedFd, functions: &[CString]) -> io::Result<OwnedFd> {
    let names = Vec::from_iter(functions.iter().map(|name| name.as_ptr()));
    let fill = |attributes: &mut bpf_attr| {
        attributes.link_create.__bindgen_anon_1.prog_fd = number(program);
        attributes.link_create.attach_type = bpf_attach_type::BPF_TRACE_KPROBE_MULTI as u32;
        attributes.link_create.__bindgen_anon_3.kprobe_multi.cnt = names.len() as u32;
        attributes.link_create.__bindgen_anon_3.kprobe_multi.syms = names.as_ptr() as u64;
    };
    // SAFETY: the kernel only reads the names.
    unsafe { open(bpf_cmd::BPF_LINK_CREATE, fill) }
}

/// From now on only eBPF programs can write the map.
pub fn freeze(map: BorrowedFd) -> io::Result<()> {
    let fill = |attributes: &mut bpf_attr| attributes.__bindgen_anon_2.map_fd = number(map);
    // SAFETY: no pointers.
    unsafe { bpf(bpf_cmd::BPF_MAP_FREEZE, fill) }.map(drop)
}

/// A pidfd for a thread, or on older kernels for a process.
pub fn open_task(id: u32) -> io::Result<OwnedFd> {
    const PIDFD_THREAD: i32 = libc::O_EXCL;
    // SAFETY: touches no memory.
    let open =
        |flags: i32| Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, id, flags) });
    let descriptor = open(PIDFD_THREAD).or_else(|_| open(0))?;
    // SAFETY: it is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

/// What a map of task storage holds for `task`.
pub fn look_up_task(map: &MapInfo, task: BorrowedFd) -> io::Result<Vec<u8>> {
    if map.map_type().ok() != Some(MapType::TaskStorage) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let (descriptor, key) = (map.fd().map_err(io::Error::other)?, number(task));
    let mut value = vec![0u8; map.value_size() as usize];
    let fill = |attributes: &mut bpf_attr| {
        attributes.__bindgen_anon_2.map_fd = number(descriptor.as_fd());
        attributes.__bindgen_anon_2.key = &raw const key as u64;
        attributes.__bindgen_anon_2.__bindgen_anon_1.value = value.as_mut_ptr() as u64;
    };
    // SAFETY: such a map's key is a descriptor, and `value` has room for one of its values.
    unsafe { bpf(bpf_cmd::BPF_MAP_LOOKUP_ELEM, fill) }?;
    Ok(value)
}

pub fn pin(object: BorrowedFd, path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let fill = |attributes: &mut bpf_attr| {
        attributes.__bindgen_anon_4.pathname = path.as_ptr() as u64;
        attributes.__bindgen_anon_4.bpf_fd = number(object);
    };
    // SAFETY: the kernel only reads the path.
    unsafe { bpf(bpf_cmd::BPF_OBJ_PIN, fill) }.map(drop)
}

/// The ids of the active security modules. Needs Linux 6.8.
pub fn security_modules() -> io::Result<Vec<u64>> {
    const LSM_LIST_MODULES: libc::c_long = 461;
    let mut ids = [0u64; 32];
    let mut size = size_of_val(&ids) as u32;
    // SAFETY: the kernel writes at most `size` bytes of ids.
    let count = unsafe { libc::syscall(LSM_LIST_MODULES, &raw mut ids, &raw mut size, 0) };
    Ok(ids[..Errno::result(count)? as usize].to_vec())
}
