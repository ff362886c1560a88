//! What tracers print in place of a call's name. Profiles made from traces list these, and the
//! runtimes skip them.

/// The events of sysdig and Falco that are no calls.
const EVENTS: &str = "\
    <unknown> NA asyncevent container cpu_hotplug drop groupadded groupdeleted infra k8s mesos \
    notification page_fault pluginevent procexit procinfo scapevent signaldeliver switch \
    sysdigevent tracer unknown useradded userdeleted";

/// Their names for calls, those of the kernel's tracepoints, and those of libc's wrappers.
const ALIASES: &str = "\
    _exit fadvise fstatat llseek newfstat newlstat newstat newuname pread prlimit pselect pwrite \
    sysctl";

pub(super) fn is_tracer_name(name: &str) -> bool {
    // strace's word for a number that it does not know.
    let number = name.strip_prefix("syscall_").and_then(crate::parse_integer);
    let mut names = EVENTS.split(' ').chain(ALIASES.split(' '));
    number.is_some() || names.any(|known| known == name)
}
