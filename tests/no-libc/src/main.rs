//! The smallest front end. It starts the core under a policy that lacks `mkdir` from `program`
//! on, tries to make a folder on each side of that, and exits with the second try's errno.

#![no_std]
#![no_main]

extern crate alloc;

mod runtime;

use alloc::vec;
use alloc::vec::Vec;
use core::arch::{asm, naked_asm};
use core::ffi::{CStr, c_char, c_long};

use syscomb_config::handover::Handover;
use syscomb_config::{Action, Config, Filter, PageZero, Purpose, State, Table, syscalls};
use syscomb_core::{Auxiliary, Environment, FrontEnd, Inheritance, MappedFile, Role, abandon};

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    naked_asm!("mov rdi, rsp", "call {}", sym main)
}

fn syscall(number: c_long, first: u64, second: u64) -> i64 {
    let result;
    // SAFETY: the callers' calls write no memory.
    unsafe {
        asm!(
            "syscall",
            inout("rax") number => result, in("rdi") first, in("rsi") second,
            out("rcx") _, out("r11") _,
        );
    }
    result
}

fn mkdir(path: &CStr) -> i64 {
    syscall(libc::SYS_mkdir, path.as_ptr() as u64, 0o755)
}

#[inline(never)]
extern "C" fn program() -> ! {
    syscall(libc::SYS_exit_group, mkdir(c"after").unsigned_abs(), 0);
    unreachable!()
}

fn config() -> Config {
    let all = 0..syscalls::LIMIT as u32;
    let allowed = all.filter(|&number| number != libc::SYS_mkdir as u32);
    let table = Table::new(allowed, Vec::new(), Vec::new());
    Config {
        library: Vec::new(),
        glibc: None,
        purpose: Purpose::Apply(Action::Errno),
        filters: vec![Filter {
            reachable: table.clone(),
            creates_tasks: false,
            narrows: false,

            allowed: Default::default(),
            program: Vec::new(),
        }],
        states: vec![State {
            label: "only".into(),
            point: None,
            next: Vec::new(),
            table,
            filter: 0,
            allowed: Default::default(),
            is_held_by_landlock: false,
            precedes_read: false,
            is_wide: false,
        }],
        is_process_scope: false,
        learns_tolerantly: false,
        has_dispatch: true,
        has_seccomp: false,
        landlock: None,
        paths: Default::default(),
        refuses_multipath: false,
        has_guard: false,
        has_collector: false,
        no_new_privs: false,
        trace: false,
        audit: false,
        stats: false,
        hook: None,
        page_zero: PageZero::Off,
        // The core's own sites are among this program's.
        rewrite: false,
        policy_variable: None,
    }
}

/// `stack` leads to `argc`, `argv`, `envp` and the auxiliary vector.
unsafe extern "C" fn main(stack: *mut u64) -> ! {
    // SAFETY: the kernel has laid them out so, and the headers and the name stay mapped.
    let (environment, auxiliary, headers) = unsafe {
        let envp = stack.add(stack.read() as usize + 2);
        let count = (0..).take_while(|&it| envp.add(it).read() != 0).count();
        let entries = (0..).map(|it| envp.add(count + 1).cast::<[u64; 2]>().add(it).read());
        let entries = entries.take_while(|&[key, _]| key != libc::AT_NULL);
        let value = |wanted| {
            entries
                .clone()
                .find(|it| it[0] == wanted)
                .map_or(0, |it| it[1])
        };
        let auxiliary = Auxiliary {
            features: value(libc::AT_HWCAP2),
            program_link: None,
            entry_point: program as *const () as u64,
            executed: CStr::from_ptr(value(libc::AT_EXECFN) as *const c_char),
        };
        let (headers, count) = (value(libc::AT_PHDR), value(libc::AT_PHNUM));
        let headers = core::slice::from_raw_parts(headers as *const _, count as usize);
        (Environment::new(envp.cast()), auxiliary, headers)
    };
    let files = vec![MappedFile {
        path: Vec::new(),
        bias: 0,
        role: Role::Program,
        headers,
        eh_frame: None,
    }];
    let started = Inheritance::new(config().encode().leak(), Handover::default())
        .and_then(|it| syscomb_core::start(&FrontEnd::NONE, it, &environment, &auxiliary, files));
    if let Err(refusal) = started {
        abandon(format_args!("{refusal}"));
    }
    mkdir(c"before");
    program()
}
