//! A place in the program's code.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// The path of the object; empty outside any file.
    pub object: &'a [u8],
    /// An ELF virtual address in `object`, or absolute if there is none.
    pub address: u64,
}
