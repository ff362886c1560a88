//! From a note in the ring to the event that a collector knows.

use syscomb_events::{
    AuditEvent, AuditNote, Creation, Ends, Event, FileName, Gap, Inode, Naming, Outcome, Task,
};

use crate::layout::*;

/// `O_LARGEFILE` and the mark of an exec, which the kernel adds to an open's flags.
const KERNELS_FLAGS: u32 = 0x8000 | 0x20;

pub struct FullNote {
    pub note: Note,
    pub text: Vec<u8>,
}

impl FullNote {
    pub fn size(&self) -> usize {
        size_of::<FullNote>() + self.text.len()
    }

    /// `end` is the note with the call's result, if this one came from a hook.
    pub fn emit_event(
        &self,
        end: Option<&FullNote>,
        outcome: Outcome,
        emit: &mut dyn FnMut(Event<'_>),
    ) {
        let note = &self.note;
        let task = Task {
            pid: note.pid,
            tid: note.tid,
        };
        let paths = [0, 1].map(|part| self.path(part));
        let [file, other] = [0, 1].map(|part| self.file(part, &paths[part]));
        let created = |kind| AuditEvent::Created {
            file: FileName {
                inode: end.and_then(|end| end.inode(0)),
                ..file
            },
            kind,
        };
        let chosen_end = end.map(|end| end.part(0)).filter(|end| !end.is_empty());
        let ends = Ends {
            local: chosen_end.unwrap_or(self.part(0)),
            peer: self.part(1),
        };
        let event = match note.event {
            EVENT_OPEN => AuditEvent::Opened {
                file,
                flags: note.flags & !KERNELS_FLAGS,
                created: Some(self.is(0, PART_CREATED) || self.is_temporary_file()),
            },
            EVENT_DIRECTORY => created(Creation::Directory),
            EVENT_NODE => created(match note.flags & libc::S_IFMT {
                0 | libc::S_IFREG => Creation::File,
                _ => Creation::Node,
            }),
            EVENT_SYMLINK => created(Creation::Symlink(&paths[1])),
            EVENT_LINK => created(Creation::Link(other)),
            EVENT_RENAME => AuditEvent::Renamed {
                from: file,
                to: other,
                exchanged: note.flags & libc::RENAME_EXCHANGE != 0,
            },
            EVENT_REMOVE => AuditEvent::Removed {
                file,
                directory: note.flags & REMOVES_DIRECTORY != 0,
            },
            EVENT_EXEC => AuditEvent::Executed {
                file,
                arguments: end.map(|end| end.part(1)).filter(|text| !text.is_empty()),
                arguments_truncated: end.is_some_and(|end| end.is(1, PART_TRUNCATED)),
            },
            EVENT_BIND => AuditEvent::Bound(ends),
            EVENT_CONNECT => AuditEvent::Connected(ends),
            EVENT_ACCEPT => AuditEvent::Accepted(ends),
            EVENT_SPAWN => self.spawned(),
            EVENT_DATAGRAM => {
                return emit(Event::AuditNote {
                    task,
                    state: note.state,
                    cycles: 0,
                    event: AuditNote::Gap(Gap::Datagram),
                });
            }
            _ => AuditEvent::Exited {
                status: note.flags.cast_signed(),
            },
        };
        emit(Event::Audit {
            task,
            state: note.state,
            time: note.time,
            event,
            outcome,
        });
    }

    fn spawned(&self) -> AuditEvent<'static> {
        let thread = self.note.flags & MAKES_THREAD != 0;
        let tid = u32::try_from(self.note.result).ok().filter(|&tid| tid != 0);
        let child = tid.map(|tid| Task {
            pid: if thread { self.note.pid } else { tid },
            tid,
        });
        AuditEvent::Spawned { child, thread }
    }

    fn is_temporary_file(&self) -> bool {
        let flags = self.note.flags.cast_signed();
        flags & libc::O_TMPFILE == libc::O_TMPFILE && !self.is(0, PART_CLAIMED)
    }

    fn is(&self, part: usize, mark: u8) -> bool {
        self.note.marks[part] & mark != 0
    }

    fn part(&self, part: usize) -> &[u8] {
        let [first, second] = self.note.lengths.map(usize::from);
        let range = [0..first, first..first + second][part].clone();
        self.text.get(range).unwrap_or_default()
    }

    /// Its pieces come innermost first.
    fn path(&self, part: usize) -> Vec<u8> {
        let mut path = Vec::from_iter(self.is(part, PART_ROOTED).then_some(b'/'));
        for piece in self.part(part).rsplit(|&byte| byte == 0) {
            if !piece.is_empty() && path.last().is_some_and(|&last| last != b'/') {
                path.push(b'/');
            }
            path.extend(piece);
        }
        path
    }

    fn file<'a>(&self, part: usize, path: &'a [u8]) -> FileName<'a> {
        FileName {
            path,
            naming: match (self.is(part, PART_CLAIMED), path.starts_with(b"/")) {
                (false, _) => Naming::Resolved,
                (true, true) => Naming::Named,
                (true, false) => Naming::Relative,
            },
            truncated: self.is(part, PART_TRUNCATED),
            inode: self.inode(part),
        }
    }

    fn inode(&self, part: usize) -> Option<Inode> {
        const MINOR_BITS: u32 = 20;
        let (device, number) = (self.note.devices[part], self.note.inodes[part]);
        (device != 0).then(|| Inode {
            device: libc::makedev(device >> MINOR_BITS, device % (1 << MINOR_BITS)),
            number,
        })
    }
}
