//! What `doctor` finds, and how it rates a layer.

use syscomb_guard::Strength;

use crate::console;

pub struct Facility {
    pub name: &'static str,
    /// What was found, or why it is missing.
    pub found: Result<String, String>,
    pub remedy: &'static str,
}

impl Facility {
    pub fn new(name: &'static str, found: Result<(), String>, remedy: &'static str) -> Facility {
        let found = found.map(|()| "yes".to_owned());
        Facility {
            name,
            found,
            remedy,
        }
    }

    pub fn is_there(&self) -> bool {
        self.found.is_ok()
    }

    pub fn rows(&self) -> Vec<[String; 2]> {
        let name = format!("  {}", self.name);
        match &self.found {
            Ok(found) => vec![[name, console::printable(found)]],
            Err(why) => vec![
                [name, format!("no: {}", console::printable(why))],
                [String::new(), self.remedy.to_owned()],
            ],
        }
    }
}

/// What a layer achieves under one action, or `None` if it refuses that, and why.
#[derive(Clone, Copy)]
pub struct Rating(pub Option<Strength>, pub &'static str);
