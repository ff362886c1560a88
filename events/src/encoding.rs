//! Events as 64-bit words, the unit in which the ring is written.
//!
//! The first word holds the kind, and a byte string is its length followed by
//! its bytes, padded to a whole word.
//! A general format costs too much: with postcard's, a traced call takes a third longer.

use syscomb_config::peer::{Peer, Read};
use syscomb_config::resources::Access;

use crate::CAPTURE_LIMIT;
use crate::audit_event::Task;
use crate::audited::{AuditNote, Base, Gap};
use crate::event::{Abi, Answer, Event, Notes, Outcome, Stats, ViolationKind};
use crate::frame::Frame;
use crate::training::{Holdings, Note, Step};
use crate::usage::{Manner, Use};

const PATH_LIMIT: usize = 4096;
const TEXT_LIMIT: usize = 8192;

/// No event is longer. The longest is a violation, with four frames and two paths.
pub(crate) const MAX_WORDS: usize = 6 * PATH_LIMIT / 8 + 32;
const _: () = assert!(CAPTURE_LIMIT <= 4 * PATH_LIMIT);

const UNDECODABLE: u32 = 0;
const VIOLATION: u32 = 1;
const CALL: u32 = 2;
const EXEC_ENDED: u32 = 3;
const FORKED: u32 = 4;
const STATS: u32 = 5;
const NOTICE: u32 = 6;
const POINT_RESOLVED: u32 = 7;
const POINT_FIRED: u32 = 8;
const SETTLE: u32 = 9;
const AUDIT: u32 = 10;
const TRAINING: u32 = 11;

const NO_TALLY: u32 = u32::MAX;

pub(crate) trait Encoder {
    fn word(&mut self, word: u64);

    fn pair(&mut self, low: u32, high: u32) {
        self.word(u64::from(low) | u64::from(high) << 32);
    }

    fn words(&mut self, words: &[u64]) {
        words.iter().for_each(|&word| self.word(word));
    }

    fn notes(&mut self, notes: &Notes) {
        self.word(notes.cycles);
        self.word(notes.created.map_or(0, |created| 1 + u64::from(created)));
    }

