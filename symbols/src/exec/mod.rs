//! The exec check: how the core gets into the program that an exec starts.
//!
//! The command asks before the first exec, and the core before each later one. There this runs
//! between a syscall site and the kernel, so it neither allocates nor panics.

mod glibc;
mod host;
mod privileges;

use libc::{ELIBBAD, ELOOP, ENOEXEC};
use thiserror::Error;

use self::glibc::Command;
use self::host::Opened;
pub use self::host::{Credentials, Host, Name, Status};
pub use self::privileges::Privileges;
use crate::headers::Headers;
use crate::image::Image;
use crate::layout::Damage;
use crate::script::{LINE_SIZE, Script, Scripts};

/// With less address space beside the program's own segments, the dynamic loader may go on without
/// the library. With this much it maps it, and whatever fails later stops the program.
const ROOM_FOR_LIBRARY: u64 = 10 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Preload,
    /// The dynamic loader would not load the library, or there is none.
    Launcher,
    /// The dynamic loader will print something and exit, as for `ldd`.
    OnlyLists,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoWay {
    /// The kernel will refuse the exec, with this errno.
    ExecFails(i32),
    /// The kernel's own formats would answer `ENOEXEC`, but `binfmt_misc` may know it.
    UnknownFormat,
    /// The program would crash as it starts.
    Damaged(Damage),
    /// It would run, without the core.
    Closed(Reason),
}

/// Each continues a sentence about the program.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Reason {
    #[error("is not an x86-64 program")]
    Foreign,
    #[error("gains a privilege, as it is setuid or setgid or has file capabilities")]
    Privileged,
    /// It may yet load the library.
    #[error("cannot be read")]
    Unreadable,
    #[error("has too little address space under RLIMIT_AS")]
    AddressSpace,
}

pub struct Check {
    pub way: Result<Way, NoWay>,
    pub privileges: Privileges,
}

/// What the launcher needs in place of an exec.
pub struct Launch<File> {
    pub scripts: Scripts,
    pub program: File,
    pub loader: Option<File>,
}

const UNREADABLE: NoWay = NoWay::Closed(Reason::Unreadable);

#[inline(never)]
pub fn check(host: &mut impl Host) -> Check {
    let (mut scripts, mut privileges) = (Scripts::default(), Privileges::default());
    let way = follow_scripts(host, &mut scripts, false).and_then(|program| {
        privileges = privileges::of(host, &program);
        choose(host, &program, privileges, scripts.last().is_some())
    });
    Check { way, privileges }
}

/// Opens the files, and asks of each what the kernel would have asked.
#[inline(never)]
pub fn prepare_launch<H: Host>(host: &mut H) -> Result<Launch<H::File>, NoWay> {
    let mut scripts = Scripts::default();
    let program = follow_scripts(host, &mut scripts, true)?;
    let mut path = [0; libc::PATH_MAX as usize];
    let headers = Headers::read(program.reader(host)).ok_or(UNREADABLE)?;
    let path = headers.loader(&mut path).map_err(NoWay::Damaged)?;
    let open_loader = |path| {
        let loader = open(host, Name::Loader(path), true)?;
        let headers = Headers::read(loader.reader(host));
        let is_whole = headers.is_some_and(|it| it.layout(loader.status.size).is_ok());
        let file = loader.file.ok_or(UNREADABLE)?;
        is_whole.then_some(file).ok_or(NoWay::ExecFails(ELIBBAD))
    };
    Ok(Launch {
        loader: path.map(open_loader).transpose()?,
        program: program.file.ok_or(UNREADABLE)?,
        scripts,
    })
}

fn open<H: Host>(host: &mut H, name: Name<'_>, is_launch: bool) -> Result<Opened<H::File>, NoWay> {
    let opened = Opened::new(host, name).map_err(NoWay::ExecFails)?;
    if is_launch {
        host.check_execute(name).map_err(NoWay::ExecFails)?;
    }
    opened.ok_or(UNREADABLE)
}

/// Returns the first file that is no script.
fn follow_scripts<H: Host>(
    host: &mut H,
    scripts: &mut Scripts,
    is_launch: bool,
) -> Result<Opened<H::File>, NoWay> {
    loop {
        let name = (scripts.last()).map_or(Name::Target, |it| Name::Interpreter(it.interpreter()));
        let (opened, mut line) = (open(host, name, is_launch)?, [0; LINE_SIZE]);
        opened.reader(host)(0, &mut line);
        match Script::parse(line).map(|script| scripts.push(script)) {
            None => return Ok(opened),
            Some(false) => return Err(NoWay::ExecFails(ELOOP)),
            Some(true) => {}
        }
    }
}

fn choose<H: Host>(
    host: &mut H,
    program: &Opened<H::File>,
    privileges: Privileges,
    is_interpreter: bool,
) -> Result<Way, NoWay> {
    let image = program.image(host);
    let headers = match (image, Headers::read(program.reader(host))) {
        (Image::Foreign, _) => Err(NoWay::Closed(Reason::Foreign)),
        (Image::OtherElf, _) => Err(NoWay::ExecFails(ENOEXEC)),
        (Image::Unknown, _) if program.file.is_some() => Err(NoWay::UnknownFormat),
        _ if privileges.are_gained => Err(NoWay::Closed(Reason::Privileged)),
        (_, headers) => headers.ok_or(UNREADABLE),
    }?;
    let size = (headers.layout(program.status.size))
        .map_err(NoWay::Damaged)?
        .size;
    if host.address_space_limit() < size.saturating_add(ROOM_FOR_LIBRARY) {
        return Err(NoWay::Closed(Reason::AddressSpace));
    }
    let mut path = [0; glibc::PATH_SIZE];
    let loader = headers.loader(&mut path).ok().flatten();
    let preloads = match image {
        _ if privileges.is_secure_exec => false,
        Image::Glibc => loader.is_some_and(|path| glibc::is_new_enough(host, path)),
        // As an interpreter, its arguments are the script's line and path.
        Image::GlibcLoader if !is_interpreter => match glibc::as_command(host) {
            Command::Lists => return Ok(Way::OnlyLists),
            Command::Preloads => host.is_own_loader(program.status.identity),
            Command::Other => false,
        },
        _ => false,
    };
    Ok(match preloads {
        true if host.has_variable(b"LD_TRACE_LOADED_OBJECTS=") => Way::OnlyLists,
        true => Way::Preload,
        false => Way::Launcher,
    })
}
