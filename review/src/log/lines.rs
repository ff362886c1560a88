//! A log's text, cut at line ends and at runs of zeros.
//!
//! A crash leaves zeros where data was not yet on disk. So does truncating a file whose writer
//! keeps its offset.

use std::io::{self, BufRead, BufReader, Read};

use syscomb_policy::{Compressed, decode_stream, refuse_compressed};
use syscomb_records::log::VERSION;
use thiserror::Error;

/// Many times the longest line that a collector writes.
const MAX_LINE: usize = 1 << 20;
/// Something must end `/dev/zero`.
const MAX_HOLE: u64 = 1 << 30;

#[derive(Debug, Error)]
pub enum Problem {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Compressed(#[from] Compressed),
    #[error("more than {} GiB of zeros, so this is no violation log", MAX_HOLE >> 30)]
    HoleTooLong,
    #[error("longer than {} MiB, so this is no violation log", MAX_LINE >> 20)]
    TooLong,
    #[error(
        "{0}; if this is a violation log, as `run --log FILE` writes, remove that line; \
         saved standard error is no such log"
    )]
    Malformed(String),
    #[error("unknown log version {0}; this syscomb reads version {VERSION}")]
    UnknownVersion(u64),
}

pub struct Lines<'a> {
    decoded: BufReader<Box<dyn Read + 'a>>,
    text: Vec<u8>,
    /// Of the line that the last text was on, from 1.
    pub number: u64,
    is_at_line_start: bool,
    has_ended: bool,
}

impl<'a> Lines<'a> {
    pub fn new(mut log: impl BufRead + 'a) -> Result<Self, Problem> {
        refuse_compressed(log.fill_buf()?)?;
        Ok(Self {
            decoded: BufReader::new(Box::new(decode_stream(log))),
            text: Vec::new(),
            number: 0,
            is_at_line_start: true,
            has_ended: false,
        })
    }

    /// It may be blank.
    pub fn next_text(&mut self) -> Result<Option<&str>, Problem> {
        // A line that is being written now would otherwise come back in two halves.
        if self.has_ended {
            return Ok(None);
        }
        self.number += u64::from(self.is_at_line_start);
        self.skip_zeros()?;
        self.text.clear();
        loop {
            let available = self.decoded.fill_buf()?;
            let end = memchr::memchr2(b'\n', 0, available);
            let length = end.unwrap_or(available.len());
            self.text.extend_from_slice(&available[..length]);
            if self.text.len() > MAX_LINE {
                return Err(Problem::TooLong);
            }
            self.has_ended = available.is_empty();
            self.is_at_line_start = available.get(length) == Some(&b'\n');
            self.decoded.consume(length + usize::from(end.is_some()));
            if end.is_some() || self.has_ended {
                let text = str::from_utf8(&self.text).expect("the decoder writes UTF-8");
                return Ok(Some(text));
            }
        }
    }

    fn skip_zeros(&mut self) -> Result<(), Problem> {
        let mut skipped = 0;
        while skipped <= MAX_HOLE {
            let available = self.decoded.fill_buf()?;
            match available.iter().take_while(|&&byte| byte == 0).count() {
                0 => return Ok(()),
                zeros => {
                    self.decoded.consume(zeros);
                    skipped += zeros as u64;
                }
            }
        }
        Err(Problem::HoleTooLong)
    }
}
