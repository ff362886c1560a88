//! Numbers and named constants as C spells them. The values are the kernel's for x86-64.

use std::collections::HashMap;
use std::sync::LazyLock;

use syscomb_policy::{MAX_ERRNO, errno_name, parse_errno};

static BY_NAME: LazyLock<HashMap<&str, u64>> = LazyLock::new(|| {
    let errnos = (1..=MAX_ERRNO).filter_map(|errno| Some((errno_name(errno)?, errno.into())));
    syscomb_constants::all().chain(errnos).collect()
});

/// Decimal, `0x` hexadecimal or `0` octal. A negative number is its two's complement.
pub fn parse_integer(text: &str) -> Option<u64> {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let (digits, radix) = match magnitude.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&magnitude[2..], 16),
        [b'0', ..] => (magnitude, 8),
        _ => (magnitude, 10),
    };
    let number = u64::from_str_radix(digits, radix).ok();
    let number = number.filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(number).map(i64::cast_unsigned)
    } else {
        Some(number)
    }
}

pub(crate) fn lookup(name: &str) -> Option<u64> {
    if let Some(family) = name.strip_prefix("PF_") {
        return BY_NAME.get(format!("AF_{family}").as_str()).copied();
    }
    let errno_alias = || parse_errno(name).ok().map(u64::from);
    BY_NAME.get(name).copied().or_else(errno_alias)
}
