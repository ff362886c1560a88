//! One run under `learn`, from the states that it is given to what it has taught.

use std::cell::RefCell;
use std::rc::Rc;

use syscomb_collector::{Collector, Learner};
use syscomb_policy::{Policy, PolicyError, Scope, Version};

use super::choice::{self, Choice};
use super::draft::{self, Draft};
use super::history::History;
use super::recorder::Recorder;
use super::{by_thread, explanation, messages, resources};

pub struct Training {
    pub(super) given: Policy,
    /// How many of its states are those of the file that is appended to.
    earlier_states: usize,
    is_strict: bool,
    recorder: Rc<RefCell<Recorder>>,
}

pub struct Lesson {
    pub policy: Policy,
    pub(super) warnings: Vec<String>,
    history: History,
    choice: Option<Choice>,
    of_files: Vec<String>,
    lost_events: u64,
}

impl Training {
    pub(super) fn new(given: Policy, earlier: Option<&Policy>, is_strict: bool) -> Training {
        Training {
            given,
            earlier_states: earlier.map_or(0, |policy| policy.states().len()),
            is_strict,
            recorder: Rc::new(RefCell::new(Recorder::new(true))),
        }
    }

    /// What the command runs under.
    pub fn skeleton(&self) -> Result<Policy, PolicyError> {
        draft::skeleton(&self.given)
    }

    /// A program that `is_launched` gets the answers that make it use its fallbacks.
    pub fn learner(&self, is_launched: bool) -> Learner {
        self.recorder.replace(Recorder::new(is_launched));
        let recorder = Rc::clone(&self.recorder);
        Box::new(move |event| recorder.borrow_mut().take(event))
    }

    /// Tasks began in the state `start`. `None` if no call was seen.
    pub fn finish(
        &self,
        collector: Collector,
        start: usize,
        has_library: bool,
    ) -> Result<Option<Lesson>, PolicyError> {
        let given = &self.given;
        let has_run = collector.region().was_entered();
        let learned = collector.region().learned().copy();
        let summary = collector.finish();
        let history = self.recorder.borrow_mut().finish();
        let has_calls =
            (0..given.states().len() as u32).any(|id| learned.calls(id).next().is_some());
        if !has_calls && history.nodes.len() == 1 {
            return Ok(None);
        }

        let is_tolerant = given.version() == Version::Two;
        let choice = (given.scope() == Scope::Process)
            .then(|| choice::choose(&history, given, start, self.is_strict));
        let (mut states, together) = match &choice {
            Some(choice) => (choice.states.clone(), Vec::new()),
            None => (
                by_thread::states(given, &learned, is_tolerant.then_some(&history)),
                by_thread::together(&learned),
            ),
        };
        states[0].next.extend((start != 0).then_some(start));
        let learner = resources::Learner {
            history: &history,
            choice: choice.as_ref(),
            given,
            is_strict: self.is_strict,
            has_unseen_programs: learned.unfollowed_execs() > 0 || summary.unentered_execs > 0,
        };
        let of_files = match (is_tolerant, has_library) {
            (true, true) => learner.fill(&mut states),
            (true, false) => {
                vec!["no files or ports are learned where only the ebpf layer runs".to_owned()]
            }
            (false, _) => Vec::new(),
        };
        let draft = Draft::new(given.header(), states, together, &summary)?;
        let mut warnings =
            messages::states_left_out(given, self.earlier_states, &draft, &summary, has_run);
        warnings.extend(messages::gaps(&learned, &draft.policy, &summary));
        Ok(Some(Lesson {
            policy: draft.policy,
            warnings,
            history,
            choice,
            of_files,
            lost_events: summary.lost_events,
        }))
    }
}

impl Lesson {
    /// What to tell the user. `policy` is what the file now holds, and `of_file` what to say of that.
    pub fn notes(&self, policy: &Policy, of_file: Vec<String>) -> Vec<String> {
        let chosen = self
            .choice
            .iter()
            .flat_map(|choice| explanation::of_choice(policy, &self.history, choice));
        let mut notes = Vec::from_iter(chosen.chain(self.of_files.clone()));
        if policy.version() == Version::Two {
            notes.extend(explanation::of_history(&self.history, self.lost_events));
        }
        notes.extend(of_file);
        notes.extend(self.warnings.iter().map(|text| format!("warning: {text}")));
        for id in 0..policy.states().len() {
            let concerns = policy.writable_and_loaded(id).into_iter();
            notes.extend(
                concerns.map(|concern| format!("warning: state {:?}: {concern}", policy.label(id))),
            );
        }
        notes
    }
}
