//! A state's `files` and `ports`, from the file's words.

use std::collections::BTreeSet;

use syscomb_config::resources::Access;

use super::document::{Files, Number, Ports};
use crate::{Resources, StateError, Target};

pub(super) fn resources(files: Files, ports: Ports) -> Result<Resources, StateError> {
    if files.list.is_some() && files.read.is_none() {
        return Err(StateError::ListWithoutRead);
    }
    let mut resources = Resources::default();
    for (access, words) in
        Access::OF_FILES
            .into_iter()
            .zip([files.read, files.list, files.write, files.execute])
    {
        resources.set(
            access,
            words.map(|words| paths(access, &words)).transpose()?,
        );
    }
    let port = |Number(number)| {
        u16::try_from(number)
            .map(Target::Port)
            .or(Err(StateError::PortOutOfRange(number.to_string().into())))
    };
    for (access, numbers) in Access::OF_PORTS
        .into_iter()
        .zip([ports.connect, ports.bind])
    {
        resources.set(
            access,
            numbers
                .map(|it| it.into_iter().map(port).collect())
                .transpose()?,
        );
    }
    Ok(resources)
}

pub(super) fn paths(access: Access, words: &[String]) -> Result<BTreeSet<Target>, StateError> {
    words
        .iter()
        .map(|word| Target::parse(access, word))
        .collect()
}
