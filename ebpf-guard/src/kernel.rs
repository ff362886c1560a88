//! What this kernel lets the guard do, found by trying.

use std::cell::LazyCell;
use std::{fmt, fs, hint, io};

use aya::Btf;
use aya::util::KernelVersion;
use aya_obj::btf::BtfKind;
use aya_obj::generated::{bpf_attach_type, bpf_insn, bpf_prog_type};
use nix::sys::utsname::uname;
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};
use syscomb_session::Method;

use crate::GuardError;
use crate::error::{Attempt, with_causes};
use crate::{objects, sys};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Strength {
    /// A denied call never runs.
    Prevents,
    /// Most never run; one that does ends the process.
    BestEffort,
    /// A denied call runs, and is noticed.
    Detects,
}

impl fmt::Display for Strength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["prevents", "best-effort", "detects"][*self as usize])
    }
}

/// Parsed only when needed: `auto` asks on every start, and mostly needs none.
type Types = LazyCell<Result<Btf, GuardError>>;

pub struct Kernel {
    types: Types,
    /// Each is why not, if the kernel lacks it.
    pub override_return: Result<(), String>,
    pub security_hooks: Result<(), String>,
    /// Why kprobes may be skipped, if they may.
    pub no_skipping: Result<(), String>,
    pub method: Method,
}

impl Kernel {
    /// Chooses the strongest method up to `limit`. Trying the security hooks takes the kernel's types.
    pub fn probe(limit: Method, wants_hooks: bool) -> Result<Kernel, GuardError> {
        if objects::object(false).is_empty() {
            return Err(GuardError::NotBuilt);
        }
        if !geteuid().is_root() {
            return Err(GuardError::NotRoot);
        }
        let types = Types::new(read_types);
        let release = KernelVersion::current().trying_to("tell the kernel's version")?;
        let no_skipping = probe_preemption(release);
        if release < KernelVersion::new(6, 2, 0) {
            no_skipping.clone().map_err(GuardError::Preemptible)?;
        }
        let wanted = |method| match limit >= method {
            true => Ok(()),
            false => Err("SYSCOMB_EBPF_METHOD rules it out".to_owned()),
        };
        let override_return = wanted(Method::Kprobe).and_then(|()| probe_override());
        let security_hooks = wanted(Method::Lsm).and_then(|()| match wants_hooks {
            true => probe_security_hooks(&types),
            false => Err("they were not asked for".to_owned()),
        });
        Ok(Kernel {
            method: match (&override_return, &security_hooks) {
                (Ok(()), _) => limit,
                (_, Ok(())) => Method::Lsm,
                _ => Method::Detect,
            },
            types,
            override_return,
            security_hooks,
            no_skipping,
        })
    }

    pub(crate) fn types(&self) -> Result<&Btf, GuardError> {
        self.types.as_ref().map_err(GuardError::clone)
    }

    /// The error is why an audit cannot be captured here.
    pub fn can_audit(&self) -> Result<(), String> {
        self.security_hooks.clone()?;
        let types = self.types().map_err(|why| why.to_string())?;
        let options = [
            ("path_unlink", "CONFIG_SECURITY_PATH"),
            ("socket_connect", "CONFIG_SECURITY_NETWORK"),
        ];
        options.into_iter().try_for_each(|(hook, option)| {
            let found = types.id_by_type_name_kind(&format!("bpf_lsm_{hook}"), BtfKind::Func);
            found
                .map(drop)
                .map_err(|_| format!("the kernel lacks {option}"))
        })
    }

    /// Under an enforcing action. A running process can get no filter against `int 0x80`.
    pub fn strength(&self, is_launched: bool) -> Strength {
        match self.method {
            Method::Detect => Strength::Detects,
            Method::Kprobe | Method::KprobeMulti if is_launched && self.no_skipping.is_ok() => {
                Strength::Prevents
            }
            _ => Strength::BestEffort,
        }
    }
}

const fn instruction(code: u8, destination: u8, immediate: i32) -> bpf_insn {
    let [a, b, c, d] = immediate.to_le_bytes();
    // SAFETY: an instruction is eight bytes, of which any are valid.
    unsafe { std::mem::transmute([code, destination, 0, 0, a, b, c, d]) }
}

const SET_REGISTER: u8 = 0xb7;
const CALL_HELPER: u8 = 0x85;
const RETURN_ZERO: [bpf_insn; 2] = [instruction(SET_REGISTER, 0, 0), instruction(0x95, 0, 0)];

fn probe_override() -> Result<(), String> {
    const OVERRIDE_RETURN: i32 = 58;
    let call = [
        instruction(SET_REGISTER, 2, 0),
        instruction(CALL_HELPER, 0, OVERRIDE_RETURN),
    ];
    let program = sys::Program {
        kind: bpf_prog_type::BPF_PROG_TYPE_KPROBE,
        attach_type: None,
        attach_function: 0,
        instructions: &[call, RETURN_ZERO].concat(),
        license: c"GPL",
        types: None,
    };
    program
        .load()
        .map(drop)
        .map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput => "the kernel lacks CONFIG_BPF_KPROBE_OVERRIDE".to_owned(),
            _ => format!("the kernel refuses such programs: {error}"),
        })
}

