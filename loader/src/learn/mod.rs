//! `syscomb learn`

mod account;
mod append;
mod auto;
mod draft;
mod files;
mod fold;
mod observed;
mod options;
mod outline;
mod status;
mod watch;

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, anyhow};
use syscomb_collector::Collector;
use syscomb_policy::{Policy, State};
use syscomb_session::{Request, Session};

use self::auto::Choice;
use self::draft::Draft;
use self::observed::Observed;
pub use self::options::Options;
use self::outline::Outline;
use self::status::StatusLine;
use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::output::{self, Output};
use crate::{console, library};

/// The statuses of a command that has given up, and was not stopped by a signal.
const FAILED: Range<Status> = 1..128;

pub fn learn(options: Options, inherited: Inherited) -> Result<Status, Failure> {
    let path = options.output.clone();
    let earlier = options.append.then(|| append::read_earlier(&path));
    let earlier = earlier.transpose()?.flatten();
    let given = given_states(&options, earlier.as_ref())?;
    let outline = Outline::new(&given, options.auto)?;
    let request = Request {
        policy: Some(path.clone()),
        ..options.target.request()?
    };
    let output = Output::prepare(&path).with_context(|| cannot_write(&path))?;
    let library = library::locate_for(request.layers)?;
    let session = Session::learning(request, outline.policy, library)?;

    let mut status_line = StatusLine::new(&given, outline.marks.len());
    let (collector, status) = watch::watch(
        session.with_landmarks(outline.landmarks),
        options.target,
        inherited,
        options.duration,
        // Owns the line, which so is gone before anything more is written.
        &mut move |collector: &Collector| {
            if let Some(line) = &mut status_line {
                line.refresh(collector.region().learned());
            }
        },
    )?;
    let mut observed = Observed::new(collector.region().learned(), &outline.marks);
    let has_run = collector.region().was_entered();
    let summary = collector.finish();
    if observed.calls().is_empty() {
        return Err(anyhow!(
            "nothing was learned, and no policy is written: the command ended with status \
             {status} before libsyscomb.so saw a syscall; see `syscomb doctor`"
        )
        .into());
    }

    let mut choice = Choice::of_given(given.states().len());
    if options.auto {
        let settled = earlier.as_ref().map(append::settled).unwrap_or_default();
        choice.add_points(&mut observed, &settled);
    }
    let draft = Draft::new(&given, &observed, &choice, &summary)?;
    let first_new = earlier.as_ref().map_or(0, |policy| policy.states().len());
    let mut warnings = account::states_left_out(&given, first_new, &draft, &summary, has_run);
    warnings.extend(account::gaps(&observed, &draft, &summary));
    if status != 0 {
        warnings.push(format!(
            "the command ended with status {status}; if it failed early, the policy is incomplete"
        ));
    }
    let mut notes = account::choices(&choice, &draft);
    let mut policy = draft.policy;
    if options.append {
        policy = add_to_file(&path, earlier, policy, &mut notes)?;
    } else if FAILED.contains(&status) {
        // A mistyped option must not cost the training that is already there.
        let kept = output.keep_earlier();
        warnings.extend(kept.map(|kept| format!("what {path:?} held before is kept in {kept:?}")));
    }
    notes.extend(warnings.iter().map(|text| format!("warning: {text}")));
    write(output, &path, &policy, &notes)?;
    Ok(status)
}

/// The start, the states of the file that is appended to, and those of `--state`.
fn given_states(options: &Options, earlier: Option<&Policy>) -> anyhow::Result<Policy> {
    let startup = State {
        name: Some("startup".to_owned()),
        ..State::default()
    };
    let states = [startup].into_iter().chain(options.states.clone());
    let mode = options.strategy.or(earlier.map(Policy::mode));
    let named = Policy::new(mode.unwrap_or_default(), states.collect()).context("--state")?;
    match earlier {
        Some(earlier) => append::states_to_learn(earlier, &named)
            .with_context(|| format!("cannot append to {:?}", options.output)),
        None => Ok(named),
    }
}

/// Reads the file again, as an editor or another run may have changed it meanwhile.
fn add_to_file(
    path: &Path,
    earlier: Option<Policy>,
    learned: Policy,
    notes: &mut Vec<String>,
) -> anyhow::Result<Policy> {
    let merged = append::read_earlier(path).and_then(|current| {
        let current = current.or(earlier);
        current
            .map(|file| append::merge(&file, &learned))
            .transpose()
    });
    let merged = merged.inspect_err(|_| output::rescue(&learned.to_json()));
    let (policy, more) = merged?.unwrap_or((learned, Vec::new()));
    notes.extend(more);
    Ok(policy)
}

fn write(output: Output, path: &Path, policy: &Policy, notes: &[String]) -> anyhow::Result<()> {
    let json = policy.to_json();
    let written = output.write(&json);
    console::report(&account::table_of_states(policy));
    notes.iter().for_each(console::say);
    written
        .inspect_err(|_| output::rescue(&json))
        .with_context(|| cannot_write(path))?;
    console::say(format_args!("wrote {path:?}"));
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the policy to {path:?}")
}
