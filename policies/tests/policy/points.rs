//! The grammar of points on the command line.

use syscomb_policy::{Point, PointError};

#[test]
#[rustfmt::skip]
fn colons_pluses_and_slashes_in_names_stay_in_the_symbol() {
    let cases = [
        ("main", None, "main", 0),
        ("./app:main+16", Some("./app"), "main", 16),
        ("/lib/libstdc++.so.6:f+0x10", Some("/lib/libstdc++.so.6"), "f", 16),
        ("/a:b/app:db::shutdown", Some("/a:b/app"), "db::shutdown", 0),
        ("syscall::enter", None, "syscall::enter", 0),
        ("do_command(THD*, bool)", None, "do_command(THD*, bool)", 0),
        ("Path::operator/(char)", None, "Path::operator/(char)", 0),
        ("/app:Big::operator+=", Some("/app"), "Big::operator+=", 0),
        ("/app:name[abi:cxx11]()+4", Some("/app"), "name[abi:cxx11]()", 4),
    ];
    for (text, path, symbol, offset) in cases {
        let (path, symbol) = (path.map(Into::into), symbol.to_owned());
        assert_eq!(text.parse(), Ok(Point::Symbol { path, symbol, offset }));
    }
}

#[test]
fn addresses_and_syscalls() {
    let (path, address) = ("/app".into(), 0x4a10);
    assert_eq!("/app:0x4A10".parse(), Ok(Point::Address { path, address }));
    assert_eq!("syscall:Accept4".parse(), Ok(Point::Syscall(288)));
}

#[test]
fn bad_points_say_why() {
    let cases = [
        ("", PointError::MissingSymbol),
        ("/usr/sbin/app", PointError::MissingSymbol),
        ("/usr/sbin/app:", PointError::MissingSymbol),
        ("0x4a10", PointError::AddressWithoutPath),
        ("app:main", PointError::PathWithoutSlash("app".into())),
        ("/app:0xzz", PointError::BadNumber("0xzz".into())),
        ("main+1a", PointError::BadNumber("1a".into())),
    ];
    for (text, error) in cases {
        assert_eq!(text.parse::<Point>(), Err(error), "{text}");
    }
    let misspelt = "syscall:acept".parse::<Point>().unwrap_err();
    assert_eq!(
        misspelt.to_string(),
        "unknown syscall \"acept\"; did you mean \"accept\"?"
    );
}