    /// `beside` fills the other half of their first word.
    fn frames(&mut self, frames: &[Option<Frame<'_>>; 4], beside: u32) {
        let present =
            (frames.iter().rev()).fold(0, |bits, frame| bits << 1 | u32::from(frame.is_some()));
        self.pair(present, beside);
        for frame in frames.iter().flatten() {
            self.word(frame.address);
            self.bytes(frame.object, PATH_LIMIT);
        }
    }

    fn usage(&mut self, usage: &Use<'_>) {
        self.pair(usage.access as u32, usage.port.into());
        self.pair(usage.manner as u32, usage.changes_folder.into());
        self.bytes(usage.path, PATH_LIMIT);
        self.bytes(usage.destination, PATH_LIMIT);
    }

    fn bytes(&mut self, bytes: &[u8], limit: usize) {
        let bytes = bytes.get(..limit).unwrap_or(bytes);
        self.word(bytes.len() as u64);
        let (whole, rest) = bytes.as_chunks();
        for chunk in whole {
            self.word(u64::from_le_bytes(*chunk));
        }
        if !rest.is_empty() {
            self.word((rest.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }
}

struct Counter(usize);

impl Encoder for Counter {
    fn word(&mut self, _: u64) {
        self.0 += 1;
    }
}

pub(crate) fn length_in_words(event: &Event<'_>) -> usize {
    let mut counter = Counter(0);
    encode(event, &mut counter);
    counter.0
}

pub(crate) fn encode(event: &Event<'_>, out: &mut impl Encoder) {
    match event {
        Event::Violation {
            task,
            state,
            kind,
            usage,
            answer,
            frames,
            tally,
        } => {
            out.pair(VIOLATION, *state);
            out.pair(task.pid, task.tid);
            match kind {
                ViolationKind::Syscall { number, args } => {
                    out.pair(0, *number);
                    out.words(args);
                }
                ViolationKind::Foreign {
                    number,
                    abi: Abi::I386,
                } => out.pair(1, *number),
                ViolationKind::Foreign {
                    number,
                    abi: Abi::X32,
                } => out.pair(2, *number),
                ViolationKind::Transition { to } => out.pair(3, *to),
            }
            match *answer {
                Answer::Errno(errno) => out.pair(0, errno.into()),
                Answer::Killed => out.pair(1, 0),
                Answer::Allowed => out.pair(2, 0),
                Answer::KilledLate => out.pair(3, 0),
            }
            out.frames(frames, tally.unwrap_or(NO_TALLY));
            usage.iter().for_each(|usage| out.usage(usage));
        }
        Event::Call {
            task,
            state,
            number,
            args,
            outcome,
            captured,
            notes,
        } => {
            out.pair(CALL, *state);
            out.pair(task.pid, task.tid);
            let (ending, result) = match *outcome {
                Outcome::Returned(result) => (0, result),
                Outcome::Denied(result) => (1, result),
                Outcome::Killed => (2, 0),
                Outcome::NoReturn => (3, 0),
                Outcome::Pending => (4, 0),
            };
            out.pair(ending, *number);
            out.word(result as u64);
            out.words(args);
            out.notes(notes);
            out.bytes(captured, CAPTURE_LIMIT);
        }
        Event::ExecEnded { task, result } => {
            out.pair(EXEC_ENDED, 0);
            out.pair(task.pid, task.tid);
            out.word(*result as u64);
        }
        Event::Forked {
            parent,
            child,
            state,
            notes,
        } => {
            out.pair(FORKED, *state);
            out.pair(parent.pid, parent.tid);
            out.pair(*child, 0);
            out.notes(notes);
        }
        Event::AuditNote {
            task,
            state,
            cycles,
            event,
        } => {
            out.pair(AUDIT, *state);
            out.pair(task.pid, task.tid);
            out.word(*cycles);
            encode_for_audit(event, out);
        }
        Event::Training {
            task,
            state,
            history,
            note,
        } => {
            out.pair(TRAINING, *state);
            out.pair(task.pid, task.tid);
            out.word(*history);
            encode_for_training(note, out);
        }
        Event::Stats { pid, stats, last } => {
            out.pair(STATS, *pid);
            out.word(u64::from(*last));
            out.word(stats.slow_path_calls);
            out.word(stats.sites_call_rax);
            out.word(stats.sites_detoured);
            out.word(stats.sites_left);
        }
        Event::Notice { task, text } | Event::Loss { task, text } => {
            out.pair(NOTICE, matches!(event, Event::Loss { .. }).into());
            out.pair(task.pid, task.tid);
            out.bytes(text, TEXT_LIMIT);
        }
        Event::PointResolved { state, object } => {
            out.pair(POINT_RESOLVED, *state);
            out.bytes(object, PATH_LIMIT);
        }
        Event::PointFired { state, object } => {
            out.pair(POINT_FIRED, *state);
            out.bytes(object, PATH_LIMIT);
        }
        Event::Settle => out.pair(SETTLE, 0),
        Event::Audit { .. } => out.pair(UNDECODABLE, 0),
    }
}

fn encode_for_audit(event: &AuditNote<'_>, out: &mut impl Encoder) {
    match event {
        AuditNote::Begun {
            number,
            args,
            captured,
            bases,
            waiting_at,
        } => {
            out.pair(0, *number);
            out.words(args);
            out.bytes(captured, CAPTURE_LIMIT);
            for base in bases {
                out.pair(
                    base.is_some().into(),
                    base.map_or(0, |base| base.descriptor as u32),
                );
                out.bytes(base.map_or(&[], |base| base.path), PATH_LIMIT);
            }
            out.word(*waiting_at);
        }
        AuditNote::Loaded(path) => {
            out.pair(1, 0);
            out.bytes(path, PATH_LIMIT);
        }
        AuditNote::Gap(cause) => out.pair(2, *cause as u32),
    }
}

fn encode_for_training(note: &Note<'_>, out: &mut impl Encoder) {
    match *note {
        Note::Call {
            number,
            args,
            stack,
            frames,
        } => {
            out.pair(0, number);
            out.words(&args);
            out.word(stack);
            out.frames(&frames, 0);
        }
        Note::Hangup => out.pair(1, 0),
        Note::Use(usage) => {
            out.pair(6, 0);
            out.usage(&usage);
        }
        Note::Step { step, to } => {
            match step {
                Step::Fork(parent) => out.pair(2, parent),
                Step::Point(state) => out.pair(3, state),
                Step::Exec(name) => {
                    out.pair(4, 0);
                    out.bytes(name, PATH_LIMIT);
                }
                Step::Read(read, holdings) => {
                    out.pair(5, holdings.0);
                    out.pair(read.peer as u32, read.by_worker.into());
                }
            }
            out.word(to);
        }
    }
}

pub(crate) fn decode(record: &[u8]) -> Option<Event<'_>> {
    let mut input = Decoder(record);
    let (kind, subject) = input.pair()?;
    let event = match kind {
        VIOLATION => input.violation(subject)?,
        CALL => input.call(subject)?,
        EXEC_ENDED => Event::ExecEnded {
            task: input.task()?,
            result: input.word()? as i64,
        },
        FORKED => Event::Forked {
            parent: input.task()?,
            child: input.pair()?.0,
            state: subject,
            notes: input.notes()?,
        },
        AUDIT => Event::AuditNote {
            task: input.task()?,
            state: subject,
            cycles: input.word()?,
            event: input.for_audit()?,
        },
        TRAINING => Event::Training {
            task: input.task()?,
            state: subject,
            history: input.word()?,
            note: input.for_training()?,
        },
        STATS => Event::Stats {
            pid: subject,
            last: input.word()? != 0,
            stats: Stats {
                slow_path_calls: input.word()?,
                sites_call_rax: input.word()?,
                sites_detoured: input.word()?,
                sites_left: input.word()?,
            },
        },
        NOTICE if subject != 0 => Event::Loss {
            task: input.task()?,
            text: input.bytes(TEXT_LIMIT)?,
        },
        NOTICE => Event::Notice {
            task: input.task()?,
            text: input.bytes(TEXT_LIMIT)?,
        },
        POINT_RESOLVED => Event::PointResolved {
            state: subject,
            object: input.bytes(PATH_LIMIT)?,
        },
        POINT_FIRED => Event::PointFired {
            state: subject,
            object: input.bytes(PATH_LIMIT)?,
        },
        SETTLE => Event::Settle,
        _ => return None,
    };
    input.0.is_empty().then_some(event)
}

struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    fn word(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }

    fn pair(&mut self) -> Option<(u32, u32)> {
        self.word().map(|word| (word as u32, (word >> 32) as u32))
    }

    fn task(&mut self) -> Option<Task> {
        self.pair().map(|(pid, tid)| Task { pid, tid })
    }

    fn notes(&mut self) -> Option<Notes> {
        Some(Notes {
            cycles: self.word()?,
            created: self.word()?.checked_sub(1).map(|created| created != 0),
        })
    }

    fn args(&mut self) -> Option<[u64; 6]> {
        let mut args = [0; 6];
        for arg in &mut args {
            *arg = self.word()?;
        }
        Some(args)
    }

    fn bytes(&mut self, limit: usize) -> Option<&'a [u8]> {
        let length = Some(self.word()? as usize).filter(|&length| length <= limit)?;
        let (padded, rest) = self.0.split_at_checked(length.next_multiple_of(8))?;
        self.0 = rest;
        padded.get(..length)
    }

    fn base(&mut self) -> Option<Option<Base<'a>>> {
        let ((is_there, descriptor), path) = (self.pair()?, self.bytes(PATH_LIMIT)?);
        let descriptor = descriptor as i32;
        Some((is_there != 0).then_some(Base { descriptor, path }))
    }

