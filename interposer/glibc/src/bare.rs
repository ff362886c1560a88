//! Bare `LD_PRELOAD`, where the library does the command's work itself.

use std::error::Error;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use syscomb_core::{Environment, Inheritance, MappedFile, Role};
use syscomb_session::Request;

/// What the previous program handed over, unless that was nothing and the variables ask for something.
pub fn unless_inherited(
    inherited: Option<Inheritance>,
    environment: &Environment,
    files: &[MappedFile],
) -> Result<Option<Inheritance>, String> {
    let from_variables = || start(environment, files).map_err(|error| error.to_string());
    match inherited {
        Some(idle) if idle.config.is_idle() && idle.handover.started => Ok(from_variables()?
            .filter(|asked| !asked.config.is_idle())
            .or(Some(idle))),
        Some(inherited) => Ok(Some(inherited)),
        None => from_variables(),
    }
}

fn start(
    environment: &Environment,
    files: &[MappedFile],
) -> Result<Option<Inheritance>, Box<dyn Error>> {
    let variable = |name: &str| Some(OsStr::from_bytes(environment.get(name)?).to_owned());
    let library = files.iter().find(|file| file.role == Role::Ourselves);
    let library = OsStr::from_bytes(&library.ok_or("cannot find libsyscomb.so")?.path);
    let plan = Request::from_variables(variable)?
        .start(std::path::absolute(library)?, syscomb_core::landlock_abi)?;
    // With nothing to enforce, the seccomp layer alone has nothing to start.
    let Some((config, handover)) = plan.hand_over(variable("SYSCOMB_POLICY"))? else {
        return Ok(None);
    };
    Ok(Some(Inheritance::new(config.leak(), handover)?))
}
