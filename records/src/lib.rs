//! The lines of logs and audit records, as the collector writes them and `review` reads them.
//!
//! Version 1 of each is a promise: add members, and change none. They are written in the order
//! in which they are declared. One that no reader needs is `skip_deserializing`, so that it may
//! hold anything.

#![forbid(unsafe_code)]

pub mod audit;
mod json;
pub mod log;

pub use json::{Text, bytes, is_terminal_control, mark, text, write};

/// A struct as a JSON object. The members after the `;` are left out when they are `None`.
#[macro_export]
macro_rules! object {
    (
        $(#[$attribute:meta])* $visibility:vis struct $name:ident<$life:lifetime $(, $param:ident)?> {
            $($(#[$always_attribute:meta])* $always:ident: $always_type:ty),+;
            $($(#[$optional_attribute:meta])* $optional:ident: $optional_type:ty,)+
        }
    ) => {
        #[derive(serde::Serialize)]
        $(#[$attribute])*
        $visibility struct $name<$life $(, $param)?> {
            $($(#[$always_attribute])* pub $always: $always_type,)+
            $(
                $(#[$optional_attribute])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $optional: $optional_type,
            )+
        }
    };
}
