//! `syscomb report`

use std::path::{Path, PathBuf};

use clap::Args;
use syscomb_policy::Level;
use syscomb_review::{Abilities, Rating, Report, Surface, excerpt, html};

use super::printing::refuse_printing_to;
use crate::console::{self, counted, field};
use crate::failure::{Failure, Status};
use crate::shipped::read_policy;

/// Longer names are cut in the tables, and stand in full below them.
const MAX_NAME: usize = 32;
/// A process is described by several names, so it has the last column.
const MAX_CONDITION: usize = 240;

const NOTES: &str = "
own:      the calls that the state lists
allowed:  what the program may call in it
hijacked: what code that takes over a thread gets: all reachable states, and the runtime list
Blocked calls and CVEs are counted for hijacked code. They are Tables 2 and 5 of the SysComb paper.
A process is as wide as all its threads together, and no policy makes a thread move on.
";

const EXAMPLES: &str = "\
Examples:
  syscomb report app.json
  syscomb report nginx --html > nginx.html";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The policy: a file, or the name of a shipped one
    file: PathBuf,
    /// Write JSON, with every list in full
    #[arg(long)]
    json: bool,
    /// Write one self-contained page, with the graph and a matrix of states and syscalls
    #[arg(long, conflicts_with = "json")]
    html: bool,
}

pub fn report(options: &Options) -> Result<Status, Failure> {
    refuse_printing_to(&[("policy", &options.file)])?;
    let policy = read_policy(&options.file)?;
    console::print(if options.html {
        // The page is made to be passed on, so it leaves out the directory.
        let name = options.file.file_name().map_or(&*options.file, Path::new);
        html(&policy, &name.to_string_lossy())
    } else if options.json {
        Report::of(&policy).to_json()
    } else {
        let report = Report::of(&policy);
        abilities(&report.abilities) + &tables(&report)
    })?;
    Ok(0)
}

fn abilities(abilities: &Abilities) -> String {
    let mut text = String::new();
    for kind in &abilities.serving {
        text += &format!("{}:\n", kind.title());
        let open = kind
            .abilities
            .iter()
            .filter(|(_, rating)| rating.level != Level::No);
        let rows = open.map(|(ability, Rating { level, detail })| {
            let limit = if *level == Level::Limited {
                " (limited)"
            } else {
                ""
            };
            [format!("  can {}{limit}", ability.words()), detail.clone()]
        });
        text += &console::table(&Vec::from_iter(rows));
        text += &field("cannot", &kind.words(|level| level == Level::No));
        text.extend(kind.remarks.iter().map(|remark| format!("  {remark}\n")));
        text += "\n";
    }
    for kind in &abilities.wide {
        text += &format!("stays wide: {}\n", kind.title());
        text += &field("can", &kind.words(|level| level != Level::No));
        text.extend(kind.remarks.iter().map(|remark| format!("  {remark}\n")));
    }
    if !abilities.wide.is_empty() {
        text += "A process is there until it reads from a peer, and a master for good. Hijacked code may reach it through:\n";
        text.extend(
            abilities
                .indirect_ways
                .iter()
                .map(|way| format!("  - {way}\n")),
        );
        text += "\n";
    }
    text
}

fn tables(report: &Report) -> String {
    let [size, _, sensitive, cves] = report.flat.figures();
    let mut text = format!(
        "{}, mode {}\none flat filter: {size} syscalls; blocks {sensitive} sensitive calls and {cves} CVEs\n",
        counted(report.states.len(), "state"),
        report.mode
    );
    text += &format!("\n{}\n{}", states(report), processes(report));
    for state in &report.states {
        let remark = if state.reachable {
            ""
        } else {
            ", which is unreachable"
        };
        let name = console::printable(&state.name);
        text += &format!("\nsensitive calls for hijacked code in state \"{name}\"{remark}:\n");
        text += &sensitive_calls(&state.hijacked);
    }
    text + NOTES
}

fn states(report: &Report) -> String {
    let headings = [
        "state",
        "own",
        "allowed",
        "reduction",
        "hijacked",
        "reduction",
        "sensitive blocked",
        "CVEs blocked",
    ];
    let mut rows = vec![headings.map(String::from)];
    for state in &report.states {
        let (name, own) = (excerpt(&state.name, MAX_NAME), state.own.len().to_string());
        let [allowed, saved, ..] = state.allowed.figures();
        let [size, reduction, sensitive, cves] = state.hijacked.figures();
        rows.push([name, own, allowed, saved, size, reduction, sensitive, cves]);
    }
    console::table(&rows)
}

fn processes(report: &Report) -> String {
    let headings = [
        "hijacked",
        "reduction",
        "sensitive blocked",
        "CVEs blocked",
        "process",
    ];
    let mut rows = vec![headings.map(String::from)];
    for process in &report.processes {
        let condition = excerpt(&report.describe(process), MAX_CONDITION);
        let [size, reduction, sensitive, cves] = process.hijacked.figures();
        rows.push([size, reduction, sensitive, cves, condition]);
    }
    console::table(&rows)
}

fn sensitive_calls(surface: &Surface) -> String {
    let blocked = |name: &&str| match surface.substitutes.get(name) {
        Some(others) => format!("{name} (but open as {})", others.join(" or ")),
        None => (*name).to_owned(),
    };
    let allowed: Vec<_> = surface
        .sensitive_allowed
        .iter()
        .map(ToString::to_string)
        .collect();
    let blocked: Vec<_> = surface.sensitive_blocked.iter().map(blocked).collect();
    field("allowed", &allowed) + &field("blocked", &blocked)
}
