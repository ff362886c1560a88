//! Which kernel the guest boots, and how.

use clap::{Args, ValueEnum};

/// init starts the second processor. Five-level paging is slow to emulate. A busy
/// host fails the timer check. x32 is switched on so that tests of its refusal can fail.
const KERNEL_ARGUMENTS: &str =
    "console=ttyS0 quiet panic=-1 maxcpus=1 no5lvl no_timer_check syscall.x32=y";

#[derive(Args)]
pub struct Boot {
    /// The kernel to boot
    #[arg(long, default_value = "stock")]
    pub kernel: Kernel,
    /// When the kernel may preempt itself, instead of its default
    #[arg(long = "preempt", value_name = "MODE")]
    pub preemption: Option<Preemption>,
    /// Run both processors at once, not in turns; attaching a probe may then crash it
    #[arg(long)]
    pub parallel: bool,
    /// Leave the BPF security module out
    #[arg(long)]
    pub no_bpf_lsm: bool,
    /// Make the clock count instructions, a nanosecond for each
    #[arg(long, conflicts_with = "parallel")]
    pub icount: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kernel {
    /// The distribution's
    Stock,
    /// One with bpf_override_return, built on first use
    Override,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Preemption {
    Full,
    Voluntary,
    None,
}

impl Boot {
    pub fn kernel_name(&self) -> String {
        name_of(&self.kernel)
    }

    pub fn title(&self) -> String {
        let preemption = self
            .preemption
            .map(|mode| format!(" with preempt={}", name_of(&mode)));
        format!(
            "the guest's {} kernel{}",
            self.kernel_name(),
            preemption.unwrap_or_default()
        )
    }

    /// With a thread for each processor, QEMU lets one run a stale copy of kernel
    /// code that the other has patched.
    pub(super) fn accelerator(&self) -> &'static str {
        if self.parallel {
            "tcg,thread=multi"
        } else {
            "tcg,thread=single"
        }
    }

    pub(super) fn kernel_arguments(&self) -> String {
        let preemption = self
            .preemption
            .map(|mode| format!(" preempt={}", name_of(&mode)));
        let modules = if self.no_bpf_lsm {
            " lsm=landlock,yama"
        } else {
            ""
        };
        format!(
            "{KERNEL_ARGUMENTS}{modules}{}",
            preemption.unwrap_or_default()
        )
    }
}

fn name_of(choice: &impl ValueEnum) -> String {
    let value = choice.to_possible_value().expect("no choice is hidden");
    value.get_name().to_owned()
}
