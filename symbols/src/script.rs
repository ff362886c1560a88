//! `#!` lines, as the kernel reads them.

use core::ffi::CStr;

/// How much of a file the kernel reads to choose its format.
pub const LINE_SIZE: usize = 256;
/// How many scripts the kernel goes through in one exec.
const MOST_SCRIPTS: usize = 5;

#[derive(Clone, Copy)]
pub struct Script {
    /// A NUL ends each word.
    line: [u8; LINE_SIZE],
    interpreter: usize,
    argument: Option<usize>,
}

impl Script {
    /// Past the end of a shorter file, `line` has zeros.
    pub fn parse(mut line: [u8; LINE_SIZE]) -> Option<Script> {
        line.starts_with(b"#!").then_some(())?;
        let is_blank = |byte: u8| b" \t".contains(&byte);
        let interpreter = (2..LINE_SIZE).find(|&at| !is_blank(line[at]))?;
        // The kernel refuses a name that may have been cut short.
        let separator = (interpreter..LINE_SIZE).find(|&at| b" \t\n\0".contains(&line[at]))?;
        let stop = (0..LINE_SIZE).find(|&at| b"\n\0".contains(&line[at]));
        let stop = stop.filter(|&at| line[at] == b'\n');
        let end = (0..stop.unwrap_or(LINE_SIZE - 1)).rfind(|&at| !is_blank(line[at]))? + 1;
        let argument = (separator..end).find(|&at| !is_blank(line[at]));
        let argument = argument.filter(|_| line[separator] != 0);
        (line[separator], line[end]) = (0, 0);
        (interpreter < separator).then_some(Script {
            line,
            interpreter,
            argument,
        })
    }

    fn word(&self, start: usize) -> &CStr {
        CStr::from_bytes_until_nul(&self.line[start..]).unwrap_or_default()
    }

    pub fn interpreter(&self) -> &CStr {
        self.word(self.interpreter)
    }

    pub fn argument(&self) -> Option<&CStr> {
        self.argument.map(|start| self.word(start))
    }
}

/// The scripts of one exec, from the one that the call names.
#[derive(Default)]
pub struct Scripts([Option<Script>; MOST_SCRIPTS]);

impl Scripts {
    /// Returns false if the kernel would answer `ELOOP`.
    pub(crate) fn push(&mut self, script: Script) -> bool {
        let free = self.0.iter_mut().find(|place| place.is_none());
        free.map(|place| *place = Some(script)).is_some()
    }

    pub fn last(&self) -> Option<&Script> {
        self.0.iter().flatten().last()
    }

    /// What the kernel puts before the first script's path, which replaces `argv[0]`.
    pub fn arguments(&self) -> impl Iterator<Item = &CStr> + Clone {
        let scripts = self.0.iter().rev().flatten();
        scripts.flat_map(|it| {
            [Some(it.interpreter()), it.argument()]
                .into_iter()
                .flatten()
        })
    }
}
