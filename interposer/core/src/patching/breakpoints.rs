//! Other tools' breakpoints. The kernel puts a uprobe's into every process that
//! maps the file, and puts it back over any patch whenever the mapping changes.

use iced_x86::{Decoder, DecoderOptions, FlowControl};
use syscomb_symbols::{Files, file_offset};

use super::objects::Object;
use super::patches::Patches;
use crate::state::Thread;
use crate::state::file::File;
use crate::sys::INT3;

/// Where to hook in place of `address`: if that has a breakpoint, the next instruction.
pub fn step_over(
    thread: &Thread,
    object: &Object,
    patches: &mut Patches,
    address: u64,
) -> Result<u64, &'static str> {
    if patches.original(address..address + 1) != [INT3] {
        return Ok(address);
    }
    let mut step = || {
        let elf = thread.map(&object.path)?;
        let offset = file_offset(&elf, address.wrapping_sub(object.bias))?;
        // Read, because even a private mapping for reading gets the breakpoint.
        let mut code = [0; 15];
        let file = File::open(thread, &object.path, libc::O_RDONLY).ok()?;
        file.read_at(offset, &mut code).ok()?;
        let hidden = Decoder::with_ip(64, &code, address, DecoderOptions::NONE).decode();
        (hidden.flow_control() == FlowControl::Next).then_some(())?;
        patches.claim_as(address, code[..hidden.len()].to_vec());
        Some(hidden.next_ip())
    };
    step().ok_or("a uprobe or a debugger has a breakpoint there")
}
