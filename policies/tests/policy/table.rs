//! The syscall table and the groups.

use syscomb_policy::{Group, syscalls};

#[test]
fn names_and_numbers_are_inverse() {
    for (number, name) in syscalls::all() {
        assert_eq!(syscalls::number(name), Some(number));
        assert_eq!(syscalls::number(&name.to_uppercase()), Some(number));
    }
    assert_eq!(syscalls::number(""), None);
    for unknown in [337, 423, 511, 512, u32::MAX] {
        assert_eq!(syscalls::name(unknown), None);
    }
}

#[test]
fn the_table_is_current_and_spelt_as_strace_spells_it() {
    let named = [
        (0, "read"),
        (17, "pread64"),
        (156, "_sysctl"),
        (262, "newfstatat"),
        (335, "uretprobe"),
        (336, "uprobe"),
        (462, "mseal"),
        (469, "file_setattr"),
    ];
    for (number, name) in named {
        assert_eq!(syscalls::name(number), Some(name));
    }
    assert!(
        (0..=336)
            .chain(424..=469)
            .all(|number| syscalls::name(number).is_some())
    );
}

#[test]
fn the_exec_group_of_version_1_is_frozen() {
    let entries: Vec<_> = Group::Exec
        .entries()
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        entries.join(", "),
        "access, arch_prctl, brk, close, fgetxattr, flock, fstat, getcwd, getegid, geteuid, \
         getgid, getpid, getrandom, getuid, mmap, mprotect, munmap, newfstatat, openat, pread64, \
         read, readlink, readlinkat, rseq, rt_sigaction, rt_sigprocmask, set_robust_list, \
         set_tid_address, sigaltstack, uname, write, writev, \
         prctl if arg0 == 59 and arg1 == 1, prlimit64 if arg2 == 0"
    );
}
