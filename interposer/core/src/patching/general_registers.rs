//! Whether a hook needs nothing saved for it.
//!
//! Saving the vector state and changing the thread pointer take most of a hook call. A hook
//! that only counts or compares can be proven to touch neither, by following its every branch.

use alloc::collections::BTreeSet;
use alloc::vec;

use iced_x86::CpuidFeature::{self, *};
use iced_x86::{FlowControl, Mnemonic, Register};

use super::listing::instruction_at;

const MOST_INSTRUCTIONS: usize = 5000;

/// The instructions of these use only the general registers.
#[rustfmt::skip]
const GENERAL: [CpuidFeature; 15] = [
    INTEL8086, INTEL186, INTEL386, INTEL486, X64, CMOV, MULTIBYTENOP, CET_IBT, PAUSE, SYSCALL,
    POPCNT, LZCNT, BMI1, BMI2, MOVBE,
];

/// Whether all the code that `function` can reach keeps to the general registers. A call
/// into another library is indirect, and so ends the proof.
pub fn uses_only_general_registers(function: u64) -> bool {
    let (mut seen, mut due) = (BTreeSet::new(), vec![function]);
    while let Some(address) = due.pop() {
        if !seen.insert(address) {
            continue;
        }
        let step = instruction_at(address);
        let mut features = step.cpuid_features().iter();
        let is_general = features.all(|feature| GENERAL.contains(feature));
        if !is_general || step.segment_prefix() == Register::FS || seen.len() > MOST_INSTRUCTIONS {
            return false;
        }
        let (next, target) = (step.next_ip(), step.near_branch_target());
        match step.flow_control() {
            _ if step.mnemonic() == Mnemonic::Syscall => due.push(next),
            FlowControl::Next => due.push(next),
            FlowControl::UnconditionalBranch => due.push(target),
            FlowControl::ConditionalBranch | FlowControl::Call => due.extend([next, target]),
            FlowControl::Return => {}
            _ => return false,
        }
    }
    true
}
