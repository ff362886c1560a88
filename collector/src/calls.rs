//! Whole calls, from the events of the region: an exec's result comes apart from its arguments.

use std::collections::BTreeMap;

use syscomb_events::signatures::{Kind, Signature, signature};
use syscomb_events::{Event, Notes, Outcome, Piece, Task, own_arguments, pieces};

const MAX_PENDING_EXECS: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct TracedCall<'a> {
    pub(crate) task: Task,
    pub(crate) state: u32,
    pub(crate) number: u32,
    pub(crate) args: [u64; 6],
    pub(crate) outcome: Outcome,
    pub(crate) notes: Notes,
    pub(crate) pieces: [Option<Piece<'a>>; 6],
}

impl TracedCall<'_> {
    /// The call in an [`Event::Call`], and the memory from which its pieces are still to be cut.
    pub(crate) fn of<'a>(event: &Event<'a>) -> Option<(TracedCall<'static>, &'a [u8])> {
        let Event::Call {
            task,
            state,
            number,
            args,
            outcome,
            captured,
            notes,
        } = *event
        else {
            return None;
        };
        Some((
            TracedCall {
                task,
                state,
                number,
                args,
                outcome,
                notes,
                pieces: [None; 6],
            },
            captured,
        ))
    }

    pub(crate) fn signature(&self) -> &'static Signature {
        signature(self.number).unwrap_or(&Signature::UNKNOWN)
    }

    pub(crate) fn result(&self) -> Option<i64> {
        match self.outcome {
            Outcome::Returned(result) | Outcome::Denied(result) => Some(result),
            Outcome::Killed | Outcome::NoReturn | Outcome::Pending => None,
        }
    }

    pub(crate) fn errno(&self) -> Option<i32> {
        self.result().and_then(errno_of)
    }

    /// The start of the memory behind an argument.
    pub(crate) fn memory<const SIZE: usize>(&self, index: usize) -> Option<[u8; SIZE]> {
        self.pieces[index]?.bytes.first_chunk().copied()
    }

    pub(crate) fn clone_flags(&self) -> i32 {
        match i64::from(self.number) {
            libc::SYS_clone => self.args[0] as i32,
            libc::SYS_clone3 => self.memory(0).map_or(0, i32::from_le_bytes),
            _ => 0,
        }
    }

    /// Whether its directory also stands for `/`.
    pub(crate) fn resolves_in_root(&self) -> bool {
        const RESOLVE: usize = std::mem::offset_of!(libc::open_how, resolve);
        i64::from(self.number) == libc::SYS_openat2
            && (self.memory::<{ RESOLVE + 1 }>(2))
                .is_some_and(|how| u64::from(how[RESOLVE]) & libc::RESOLVE_IN_ROOT != 0)
    }

    /// Of the descriptor that the call makes.
    pub(crate) fn closes_on_exec(&self) -> bool {
        if i64::from(self.number) == libc::SYS_fcntl {
            return self.args[1] as i32 == libc::F_DUPFD_CLOEXEC;
        }
        let mut kinds = self.signature().args().iter().enumerate();
        kinds.any(|(index, kind)| {
            let flags = match kind {
                Kind::OpenFlags | Kind::FdFlags | Kind::SocketFlags | Kind::SocketType => {
                    self.args[index] as i32
                }
                Kind::OpenHow => self.memory(index).map_or(0, i32::from_le_bytes),
                _ => 0,
            };
            flags & libc::O_CLOEXEC != 0
        })
    }
}

pub(crate) fn errno_of(result: i64) -> Option<i32> {
    (-4095..0).contains(&result).then(|| -result as i32)
}

#[derive(Default)]
pub(crate) struct Calls {
    /// The execs whose results have yet to come, each with what was captured of it.
    pending: BTreeMap<Task, (TracedCall<'static>, Vec<u8>)>,
}

impl Calls {
    /// Passes on the calls that `event` completes.
    pub(crate) fn take(&mut self, event: &Event<'_>, mut write: impl FnMut(&TracedCall<'_>)) {
        if let Event::ExecEnded { task, result } = *event {
            end(self.pending.remove(&task), Outcome::Returned(result), write);
        } else if let Some((mut call, captured)) = TracedCall::of(event) {
            call.args = own_arguments(call.number, &call.args);
            if call.outcome != Outcome::Pending {
                let pieces = pieces(captured);
                return write(&TracedCall { pieces, ..call });
            }
            let mut abandoned = self.pending.insert(call.task, (call, captured.to_vec()));
            if self.pending.len() > MAX_PENDING_EXECS {
                abandoned = self.pending.pop_first().map(|(_, exec)| exec);
            }
            end(abandoned, Outcome::NoReturn, write);
        }
    }

    /// Passes on the execs whose results never came.
    pub(crate) fn finish(self, write: impl FnMut(&TracedCall<'_>)) {
        end(self.pending.into_values(), Outcome::NoReturn, write);
    }
}

fn end(
    execs: impl IntoIterator<Item = (TracedCall<'static>, Vec<u8>)>,
    outcome: Outcome,
    mut write: impl FnMut(&TracedCall<'_>),
) {
    for (call, captured) in execs {
        write(&TracedCall {
            outcome,
            pieces: pieces(&captured),
            ..call
        });
    }
}
