//! `syscomb learn`

mod draft;
mod options;

use anyhow::{Context, anyhow};
use syscomb_policy::{Entry, Policy, State};
use syscomb_session::{Request, Session};

use self::draft::Draft;
pub use self::options::Options;
use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::output::{self, Output};
use crate::review::show;
use crate::{console, library, supervise};

pub fn learn(options: Options, inherited: Inherited) -> Result<Status, Failure> {
    let startup = State {
        name: Some("startup".to_owned()),
        ..State::default()
    };
    let states = [startup].into_iter().chain(options.states).collect();
    let outline = Policy::new(options.strategy, states).context("--state")?;
    let request = Request {
        policy: Some(options.output.clone()),
        ..options.target.request()?
    };
    let cannot_write = || format!("cannot write the policy to {:?}", options.output);
    let output = Output::prepare(&options.output).with_context(cannot_write)?;
    let session = Session::learning(request, outline.clone(), library::locate()?)?;
    let (collector, status) = supervise::learning(
        session,
        options.target,
        inherited,
        options.duration,
        &mut |_| {},
    )?;
    let draft = Draft::new(outline, collector.region().learned());
    let summary = collector.finish();
    if draft.is_empty() {
        return Err(anyhow!(
            "nothing was learned, and no policy is written: the command ended with status \
             {status} before libsyscomb.so saw a syscall; see `syscomb doctor`"
        )
        .into());
    }
    let (policy, warnings) = draft.complete(&summary)?;

    let json = policy.to_json();
    let written = output.write(&json);
    console::report(&table_of_states(&policy));
    for warning in warnings {
        console::say(format_args!("warning: {warning}"));
    }
    if status != 0 {
        console::say(format_args!(
            "warning: the command ended with status {status}; if it failed early, the policy is incomplete"
        ));
    }
    if let Err(cause) = written {
        output::rescue(&json);
        return Err(anyhow!(cause).context(cannot_write()).into());
    }
    console::say(format_args!("wrote {:?}", options.output));
    Ok(status)
}

fn table_of_states(policy: &Policy) -> String {
    let mut rows = vec![["state", "own", "enforced", "next", "point"].map(String::from)];
    let compiled = policy.compile();
    for (id, state) in policy.states().iter().enumerate() {
        let or_dash = |text: String| {
            if text.is_empty() {
                "-".to_owned()
            } else {
                text
            }
        };
        rows.push([
            console::printable(&policy.label(id)),
            state
                .syscalls
                .iter()
                .filter_map(Entry::number)
                .count()
                .to_string(),
            compiled.states[id].table.numbers().count().to_string(),
            or_dash(show::labels(policy, &state.next).join(", ")),
            or_dash(state.probe.iter().map(ToString::to_string).collect()),
        ]);
    }
    console::table(&rows)
}
