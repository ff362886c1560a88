//! What is known of one instruction.

pub const LONGEST: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// Means the same at any address, and leads to the next instruction.
    Portable,
    /// Portable, and gives rax a constant that is a syscall's number.
    SetsNumber,
    /// A `lea` from `rip`, which is portable once its last four bytes are adjusted.
    Relative,
    /// Leads to the next instruction, but cannot be copied as it is.
    Anchored,
    Syscall,
    Padding,
    Call,
    Branch,
    Jump,
    IndirectJump,
    Stop,
}

impl StepKind {
    pub fn falls_through(self) -> bool {
        !matches!(
            self,
            StepKind::Jump | StepKind::IndirectJump | StepKind::Stop
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub length: u8,
    pub kind: StepKind,
    /// Of a direct branch or call, and otherwise zero.
    pub target: u64,
    /// Whether it may address memory below `rsp`, or let another register do so.
    pub reaches_below_stack: bool,
}
