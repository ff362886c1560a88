//! Socket addresses.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

pub(crate) struct Address<'a> {
    pub(crate) family: u16,
    /// `host:port`, a path, or for other families the address's own bytes.
    pub(crate) place: Cow<'a, [u8]>,
}

impl<'a> Address<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Address<'a>> {
        let (family, rest) = bytes.split_first_chunk()?;
        let family = u16::from_le_bytes(*family);
        let internet = |host: IpAddr| {
            let port = u16::from_be_bytes(*rest.first_chunk()?);
            Some(Cow::from(
                SocketAddr::new(host, port).to_string().into_bytes(),
            ))
        };
        let place = match i32::from(family) {
            libc::AF_INET => internet((*rest.get(2..)?.first_chunk::<4>()?).into())?,
            libc::AF_INET6 => internet((*rest.get(6..)?.first_chunk::<16>()?).into())?,
            // An abstract name starts with a NUL, and may hold more of them.
            libc::AF_UNIX if rest.first() != Some(&0) => {
                rest.split(|&byte| byte == 0).next()?.into()
            }
            _ => rest.into(),
        };
        Some(Address { family, place })
    }
}
