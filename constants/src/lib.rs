//! The kernel's constants for x86-64, as C spells them: importers look up values, and `trace` names.
//!
//! Each is listed once: in its [family](families) if `trace` prints it, and otherwise in one of the
//! plain lists, which the linker leaves out of `libsyscomb.so`.

#![no_std]
#![forbid(unsafe_code)]

macro_rules! constants {
    ($($name:ident = $value:literal)+) => {
        pub(super) const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $value)),+];
    };
    ($($module:path: [$($name:ident)+])+) => {
        pub(super) const CONSTANTS: &[(&str, u64)] = &[$($({
            use $module as module;
            (stringify!($name), module::$name as u64)
        },)+)+];
    };
}

pub mod families;
mod general;
mod ioctl;
mod numbers;

/// Where two have the same name, the later one is the value that C programs see.
pub fn all() -> impl Iterator<Item = (&'static str, u64)> {
    let families = families::ALL.iter();
    let printed = families.flat_map(|family| family.choices.iter().chain(family.flags));
    let others = [general::CONSTANTS, ioctl::CONSTANTS, numbers::CONSTANTS];
    (printed.map(|name| (name.text(), name.value))).chain(others.into_iter().flatten().copied())
}

/// To libc `O_LARGEFILE` is 0, but the kernel sets a bit for it.
#[test]
fn a_name_has_one_value() {
    let is_ambiguous =
        |(name, value): &(&str, u64)| all().any(|it| it.0 == *name && it.1 != *value);
    assert!(
        all()
            .filter(is_ambiguous)
            .eq([("O_LARGEFILE", 0x8000), ("O_LARGEFILE", 0)])
    );
}
