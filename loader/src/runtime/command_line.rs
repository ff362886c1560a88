//! As much of runc's and crun's command lines as it takes to find a container. Options that are not
//! known here are kept.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

const COMMANDS: &str = "checkpoint create delete events exec features help kill list pause ps \
    restore resume run spec start state update";
const WITH_VALUE: &str = "additional-gids apparmor b bundle c cap cgroup cgroup-manager config \
    console-socket criu cwd e env f g log log-format log-level p pid-file pidfd-socket \
    preserve-fds process process-label root rootless u user";
const WITHOUT_VALUE: &str = "d debug detach ignore-paused keep no-new-keyring no-new-privs \
    no-pivot no-subreaper systemd-cgroup t tty";

fn is_in(list: &str, name: &[u8]) -> bool {
    list.split(' ').any(|it| it.as_bytes() == name)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    /// Also `run`.
    Create,
    Restore,
    Exec,
}

struct Flag {
    name: Vec<u8>,
    value: Option<OsString>,
    words: Range<usize>,
}

pub struct CommandLine {
    words: Vec<OsString>,
    pub verb: Option<Verb>,
    /// Where the command's name is.
    command: usize,
    flags: Vec<Flag>,
    /// Where the container's id is. All but the last may be the values of unknown options.
    ids: Vec<usize>,
}

impl CommandLine {
    pub fn parse(words: Vec<OsString>) -> CommandLine {
        let mut line = CommandLine {
            command: words.len(),
            words,
            verb: None,
            flags: Vec::new(),
            ids: Vec::new(),
        };
        let (mut at, mut follows_unknown, mut has_id) = (0, false, false);
        // What follows the id of an exec is the command to execute.
        while at < line.words.len() && !(has_id && line.verb == Some(Verb::Exec)) {
            if let Some(flag) = Flag::at(&line.words, at) {
                follows_unknown = flag.value.is_none()
                    && !flag.name.is_empty()
                    && !is_in(WITHOUT_VALUE, &flag.name);
                at = flag.words.end;
                line.flags.push(flag);
                continue;
            }
            let word = line.words[at].as_bytes();
            if at > line.command && !has_id {
                line.ids.push(at);
                has_id = !follows_unknown;
            } else if at < line.command && is_in(COMMANDS, word) {
                line.command = at;
                line.verb = match word {
                    b"create" | b"run" => Some(Verb::Create),
                    b"restore" => Some(Verb::Restore),
                    b"exec" => Some(Verb::Exec),
                    _ => None,
                };
            }
            (at, follows_unknown) = (at + 1, false);
        }
        line
    }

    pub fn words(&self) -> &[OsString] {
        &self.words
    }

    /// Those before the command's name.
    pub fn globals(&self) -> &[OsString] {
        &self.words[..self.command]
    }

    pub fn global(&self, name: &str) -> Option<&OsStr> {
        let mut globals = self.flags.iter().filter(|it| it.words.start < self.command);
        globals
            .rfind(|it| it.name == name.as_bytes())?
            .value
            .as_deref()
    }

    /// `names` has the spellings of one of the command's options.
    pub fn option(&self, names: &str) -> Option<&OsStr> {
        let is_it = |flag: &&Flag| flag.words.start > self.command && is_in(names, &flag.name);
        self.flags.iter().rfind(is_it)?.value.as_deref()
    }

    /// Each word that may be the container's id, with its place.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = (usize, &OsStr)> {
        self.ids.iter().map(|&at| (at, &*self.words[at]))
    }

    /// The words before `end`, with the options `added` and without those `removed`.
    pub fn changed(
        &self,
        removed: &str,
        added: Vec<(&str, OsString)>,
        end: usize,
    ) -> Vec<OsString> {
        let is_removed = |at: &usize| {
            self.flags
                .iter()
                .any(|it| it.words.contains(at) && is_in(removed, &it.name))
        };
        let kept = (self.command + 1..end).filter(|at| !is_removed(at));
        let added = added
            .into_iter()
            .flat_map(|(name, value)| [name.into(), value]);
        let words = self.words[..=self.command].iter().cloned().chain(added);
        words.chain(kept.map(|at| self.words[at].clone())).collect()
    }
}

impl Flag {
    /// runc takes one dash for two, and crun a value right after a letter.
    fn at(words: &[OsString], at: usize) -> Option<Flag> {
        let text = words[at].as_bytes().strip_prefix(b"-")?;
        let (is_long, text) = text
            .strip_prefix(b"-")
            .map_or((false, text), |text| (true, text));
        let mut parts = text.splitn(2, |&byte| byte == b'=');
        let (mut name, mut value) = (parts.next()?, parts.next());
        let is_known = is_in(WITH_VALUE, name) || is_in(WITHOUT_VALUE, name);
        if !is_long
            && !is_known
            && let Some((letter, rest)) = text.split_at_checked(1)
            && is_in(WITH_VALUE, letter)
        {
            (name, value) = (letter, Some(rest));
        }
        let next = words
            .get(at + 1)
            .filter(|_| value.is_none() && is_in(WITH_VALUE, name));
        Some(Flag {
            name: name.to_vec(),
            value: value
                .map(OsStr::from_bytes)
                .or(next.map(|it| &**it))
                .map(OsStr::to_owned),
            words: at..at + 1 + usize::from(next.is_some()),
        })
    }
}
