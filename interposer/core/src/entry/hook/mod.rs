//! The user's hook, which sees a call before the policy does.
//!
//! It is no part of the library's runtime. It runs as the program's code does, and its
//! own calls come through the gate, but it has a stack and a thread pointer to itself.
//! The program's handlers wait until it has returned, so it is never
//! re-entered, and never skipped by a `longjmp`.
//!
//! ```text
//! gate ──► syscomb_to_hook ──► the hook ──► gate ──► own_calls
//!  │            ▲       │ passed as it was
//!  ▼            │       ├─────────────────────► kernel
//! Rust: handle ─┘       └─► call::syscomb_after_hook ──► verdict
//! ```

pub mod call;
pub mod destructors;
pub mod install;

mod own_calls;
