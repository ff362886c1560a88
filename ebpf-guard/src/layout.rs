//! All that the eBPF programs and their loader share. `build.rs` turns these
//! definitions into a C header, with every size and offset asserted there.

/// Defines each item in Rust, and `c_header` to declare the same in C.
macro_rules! shared_with_c {
    (
        $($(#[$constant_doc:meta])* const $constant:ident: $constant_type:ty = $value:expr;)*
        ---
        $($(#[$doc:meta])* struct $name:ident {
            $($(#[$field_doc:meta])* $field:ident: $element:ident $([$length:expr])*,)*
        })*
    ) => {
        $($(#[$constant_doc])* pub const $constant: $constant_type = $value;)*
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct $name {
                $($(#[$field_doc])* pub $field: array_of!($element $([$length])*),)*
            }
            // Padding would be uninitialised bytes, handed to the kernel.
            const _: () = assert!(
                size_of::<$name>() == 0 $(+ size_of::<array_of!($element $([$length])*)>())*
            );
        )*

        #[allow(dead_code, reason = "called by build.rs")]
        pub fn c_header() -> String {
            let mut header = String::new();
            $(header += &format!("#define {} {}u\n", stringify!($constant), $constant);)*
            $(
                let name = format!("struct {}", stringify!($name).to_lowercase());
                let (mut fields, mut checks) = (String::new(), format!("sizeof({name}) == {}", size_of::<$name>()));
                $(
                    fields += concat!("\t", stringify!($element), " ", stringify!($field));
                    $(fields += &format!("[{}]", $length);)*
                    fields += ";\n";
                    let offset = std::mem::offset_of!($name, $field);
                    checks += &format!(" && __builtin_offsetof({name}, {}) == {offset}", stringify!($field));
                )*
                header += &format!("{name} {{\n{fields}}};\n_Static_assert({checks}, \"{name}\");\n");
            )*
            header
        }
    };
}

macro_rules! array_of {
    ($element:ident) => { $element };
    ($element:ident [$length:expr] $($rest:tt)*) => { [array_of!($element $($rest)*); $length] };
}

shared_with_c! {
    const STATE_LIMIT: usize = 256;
    const NUMBER_LIMIT: usize = 512;

    const PURPOSE_LEARN: u8 = 0;
    const PURPOSE_LOG: u8 = 1;
    const PURPOSE_ERRNO: u8 = 2;
    const PURPOSE_KILL: u8 = 3;

    /// Whichever thread runs the `register_tasks` iterator.
    const SUBJECT_CALLER: u8 = 0;
    const SUBJECT_PROCESS: u8 = 1;
    const SUBJECT_THREAD: u8 = 2;
    /// From here on, a task can become a subject by itself.
    const SUBJECT_USER: u8 = 3;
    /// The subject's id is then the holder's, which is left out.
    const SUBJECT_CGROUP: u8 = 4;

    /// A uprobe's cookie is a state, or this for the entry point.
    const COOKIE_START: u32 = 0x7fff_ffff;
    /// The function's argument stands in for the cookie.
    const COOKIE_ANNOUNCED: u32 = 0x7fff_0000;
    /// The library will not be in the program that this thread is about to execute.
    const COOKIE_LEAVING: u32 = 0x7fff_fffe;
    /// That exec has failed.
    const COOKIE_STAYING: u32 = 0x7fff_fffd;

    const RULE_ALLOWS: u8 = 1;
    /// A refusal is a violation, and not a quiet one.
    const RULE_VIOLATES: u8 = 2;
    /// The process is ended on entry, without waiting to see whether a hook stops the call.
    const RULE_KILLS_ON_ENTRY: u8 = 4;

    /// The call reads from the descriptor in its first argument, or in its second.
    const RULE_READS: u8 = 8;
    const RULE_READS_SECOND: u8 = 16;
    /// Tolerant learning is told of it though it is allowed: always, or until the first client.
    const RULE_NOTED: u8 = 32;
    const RULE_NOTED_IF_IDLE: u8 = 64;

    const POINT_READ: u64 = 1;
    const POINT_EXEC: u64 = 2;
    /// The higher of these makes a point the more particular.
    const POINT_WORKERS_ONLY: u64 = 4;
    const POINT_CLIENTS_ONLY: u64 = 8;

    const PEER_OUTGOING: u8 = 1;
    const PEER_CLIENT: u8 = 2;
    const PEER_DATAGRAM: u8 = 3;

    const VIOLATION_SYSCALL: u8 = 0;
    const VIOLATION_I386: u8 = 1;
    const VIOLATION_X32: u8 = 2;
    const VIOLATION_TRANSITION: u8 = 3;
    /// From here on they are no violations, but notes for tolerant learning.
    const NOTE_CALL: u8 = 4;
    const NOTE_FORK: u8 = 5;
    const NOTE_EXEC: u8 = 6;
    const NOTE_POINT: u8 = 7;
    const NOTE_READ: u8 = 8;
    const NOTE_WORKERS_READ: u8 = 9;

    const OUTCOME_ALLOWED: u8 = 0;
    const OUTCOME_REFUSED: u8 = 1;
    const OUTCOME_KILLED: u8 = 2;
    const OUTCOME_LATE: u8 = 3;

    const EVENT_NONE: u8 = 0;
    const EVENT_OPEN: u8 = 1;
    const EVENT_DIRECTORY: u8 = 2;
    const EVENT_NODE: u8 = 3;
    const EVENT_SYMLINK: u8 = 4;
    const EVENT_LINK: u8 = 5;
    const EVENT_RENAME: u8 = 6;
    const EVENT_REMOVE: u8 = 7;
    const EVENT_EXEC: u8 = 8;
    const EVENT_BIND: u8 = 9;
    const EVENT_CONNECT: u8 = 10;
    const EVENT_ACCEPT: u8 = 11;
    const EVENT_SPAWN: u8 = 12;
    const EVENT_EXIT: u8 = 13;
    /// Of a call only: it causes any number of events, and its result is none of theirs.
    const EVENT_IO_URING: u8 = 14;
    /// No event, but a gap: a message went to an address of its own.
    const EVENT_DATAGRAM: u8 = 15;

    /// A hook saw it inside a call, whose result follows.
    const STAGE_BEGUN: u8 = 0;
    /// A call's result, with the whole event unless a hook has noted it.
    const STAGE_ENDED: u8 = 1;
    /// A hook saw it, and no result follows.
    const STAGE_UNPAIRED: u8 = 2;
    /// As `STAGE_ENDED`, for a call that the guard has failed.
    const STAGE_DENIED: u8 = 3;

    /// The path's last piece is an entry of the root.
    const PART_ROOTED: u8 = 1;
    const PART_TRUNCATED: u8 = 2;
    /// Read from the program's memory.
    const PART_CLAIMED: u8 = 4;
    const PART_CREATED: u8 = 8;

    /// `AT_REMOVEDIR` and `CLONE_THREAD`.
    const REMOVES_DIRECTORY: u32 = 0x200;
    const MAKES_THREAD: u32 = 0x1_0000;

    /// The table of calls has these for x86-64 with x32, then for i386, and then `socketcall`'s.
    const ROWS_OF_ABI: u32 = 560;
    const CALL_ROWS: u32 = 2 * ROWS_OF_ABI + 256;
    ---
    /// Constants to the verifier, which drops the code that they rule out.
    struct Settings {
        states: u32,
        subject_id: u32,
        start_state: u32,
        subject: u8,
        purpose: u8,
        watches_entry: u8,
        watches_exit: u8,
        /// The first program has no dynamic loader, so its exec is its entry point.
        starts_at_exec: u8,
        /// Then a second set of rules follows the first, for tasks that the library has left.
        has_library: u8,
        is_process_scope: u8,
        learns_tolerantly: u8,
    }

    /// For one state and one syscall number.
    struct Rule {
        first_test: u32,
        tests: u32,
        error: u16,
        /// The state that this call leads to, or 0.
        point: u8,
        flags: u8,
    }

    /// Holds when `args[index] & mask` lies in `low..=high`, or, if inverted, outside.
    struct Test {
        mask: u64,
        low: u64,
        high: u64,
        index: u16,
        is_inverted: u16,
        /// The call is allowed if all tests since the previous such one hold.
        ends_entry: u32,
    }

    /// A state's edges, and its own point if that is a read or an exec.
    struct Edges {
        to: u64[STATE_LIMIT / 64],
        /// The FNV-1a hash of the program's name, or 0 for any.
        program: u64,
        point: u64,
    }

    /// What the programs write, and the loader only reads.
    struct Counters {
        has_started: u64,
        execs: u64,
        live_tasks: u64,
        spilled_tasks: u64,
        escaped_tasks: u64,
        lost_reports: u64,
        /// Of the pid namespace in which tasks are named.
        namespace_level: u64,
        namespace: u64,
        tasks_in_start: u64,
        tasks_left_start: u64,
        unnamed_calls: u64,
        hangups: u64,
        calls: u64[STATE_LIMIT][NUMBER_LIMIT / 64],
        edges: u64[STATE_LIMIT][STATE_LIMIT / 64],
        audited_calls: u64,
    }

    struct Report {
        /// Zero, which tells it from a [`Note`] in the ring.
        event: u8,
        violation: u8,
        outcome: u8,
        is_violation: u8,
        error: u32,
        args: u64[6],
        address: u64,
        /// Of the file that is mapped at `address`, or 0.
        inode: u64,
        file_offset: u64,
        file_name: u8[64],
        pid: u32,
        tid: u32,
        state: u32,
        /// The syscall, the state that a transition leads to, the parent, or the kind of peer.
        number: u32,
        /// Of a note. A step has the history that follows it in `args`.
        history: u64,
        stack: u64,
    }

    /// Which event a syscall is, and where its arguments are. Arguments count from 1, and 0 is none.
    struct Signature {
        event: u8,
        directories: u8[2],
        paths: u8[2],
        flags: u8,
        /// Then that argument points to them.
        has_flags_in_memory: u8,
        /// It is an event only if a hook has seen one in it.
        is_optional: u8,
        fixed_flags: u32,
    }

    /// A stage of an event. Two parts follow it in the ring: paths, addresses or arguments.
    struct Note {
        event: u8,
        stage: u8,
        marks: u8[2],
        lengths: u16[2],
        pid: u32,
        tid: u32,
        state: u32,
        /// The call's flags, a node's mode, or the exit status.
        flags: u32,
        /// As the kernel encodes them inside.
        devices: u32[2],
        inodes: u64[2],
        /// The same in all notes of one call, or 0 if it is the only one.
        call: u64,
        time: u64,
        result: u64,
    }

    /// How `status` and `detach` find a guard. Once it is detached the programs refuse
    /// nothing, as its links cannot all go at one instant.
    struct Label {
        is_detached: u64,
        holder: u64,
        json: u8[16_368],
    }
}
