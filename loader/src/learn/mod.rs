//! `syscomb learn`

mod append;
mod by_process;
mod by_thread;
mod choice;
mod draft;
mod explanation;
mod files;
mod history;
mod messages;
mod needs;
mod options;
mod placement;
mod race;
mod recorder;
mod rescue;
mod resources;
mod status;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, anyhow, bail};
use syscomb_policy::{Header, Policy, Scope, State, Version};
use syscomb_session::{Purpose, Request};

use self::draft::Draft;
pub use self::options::Options;
use self::recorder::Recorder;
use self::rescue::SavedCopy;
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

    let request = Request {
        purpose: Purpose::Learn,
        policy: Some((draft::skeleton(&given)?, path.clone())),
        ..options.target.request()?
    };
    let output = Output::prepare(&path).with_context(|| cannot_write(&path))?;
    (output.check_room(!options.append)).with_context(|| cannot_write(&path))?;

    let mut setup = options.target.set_up(&request)?;
    let recorder = Rc::new(RefCell::new(Recorder::new(setup.start.is_some())));
    let feed = Rc::clone(&recorder);
    setup.learner = Some(Box::new(move |event| feed.borrow_mut().take(event)));
    let stopping = Stopping {
        is_enforced: true,
        after: options.duration,
        is_prompt: !setup.session.plan().layers.has_library(),
    };
    let sees_files = given.version() == Version::Two && setup.session.plan().layers.has_library();
    let mut status_line = StatusLine::new(&given);
    // The closure owns the line, which so is gone before anything more is written.
    let (collector, status) = setup.watch(inherited, stopping, &mut move |collector| {
        if let Some(line) = &mut status_line {
            line.refresh(collector.region().learned());
        }
    })?;
    let status = status?;
    let has_run = collector.region().was_entered();
    let learned = collector.region().learned().copy();
    let summary = collector.finish();
    let history = recorder.borrow_mut().finish();
    let has_calls = (0..given.states().len() as u32).any(|id| learned.calls(id).next().is_some());
    if !has_calls && history.nodes.len() == 1 {
        return Err(anyhow!(
            "nothing was learned, and no policy is written: the command ended with status \
             {status} before libsyscomb.so saw a syscall; see `syscomb doctor`"
        )
        .into());
    }

    let is_tolerant = given.version() == Version::Two;
    let start = options.target.start_state(&given)?;
    let choice = (given.scope() == Scope::Process)
        .then(|| choice::choose(&history, &given, start, options.strict));
    let (mut states, together) = match &choice {
        Some(choice) => (choice.states.clone(), Vec::new()),
        None => (
            by_thread::states(&given, &learned, is_tolerant.then_some(&history)),
            by_thread::together(&learned),
        ),
    };
    states[0].next.extend((start != 0).then_some(start));
    let learner = resources::Learner {
        history: &history,
        choice: choice.as_ref(),
        given: &given,
        is_strict: options.strict,
        has_unseen_programs: learned.unfollowed_execs() > 0 || summary.unentered_execs > 0,
    };
    let of_files = match sees_files {
        true => learner.fill(&mut states),
        false => Vec::from_iter(
            is_tolerant
                .then(|| "no files or ports are learned where only the ebpf layer runs".to_owned()),
        ),
    };
    let draft = Draft::new(given.header(), states, together, &summary)?;
    let first_new = earlier.as_ref().map_or(0, |policy| policy.states().len());
    let mut warnings = messages::states_left_out(&given, first_new, &draft, &summary, has_run);
    warnings.extend(messages::gaps(&learned, &draft.policy, &summary));
    if status != 0 {
        warnings.push(format!(
            "the command ended with status {status}; if it failed early, the policy is incomplete"
        ));
    }

    // Before any message, since nobody may be reading standard error.
    let written = match options.append {
        true => add_to_file(output, &path, earlier.as_ref(), &draft.policy, sees_files),
        false => replace_file(output, &path, &draft.policy),
    };
    let saved = written.is_err().then(|| SavedCopy::new(&draft.policy));
    let policy = written.as_ref().map_or(&draft.policy, |(policy, _)| policy);
    console::report(&messages::table_of_states(policy));
    let chosen = choice
        .iter()
        .flat_map(|choice| explanation::of_choice(policy, &history, choice));
    let mut notes = Vec::from_iter(chosen.chain(of_files));
    for id in 0..policy.states().len() {
        warnings.extend(
            policy
                .writable_and_loaded(id)
                .iter()
                .map(|concern| format!("state {:?}: {concern}", policy.label(id))),
        );
    }
    warnings.extend(crate::review::files::writers_of(policy, &path));
    if is_tolerant {
        notes.extend(explanation::of_history(&history, summary.lost_events));
    }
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
    let named = Policy::new(header(options, earlier)?, states.collect()).context("--state")?;
    match earlier {
        Some(earlier) => append::states_to_learn(earlier, &named)
            .with_context(|| format!("cannot append to {:?}", options.output)),
        None => Ok(named),
    }
}

fn header(options: &Options, earlier: Option<&Policy>) -> anyhow::Result<Header> {
    let by_thread = options.target.is_one_thread() || !options.states.is_empty() && !options.auto;
    let (version, scope) = match earlier {
        Some(earlier) if options.exact && earlier.version() == Version::Two => bail!(
            "cannot append to {:?}: it is of version 2, and --exact writes version 1",
            options.output
        ),
        Some(earlier) => (earlier.version(), earlier.scope()),
        None if options.exact => (Version::One, Scope::Thread),
        None if by_thread => (Version::Two, Scope::Thread),
        None => (Version::Two, Scope::Process),
    };
    let mode = options.strategy.or(earlier.map(Policy::mode));
    Ok(Header {
        version,
        scope,
        mode: mode.unwrap_or_default(),
    })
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
fn add_to_file(
    output: Output,
    path: &Path,
    earlier: Option<&Policy>,
    learned: &Policy,
    sees_files: bool,
) -> Written {
    let add = || {
        let (policy, notes) = match append::read_earlier(path)?.as_ref().or(earlier) {
            Some(current) => append::merge(current, learned, sees_files)?,
            None => (learned.clone(), Vec::new()),
        };
        Ok((policy.to_json(), (policy, notes)))
    };
    output.modify(add).with_context(|| cannot_write(path))?
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the policy to {path:?}")
}
