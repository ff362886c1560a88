//! `syscomb learn`

mod addition;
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
mod training;
mod writing;

use anyhow::{Context, bail};
use syscomb_policy::{Header, Policy, Scope, Version};
use syscomb_session::{Purpose, Request};

pub use self::addition::Addition;
pub use self::options::Options;
use self::rescue::SavedCopy;
use self::status::StatusLine;
pub use self::training::Training;
use self::writing::{add_to_file, cannot_write, replace_file};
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
    let header = header(&options, earlier.as_ref())?;
    let given = append::given_states(header, &options.states, earlier.as_ref(), &path)?;
    let training = Training::new(given, earlier.as_ref(), options.strict);

    let request = Request {
        purpose: Purpose::Learn,
        policy: Some((training.skeleton()?, path.clone())),
        ..options.target.request()?
    };
    let output = Output::prepare(&path).with_context(|| cannot_write(&path))?;
    (output.check_room(!options.append)).with_context(|| cannot_write(&path))?;

    let mut setup = options.target.set_up(&request)?;
    setup.learner = Some(training.learner(setup.start.is_some()));
    let has_library = setup.session.plan().layers.has_library();
    let stopping = Stopping {
        is_enforced: true,
        after: options.duration,
        is_prompt: !has_library,
    };
    let sees_files = header.version == Version::Two && has_library;
    let mut status_line = StatusLine::new(&training.given);
    // The closure owns the line, which so is gone before anything more is written.
    let (collector, status) = setup.watch(inherited, stopping, &mut move |collector| {
        if let Some(line) = &mut status_line {
            line.refresh(collector.region().learned());
        }
    })?;
    let status = status?;
    let start = options.target.start_state(&training.given)?;
    let mut lesson = training
        .finish(collector, start, has_library)?
        .with_context(|| {
            format!(
                "nothing was learned, and no policy is written: the command ended with status \
             {status} before libsyscomb.so saw a syscall; see `syscomb doctor`"
            )
        })?;
    if status != 0 {
        lesson.warnings.push(format!(
            "the command ended with status {status}; if it failed early, the policy is incomplete"
        ));
    }

    // Before any message, since nobody may be reading standard error.
    let written = match options.append {
        true => add_to_file(output, &path, earlier.as_ref(), &lesson.policy, sees_files),
        false => replace_file(output, &path, &lesson.policy),
    };
    let saved = written.is_err().then(|| SavedCopy::new(&lesson.policy));
    let policy = written
        .as_ref()
        .map_or(&lesson.policy, |(policy, _)| policy);
    console::report(&messages::table_of_states(policy));
    let mut of_file = Vec::from_iter(written.iter().flat_map(|(_, notes)| notes.clone()));
    let writers = crate::review::files::writers_of(policy, &path);
    of_file.extend(writers.into_iter().map(|text| format!("warning: {text}")));
    lesson.notes(policy, of_file).iter().for_each(console::say);
    saved.iter().for_each(SavedCopy::tell);
    written?;
    console::say(format_args!("wrote {path:?}"));
    Ok(status)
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