    fn for_audit(&mut self) -> Option<AuditNote<'a>> {
        Some(match self.pair()? {
            (0, number) => AuditNote::Begun {
                number,
                args: self.args()?,
                captured: self.bytes(CAPTURE_LIMIT)?,
                bases: [self.base()?, self.base()?],
                waiting_at: self.word()?,
            },
            (1, _) => AuditNote::Loaded(self.bytes(PATH_LIMIT)?),
            (2, cause) => AuditNote::Gap(*Gap::ALL.get(cause as usize)?),
            _ => return None,
        })
    }

    fn frames(&mut self) -> Option<([Option<Frame<'a>>; 4], u32)> {
        let (present, beside) = self.pair()?;
        let mut frames = [None; 4];
        for (index, frame) in frames.iter_mut().enumerate() {
            if present >> index & 1 == 1 {
                *frame = Some(Frame {
                    address: self.word()?,
                    object: self.bytes(PATH_LIMIT)?,
                });
            }
        }
        Some((frames, beside))
    }

    fn usage(&mut self) -> Option<Use<'a>> {
        let ((access, port), (manner, changes_folder)) = (self.pair()?, self.pair()?);
        Some(Use {
            access: *Access::ALL.get(access as usize)?,
            port: port.try_into().ok()?,
            manner: *[Manner::Plain, Manner::Appends, Manner::EnsuresFolder]
                .get(manner as usize)?,
            changes_folder: changes_folder != 0,
            path: self.bytes(PATH_LIMIT)?,
            destination: self.bytes(PATH_LIMIT)?,
        })
    }

    fn for_training(&mut self) -> Option<Note<'a>> {
        let step = match self.pair()? {
            (0, number) => {
                return Some(Note::Call {
                    number,
                    args: self.args()?,
                    stack: self.word()?,
                    frames: self.frames()?.0,
                });
            }
            (1, _) => return Some(Note::Hangup),
            (6, _) => return self.usage().map(Note::Use),
            (2, parent) => Step::Fork(parent),
            (3, state) => Step::Point(state),
            (4, _) => Step::Exec(self.bytes(PATH_LIMIT)?),
            (5, holdings) => {
                let (peer, by_worker) = self.pair()?;
                let (peer, by_worker) = (Peer::numbered(peer)?, by_worker != 0);
                Step::Read(Read { peer, by_worker }, Holdings(holdings))
            }
            _ => return None,
        };
        Some(Note::Step {
            step,
            to: self.word()?,
        })
    }

    fn violation(&mut self, state: u32) -> Option<Event<'a>> {
        let task = self.task()?;
        let kind = match self.pair()? {
            (0, number) => ViolationKind::Syscall {
                number,
                args: self.args()?,
            },
            (1, number) => ViolationKind::Foreign {
                number,
                abi: Abi::I386,
            },
            (2, number) => ViolationKind::Foreign {
                number,
                abi: Abi::X32,
            },
            (3, to) => ViolationKind::Transition { to },
            _ => return None,
        };
        let answer = match self.pair()? {
            (0, errno) => Answer::Errno(errno.try_into().ok()?),
            (1, _) => Answer::Killed,
            (2, _) => Answer::Allowed,
            (3, _) => Answer::KilledLate,
            _ => return None,
        };
        let (frames, tally) = self.frames()?;
        let tally = (tally != NO_TALLY).then_some(tally);
        let usage = if self.0.is_empty() {
            None
        } else {
            Some(self.usage()?)
        };
        Some(Event::Violation {
            task,
            state,
            kind,
            usage,
            answer,
            frames,
            tally,
        })
    }

    fn call(&mut self, state: u32) -> Option<Event<'a>> {
        let task = self.task()?;
        let (ending, number) = self.pair()?;
        let result = self.word()? as i64;
        let outcome = match ending {
            0 => Outcome::Returned(result),
            1 => Outcome::Denied(result),
            2 => Outcome::Killed,
            3 => Outcome::NoReturn,
            4 => Outcome::Pending,
            _ => return None,
        };
        let args = self.args()?;
        let notes = self.notes()?;
        let captured = self.bytes(CAPTURE_LIMIT)?;
        Some(Event::Call {
            task,
            state,
            number,
            args,
            outcome,
            captured,
            notes,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    impl Encoder for Vec<u8> {
        fn word(&mut self, word: u64) {
            self.extend(word.to_le_bytes());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        /// Small words make most kinds, tags and lengths plausible.
        #[test]
        fn whatever_decodes_survives_another_round(
            words in prop::collection::vec(prop_oneof![9 => 0..12u64, 1 => any::<u64>()], 0..16),
        ) {
            let mut record = Vec::new();
            record.words(&words);
            for length in 0..=record.len() {
                if let Some(event) = decode(&record[..length]) {
                    let mut again = Vec::new();
                    encode(&event, &mut again);
                    prop_assert_eq!(decode(&again), Some(event));
                }
            }
        }
    }

    #[test]
    fn the_longest_event_fits_a_record() {
        let event = Event::Violation {
            task: Task::default(),
            state: 0,
            kind: ViolationKind::Syscall {
                number: 0,
                args: [0; 6],
            },
            usage: Some(Use {
                destination: &[b'a'; 3 * PATH_LIMIT],
                ..Use::of_path(Access::Read, &[b'a'; 3 * PATH_LIMIT])
            }),
            answer: Answer::Killed,
            frames: [Some(Frame {
                object: &[b'a'; 3 * PATH_LIMIT],
                address: 0,
            }); 4],
            tally: None,
        };
        assert!(length_in_words(&event) <= MAX_WORDS);
        let path = &[b'a'; 3 * PATH_LIMIT];
        let event = Event::AuditNote {
            task: Task::default(),
            state: 0,
            cycles: 0,
            event: AuditNote::Begun {
                number: 0,
                args: [0; 6],
                captured: path,
                bases: [Some(Base {
                    descriptor: 0,
                    path,
                }); 2],
                waiting_at: 0,
            },
        };
        assert!(length_in_words(&event) <= MAX_WORDS);
    }
}
