//! Files and ports.
#![forbid(unsafe_code)]

mod learned;
mod written;
