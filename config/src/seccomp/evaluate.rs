//! Runs seccomp programs as the kernel does: ours, and those of the host program.

use super::bpf::*;

/// The program's answer for one call. A step that the kernel would have refused to load
/// answers `RET_KILL_PROCESS`. *Raw.*
pub fn evaluate(program: &[Instruction], data: &Data) -> u32 {
    run(program, data).unwrap_or(RET_KILL_PROCESS)
}

/// Ends on every input, because jumps only go forward.
fn run(program: &[Instruction], data: &Data) -> Option<u32> {
    let (mut a, mut x) = (0_u32, 0_u32);
    let mut memory = [None::<u32>; 16];
    let mut next = 0;
    loop {
        let &Instruction { code, jt, jf, k } = program.get(next)?;
        next += 1;
        match code {
            RETURN_K => return Some(k),
            RETURN_A => return Some(a),
            LOAD_DATA => a = word(data, k)?,
            LOAD_K => a = k,
            LOAD_MEMORY => a = (*memory.get(k as usize)?)?,
            LOAD_LENGTH => a = size_of::<Data>() as u32,
            LOAD_X_K => x = k,
            LOAD_X_MEMORY => x = (*memory.get(k as usize)?)?,
            LOAD_X_LENGTH => x = size_of::<Data>() as u32,
            STORE => *memory.get_mut(k as usize)? = Some(a),
            STORE_X => *memory.get_mut(k as usize)? = Some(x),
            A_TO_X => x = a,
            X_TO_A => a = x,
            NEGATE => a = a.wrapping_neg(),
            JUMP => next += k as usize,
            SHIFT_LEFT | SHIFT_RIGHT if k >= 32 => return None,
            _ if code == DIVIDE | WITH_X && x == 0 => return Some(RET_KILL_THREAD),
            _ => {
                let operand = if code & WITH_X == 0 { k } else { x };
                match compare(code & !WITH_X, a, operand) {
                    Some(holds) => next += usize::from(if holds { jt } else { jf }),
                    None => a = calculate(code & !WITH_X, a, operand)?,
                }
            }
        }
    }
}

fn compare(code: u16, a: u32, operand: u32) -> Option<bool> {
    Some(match code {
        IF_EQUAL => a == operand,
        IF_GREATER => a > operand,
        IF_AT_LEAST => a >= operand,
        IF_ANY_BIT => a & operand != 0,
        _ => return None,
    })
}

fn calculate(code: u16, a: u32, operand: u32) -> Option<u32> {
    Some(match code {
        ADD => a.wrapping_add(operand),
        SUBTRACT => a.wrapping_sub(operand),
        MULTIPLY => a.wrapping_mul(operand),
        DIVIDE => a.checked_div(operand)?,
        OR => a | operand,
        AND => a & operand,
        XOR => a ^ operand,
        SHIFT_LEFT => a.wrapping_shl(operand),
        SHIFT_RIGHT => a.wrapping_shr(operand),
        _ => return None,
    })
}

/// The aligned 32 bits at `offset` in `data`.
fn word(data: &Data, offset: u32) -> Option<u32> {
    let field = match offset {
        NUMBER_OFFSET => return Some(data.number),
        ARCH_OFFSET => return Some(data.arch),
        _ if !offset.is_multiple_of(4) => return None,
        POINTER_OFFSET..ARGS_OFFSET => data.instruction_pointer,
        _ => *data.args.get((offset - ARGS_OFFSET) as usize / 8)?,
    };
    Some((field >> (offset % 8 * 8)) as u32)
}
