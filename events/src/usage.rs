//! What a call needs of a state's files and ports.

use syscomb_config::resources::{Access, folder_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use<'a> {
    pub access: Access,
    /// Free of links. Empty for a port, and relative if it could not be resolved.
    pub path: &'a [u8],
    pub port: u16,
    pub manner: Manner,
    /// Whether the call makes or removes the name, so that the access is to its folder.
    pub changes_folder: bool,
    /// Of a move into this other folder: Landlock refuses one by which a file would become
    /// readable. So `path` needs the access only if that has it.
    pub destination: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Manner {
    Plain,
    Appends,
    /// It asks for a folder that is there already, and so needs nothing.
    EnsuresFolder,
}

impl<'a> Use<'a> {
    pub fn of_path(access: Access, path: &'a [u8]) -> Use<'a> {
        Use {
            access,
            path,
            port: 0,
            manner: Manner::Plain,
            changes_folder: false,
            destination: &[],
        }
    }

    pub fn of_port(access: Access, port: u16) -> Use<'a> {
        Use {
            port,
            ..Use::of_path(access, &[])
        }
    }

    /// What a rule must cover.
    pub fn place(&self) -> &'a [u8] {
        if self.changes_folder {
            folder_of(self.path)
        } else {
            self.path
        }
    }
}
