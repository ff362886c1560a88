//! The kernel's side: classic BPF programs built from the tables.
//!
//! A thread's filters stack and the strictest answer wins, so the filter of a state must let
//! through all that any later state allows. No program looks at the instruction pointer.

mod assembler;
mod program;
mod runtime;
mod search;

pub use program::{TooLong, fallbacks_program, native_calls_program, program};
pub use runtime::{Runtime, RuntimeCall, runtime_list};
pub use syscomb_config::seccomp::bpf::{
    ARCH_X86_64, Data, Instruction, MAX_INSTRUCTIONS, RET_ALLOW, RET_ERRNO, RET_KILL_PROCESS,
};
pub use syscomb_config::seccomp::{QUERY, evaluate, query_answer};
