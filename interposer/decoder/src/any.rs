//! Any instruction, by `iced-x86`.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::decoded::{Decoded, StepKind};

pub fn decode(bytes: &[u8], address: u64) -> Option<Decoded> {
    let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    (!instruction.is_invalid()).then(|| Decoded {
        length: instruction.len() as u8,
        kind: kind_of(&instruction),
        target: instruction.near_branch_target(),
        reaches_below_stack: reaches_below_stack(&instruction),
    })
}

fn kind_of(instruction: &Instruction) -> StepKind {
    let writes_rax = matches!(instruction.op0_register(), Register::EAX | Register::RAX);
    let is_small_constant = || {
        instruction
            .try_immediate(1)
            .is_ok_and(|number| number < 512)
    };
    match (instruction.mnemonic(), instruction.flow_control()) {
        (Mnemonic::Syscall, _) => StepKind::Syscall,
        (Mnemonic::Nop | Mnemonic::Int3, _) => StepKind::Padding,
        (Mnemonic::Hlt, _) | (_, FlowControl::Return | FlowControl::Exception) => StepKind::Stop,
        // A branch may enter it past the prefix.
        _ if instruction.has_lock_prefix() => StepKind::Anchored,
        (Mnemonic::Mov, _) if writes_rax && is_small_constant() => StepKind::SetsNumber,
        (Mnemonic::Xor, _)
            if writes_rax && instruction.op1_register() == instruction.op0_register() =>
        {
            StepKind::SetsNumber
        }
        (Mnemonic::Xbegin, _) | (_, FlowControl::ConditionalBranch) => StepKind::Branch,
        (_, FlowControl::UnconditionalBranch) => StepKind::Jump,
        (_, FlowControl::IndirectBranch) => StepKind::IndirectJump,
        (_, FlowControl::Call | FlowControl::IndirectCall) => StepKind::Call,
        (_, FlowControl::Next) if !instruction.is_ip_rel_memory_operand() => StepKind::Portable,
        (Mnemonic::Lea, _) if instruction.memory_base() == Register::RIP => StepKind::Relative,
        _ => StepKind::Anchored,
    }
}

fn reaches_below_stack(instruction: &Instruction) -> bool {
    let is_below = (instruction.memory_displacement64() as i64) < 0
        || instruction.memory_index() != Register::None;
    (instruction.memory_base() == Register::RSP && is_below) || copies_stack_pointer(instruction)
}

pub fn copies_stack_pointer(instruction: &Instruction) -> bool {
    let first_source = u32::from(!matches!(
        instruction.mnemonic(),
        Mnemonic::Push | Mnemonic::Xchg
    ));
    let is_rsp = |operand| {
        instruction.op_kind(operand) == OpKind::Register
            && instruction.op_register(operand) == Register::RSP
    };
    instruction.mnemonic() == Mnemonic::Enter || (first_source..instruction.op_count()).any(is_rsp)
}
