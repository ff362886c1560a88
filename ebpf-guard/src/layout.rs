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

    /// Whichever thread runs the `adopt` iterator.
    const SUBJECT_CALLER: u8 = 0;
    const SUBJECT_PROCESS: u8 = 1;
    const SUBJECT_THREAD: u8 = 2;
    const SUBJECT_USER: u8 = 3;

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

    const OFFENCE_SYSCALL: u8 = 0;
    const OFFENCE_I386: u8 = 1;
    const OFFENCE_X32: u8 = 2;
    const OFFENCE_TRANSITION: u8 = 3;

    const OUTCOME_ALLOWED: u8 = 0;
    const OUTCOME_REFUSED: u8 = 1;
    const OUTCOME_KILLED: u8 = 2;
    const OUTCOME_LATE: u8 = 3;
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
        starts_at_exec: u16,
        /// Then a second set of rules follows the first, for tasks that the library has left.
        has_library: u16,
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

    struct Edges {
        to: u64[STATE_LIMIT / 64],
    }

    /// What the programs write, and the loader only reads.
    struct Progress {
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
        calls: u64[STATE_LIMIT][NUMBER_LIMIT / 64],
        edges: u64[STATE_LIMIT][STATE_LIMIT / 64],
    }

    struct Report {
        args: u64[6],
        address: u64,
        /// Of the file that is mapped at `address`, or 0.
        inode: u64,
        file_offset: u64,
        file_name: u8[64],
        pid: u32,
        tid: u32,
        state: u32,
        /// The syscall, or the state that a transition leads to.
        number: u32,
        error: u16,
        offence: u8,
        outcome: u8,
        is_violation: u32,
    }

    /// How `status` and `detach` find a guard. Once it is dismissed the programs refuse
    /// nothing, as its links cannot all go at one instant.
    struct Label {
        is_dismissed: u64,
        holder: u64,
        json: u8[16_368],
    }
}
