//! A drop-in for a service. Of the user's words it holds only paths, which are quoted.

use std::borrow::Borrow;

use ::syscalls::Sysno;
use anyhow::{Result, bail};
use syscomb_policy::folders::is_of_the_kernel;
use syscomb_policy::{Access, Action, Entry, Group, Policy, Resources, Target, errno_name};

use crate::flat::Flat;
use crate::names::{name, sorted};
use crate::rules::Outcome;
use crate::rules::arg_set::ArgSet;
use crate::{Converted, Export, Startup};

const NAMES_A_LINE: usize = 6;

/// What becomes of a call that is allowed for some arguments only, which systemd cannot express.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Conditions {
    #[default]
    Fail,
    Allow,
    Refuse,
}

pub fn export(
    policy: &Policy,
    options: Export,
    conditions: Conditions,
) -> Result<Converted<String>> {
    let mut flat = Flat::new(policy, options.action);
    let implied = Group::Default.calls();
    drop_conditions(&mut flat, conditions, options.startup)?;
    if options.startup != Startup::Nothing {
        // With `write` it tells the manager that the exec is under way.
        flat.allow_startup(
            "systemd",
            implied.iter().copied().chain([Sysno::write as u32]),
        );
    }

    // It is in @default, and naming it draws a warning wherever libseccomp is too old for it.
    let allowed = sorted(
        flat.always_allowed()
            .filter(|&call| call != Sysno::uretprobe as u32),
    );
    let mut kept = Vec::new();
    let mut text = String::from("[Service]\n");
    if options.action == Action::Log {
        text += "# An empty value drops the unit's own list, which would otherwise still refuse.\n";
        text += "SystemCallFilter=\nSystemCallLog=\n";
        write_list(&mut text, "SystemCallLog=~", &allowed);
        flat.notes.push(
            "the drop-in switches the unit's own SystemCallFilter= off, so that the service runs \
             without it"
                .into(),
        );
    } else {
        text += "# An empty value drops the unit's own list, which would otherwise be merged.\n";
        text += "SystemCallFilter=\n";
        write_list(&mut text, "SystemCallFilter=", &allowed);
        write_list(
            &mut text,
            "SystemCallFilter=~",
            &refusals(&flat, &implied, options.action),
        );
        let error = if options.action == Action::Errno {
            "EPERM"
        } else {
            ""
        };
        text += &format!("SystemCallErrorNumber={error}\n");
        text += "SystemCallArchitectures=\nSystemCallArchitectures=native\n";
        kept = write_limits(&mut text, &flat.resources)?;
        flat.notes.extend([
            "the drop-in replaces the unit's own SystemCallFilter=, and also holds for its \
             ExecStartPre=, ExecReload= and ExecStop= commands"
                .to_owned(),
            "systemd allows its own @default too, which grows with its version; a call that its \
             libseccomp does not know is refused, and may not get ENOSYS"
                .to_owned(),
        ]);
    }
    flat.drop_limits(&kept);
    flat.notes.push(
        "the unit's other settings, such as RestrictAddressFamilies=, still refuse what they did, \
         and a drop-in whose name sorts later is merged with this one"
            .into(),
    );
    Ok(Converted {
        result: text,
        notes: flat.notes,
    })
}

/// Returns the accesses that it could limit. systemd has no list for reading or for the ports that are
/// connected to, and its list for executing would have to name the service's own programs.
fn write_limits(text: &mut String, resources: &Resources) -> Result<Vec<Access>> {
    let mut kept = Vec::new();
    if let Some(paths) = resources.paths(Access::Write) {
        *text += "# /dev, /proc and /sys stay writable.\nProtectSystem=strict\nProtectHome=read-only\nReadWritePaths=\n";
        for path in paths.into_iter().filter(|path| !is_of_the_kernel(path)) {
            let Some(path) = str::from_utf8(path)
                .ok()
                .filter(|it| !it.contains(char::is_control))
            else {
                bail!(
                    "cannot express the path \"{}\": a unit file holds only printable UTF-8",
                    path.escape_ascii()
                );
            };
            let quoted = path
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('%', "%%");
            *text += &format!("ReadWritePaths=\"-{quoted}\"\n");
        }
        kept.push(Access::Write);
    }
    // It has no way to name port 0, which asks for any that is free.
    if let Some(ports) = resources
        .listed(Access::Bind)
        .filter(|it| !it.contains(&Target::Port(0)))
    {
        *text += "SocketBindAllow=\nSocketBindDeny=tcp\n";
        text.extend(
            ports
                .iter()
                .map(|port| format!("SocketBindAllow=tcp:{port}\n")),
        );
        kept.push(Access::Bind);
    }
    Ok(kept)
}

fn drop_conditions(flat: &mut Flat, choice: Conditions, startup: Startup) -> Result<()> {
    let of_exec = Group::Exec.entries();
    let calls = flat
        .calls
        .iter_mut()
        .filter(|(_, call)| !call.is_always_allowed());
    for (&number, call) in calls {
        let rule = |conditions: &ArgSet| Entry::Conditional {
            number,
            conditions: conditions.clone(),
        };
        let mut rules: Vec<_> = call.allowed.iter().map(rule).collect();
        // The dynamic loader's own condition gives way, with a note, when its calls are added.
        rules.retain(|rule| {
            startup == Startup::Nothing
                || number != Sysno::prlimit64 as u32
                || !of_exec.contains(rule)
        });
        let Some(rule) = rules.first() else {
            continue;
        };
        let call_name = name(number);
        flat.notes.push(match choice {
            Conditions::Fail => bail!(
                "cannot express the rule \"{rule}\": systemd has no argument conditions; \
                 --conditions allow widens such rules, and --conditions refuse drops them"
            ),
            Conditions::Allow => {
                (call.allowed, call.errno) = (vec![ArgSet::new()], None);
                format!("wider than the rule \"{rule}\": {call_name} is always allowed")
            }
            Conditions::Refuse => {
                call.allowed.clear();
                format!("narrower than the rule \"{rule}\": {call_name} is dropped")
            }
        });
    }
    Ok(())
}

/// The calls with an errno, and those that systemd would allow by itself.
fn refusals(flat: &Flat, implied: &[u32], action: Action) -> Vec<String> {
    let mut words = Vec::new();
    for (number, name) in syscomb_policy::syscalls::all() {
        let call = flat.calls.get(&number).cloned().unwrap_or_default();
        // libseccomp rejects a rule that repeats the default, and the service would not start.
        let is_default = |errno| action == Action::Errno && Outcome::Errno(errno) == Outcome::EPERM;
        words.extend(match call.errno.filter(|&errno| !is_default(errno)) {
            Some(errno) => Some(match errno_name(errno) {
                Some(errno) => format!("{name}:{errno}"),
                None => format!("{name}:{errno}"),
            }),
            None if implied.contains(&number) && !call.is_always_allowed() => Some(name.into()),
            None => None,
        });
    }
    words.sort();
    words
}

fn write_list(text: &mut String, key: &str, words: &[impl Borrow<str>]) {
    for line in words.chunks(NAMES_A_LINE) {
        *text += &format!("{key}{}\n", line.join(" "));
    }
}
