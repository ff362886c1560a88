//! The eBPF guard, on whichever kernel this is: `cargo xtask test` also runs
//! this on the guest's stock kernel and on the one with `bpf_override_return`.

mod attach;
mod audit;
mod differential;
mod enforce;
mod escapes;
mod learn;
mod lifetime;
mod machine;
mod points;
mod processes;
mod tasks;
