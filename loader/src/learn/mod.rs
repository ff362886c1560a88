//! `syscomb learn`

mod append;
mod auto;
mod draft;
mod files;
mod fold;
mod messages;
mod observed;
mod options;
mod rescue;
mod skeleton;
mod status;

use std::path::Path;

use anyhow::{Context, anyhow};
use syscomb_policy::{Policy, State};
use syscomb_session::{Purpose, Request};

use self::auto::Choice;
use self::draft::Draft;
use self::observed::Observed;
pub use self::options::Options;
use self::rescue::SavedCopy;
use self::skeleton::Skeleton;
use self::status::StatusLine;
use crate::console;
use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::output::{self, Output};
use crate::supervise::Stopping;

pub fn learn(options: Options, inherited: Inherited) -> Result<Status, Failure> {
    let path = options.output.clone();
    let read_earlier = || output::between_writes(&path, || append::read_earlier(&path));
    let earlier = options.append.then(read_earlier);
    let earlier = earlier.transpose()?.flatten();
    let given = given_states(&options, earlier.as_ref())?;
    let skeleton = Skeleton::new(&given, options.auto)?;
    let request = Request {
        purpose: Purpose::Learn,
        policy: Some((skeleton.policy, path.clone())),
        landmarks: skeleton.landmarks,
        ..options.target.request()?
    };
    let output = Output::prepare(&path).with_context(|| cannot_write(&path))?;
    (output.check_room(!options.append)).with_context(|| cannot_write(&path))?;

    let setup = options.target.set_up(&request)?;
    let stopping = Stopping {
        is_enforced: true,
        after: options.duration,
        is_prompt: !setup.session.plan().layers.has_library(),
    };
    let mut status_line = StatusLine::new(&given, skeleton.marks.len());
    // The closure owns the line, which so is gone before anything more is written.
    let (collector, status) = setup.watch(inherited, stopping, &mut move |collector| {
        if let Some(line) = &mut status_line {
            line.refresh(collector.region().learned());
        }
    })?;
    let status = status?;
    let mut observed = Observed::new(collector.region().learned(), &skeleton.marks);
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
        auto::add_points(&mut choice, &mut observed, &settled);
    }
    let draft = Draft::new(&given, &observed, &choice, &summary)?;
    let first_new = earlier.as_ref().map_or(0, |policy| policy.states().len());
    let mut warnings = messages::states_left_out(&given, first_new, &draft, &summary, has_run);
    warnings.extend(messages::gaps(&observed, &draft, &summary));
    if status != 0 {
        warnings.push(format!(
            "the command ended with status {status}; if it failed early, the policy is incomplete"
        ));
    }
    let mut notes = messages::choices(&choice, &draft);
    // Before any message, since nobody may be reading standard error.
    let written = match options.append {
        true => add_to_file(output, &path, earlier.as_ref(), &draft.policy),
        false => replace_file(output, &path, &draft.policy),
    };
    let saved = written.is_err().then(|| SavedCopy::new(&draft.policy));
    let policy = written.as_ref().map_or(&draft.policy, |(policy, _)| policy);
    console::report(&messages::table_of_states(policy));
    notes.extend(written.iter().flat_map(|(_, notes)| notes.clone()));
    notes.extend(warnings.iter().map(|text| format!("warning: {text}")));
    notes.iter().for_each(console::say);
    saved.iter().for_each(SavedCopy::tell);
    written?;
    console::say(format_args!("wrote {path:?}"));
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

/// What the file now holds, and what to say about it.
type Written = anyhow::Result<(Policy, Vec<String>)>;

fn replace_file(output: Output, path: &Path, learned: &Policy) -> Written {
    let copy = output.write_keeping(&learned.to_json());
    let copy = copy.with_context(|| cannot_write(path))?;
    let note = copy.map(|copy| format!("what {path:?} held before is kept in {copy:?}"));
    Ok((learned.clone(), Vec::from_iter(note)))
}

/// Reads the file again, as an editor or another run may have changed it meanwhile.
fn add_to_file(output: Output, path: &Path, earlier: Option<&Policy>, learned: &Policy) -> Written {
    let add = || {
        let (policy, notes) = match append::read_earlier(path)?.as_ref().or(earlier) {
            Some(current) => append::merge(current, learned)?,
            None => (learned.clone(), Vec::new()),
        };
        Ok((policy.to_json(), (policy, notes)))
    };
    output.modify(add).with_context(|| cannot_write(path))?
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the policy to {path:?}")
}
