//! `syscomb trace`

use std::env;

use anyhow::anyhow;
use syscomb_collector::TraceOutput;
use syscomb_session::{Request, Session};

use crate::failure::{Failure, OWN_FAILURE, Status};
use crate::inherited::Inherited;
use crate::launch::Launch;
use crate::program::Program;
use crate::supervise::{Stopping, supervise};
use crate::target::Start;
use crate::{cli, library};

pub fn trace(options: cli::Trace, inherited: Inherited) -> Result<Status, Failure> {
    let request = Request {
        trace: Some(TraceOutput {
            file: options.output,
            json: options.json,
            summary: options.summary,
        }),
        ..Request::from_tuning_variables(|name| env::var_os(name))?
    };
    let session = Session::new(request, library::locate()?)?;
    let program = Program::find(options.command, false, None)?.require_library("trace")?;
    let (plan, mut collector) = session.collect(None)?;
    let launch = Launch::new(Start::of(program), &plan, inherited)?;
    let status = supervise(launch, &mut collector, Stopping::LeftToCommand, &mut |_| {})?;
    let attached = collector.region().was_entered();
    let summary = collector.finish();
    if !attached {
        let cause = "nothing was traced: libsyscomb.so never started in the command";
        return Err(
            anyhow!("{cause}, which ended with status {status}; see `syscomb doctor`").into(),
        );
    }
    Ok(if summary.write_errors.is_empty() {
        status
    } else {
        OWN_FAILURE
    })
}
