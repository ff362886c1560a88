//! The run that a policy is learned from.

use std::time::Duration;

use syscomb_collector::Collector;
use syscomb_session::Session;

use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::launch::Launch;
use crate::supervise::{Stopping, attached, supervise};
use crate::target::Target;

/// Watches `target` until it ends or `duration` has passed. `after_drain` is
/// called every few milliseconds meanwhile.
pub fn watch(
    session: Session,
    target: Target,
    inherited: Inherited,
    duration: Option<Duration>,
    after_drain: &mut dyn FnMut(&Collector),
) -> Result<(Collector, Status), Failure> {
    let mut arrangement = target.arrange(session)?;
    if let Some(start) = &arrangement.start {
        start.protect_files(&mut arrangement.session);
    }
    let guard = arrangement.guard.map(|guard| Box::new(guard) as _);
    let (plan, mut collector) = arrangement.session.collect(guard)?;
    let status = match arrangement.start {
        Some(start) => {
            let stopping = Stopping::Enforced {
                after: duration,
                is_prompt: !plan.has_library(),
            };
            supervise(
                Launch::new(start, &plan, inherited)?,
                &mut collector,
                stopping,
                after_drain,
            )?
        }
        None => attached::stay(&mut collector, duration, after_drain).map(|()| 0)?,
    };
    Ok((collector, status))
}