fn probe_security_hooks(types: &Types) -> Result<(), String> {
    const LSM_ID_BPF: u64 = 109;
    // They load and attach even where the module is off, and then never run.
    let is_active = match sys::security_modules() {
        Ok(ids) => ids.contains(&LSM_ID_BPF),
        Err(_) => fs::read_to_string("/sys/kernel/security/lsm")
            .map_err(|error| format!("cannot read /sys/kernel/security/lsm: {error}"))?
            .split(',')
            .any(|module| module.trim() == "bpf"),
    };
    if !is_active {
        return Err("bpf is not among the active security modules".to_owned());
    }
    let load = |attach_function| {
        let program = sys::Program {
            kind: bpf_prog_type::BPF_PROG_TYPE_LSM,
            attach_type: Some(bpf_attach_type::BPF_LSM_MAC),
            attach_function,
            instructions: &RETURN_ZERO,
            license: c"GPL",
            types: None,
        };
        program.load().map(drop)
    };
    // Naming a hook takes the types. A kernel that refuses all such programs says so without one.
    let loaded = match load(0) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            // Loading the guard then fails, and says why.
            let Ok(types) = &**types else { return Ok(()) };
            let hook = types.id_by_type_name_kind("bpf_lsm_file_permission", BtfKind::Func);
            load(hook.map_err(|error| error.to_string())?)
        }
        loaded => loaded,
    };
    loaded.map_err(|error| format!("the kernel refuses such programs: {error}"))
}

/// aya aborts if memory runs out while it parses them, as under a limit on the address space.
fn read_types() -> Result<Btf, GuardError> {
    /// Measured, for two parsed copies, as the guard's loader makes one of its own.
    const BYTES_FOR_EACH_BYTE: usize = 16;
    let size = fs::metadata("/sys/kernel/btf/vmlinux").map_or(0, |file| file.len() as usize);
    let mut room = Vec::<u8>::new();
    (room.try_reserve(size * BYTES_FOR_EACH_BYTE)).trying_to("read the kernel's types")?;
    drop(hint::black_box(room));
    Btf::from_sys_fs().map_err(|error| GuardError::NoTypes(with_causes(&error)))
}

/// The kernel skips a kprobe's program while a preempted task on that processor is inside eBPF.
fn probe_preemption(release: KernelVersion) -> Result<(), String> {
    let version = uname().map_err(|errno| errno.to_string())?;
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    // Later kernels ignore the modes that they no longer have.
    let obeys_command_line = release < KernelVersion::new(7, 0, 0);
    preemption(
        &version.version().to_string_lossy(),
        &read("/sys/kernel/debug/sched/preempt"),
        &if obeys_command_line {
            read("/proc/cmdline")
        } else {
            String::new()
        },
    )
}

fn preemption(version: &str, choices: &str, command_line: &str) -> Result<(), String> {
    let current = choices.split(['(', ')']).nth(1);
    let kernel_words = command_line
        .split_whitespace()
        .take_while(|&word| word != "--");
    let at_boot = kernel_words.filter_map(|word| word.strip_prefix("preempt="));
    let mode = match version.split(' ').find(|word| word.starts_with("PREEMPT")) {
        None => return Ok(()),
        Some("PREEMPT_DYNAMIC") => current.or(at_boot.last()),
        Some(_) => return Err("the kernel is built preemptible".to_owned()),
    };
    match mode {
        Some("none" | "voluntary") => Ok(()),
        Some(mode) => Err(format!("the kernel runs with preempt={mode}")),
        None => Err("without debugfs the preemption mode is unknown".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::preemption;

    #[test]
    fn only_a_mode_known_not_to_preempt_rules_skipping_out() {
        let dynamic = "#1 SMP PREEMPT_DYNAMIC Debian";
        for (version, choices, command_line, is_safe) in [
            ("#1 SMP Debian", "", "", true),
            ("#1 SMP PREEMPT Arch", "", "preempt=none", false),
            ("#1 SMP PREEMPT_RT", "", "", false),
            (dynamic, "none (voluntary) full\n", "", true),
            (dynamic, "none voluntary (full)\n", "preempt=none", false),
            (dynamic, "none voluntary full (lazy)\n", "", false),
            (dynamic, "", "quiet preempt=none\n", true),
            (dynamic, "", "preempt=none preempt=full", false),
            (dynamic, "", "quiet -- preempt=none", false),
            (dynamic, "", "", false),
        ] {
            let found = preemption(version, choices, command_line);
            assert_eq!(found.is_ok(), is_safe, "{version} {choices} {command_line}");
        }
    }
}
