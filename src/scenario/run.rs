//! One run of the script, by one rank: the steps it makes, up to its end or its next branch.
//!
//! A script cannot be suspended. Where it needs a call's reply the run stops, and the text ends in
//! a branch that runs the script again from the top, with the replies so far.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rankcheck_model::RankId;
use rankcheck_model::call::{Handle, Returns, Spec};
use rankcheck_model::program::{Branch, End, OnError, Reply, Step, Text};
use rhai::{Dynamic, EvalAltResult, Map, Position};
use rustc_hash::FxHasher;

use super::declarations::{Declarations, Stated};
use super::limits::{self, Allowance, Watch};
use super::share::{Calls, Sites};
use super::{Scenario, ScenarioError, Settings, arguments, interpreter};

/// A scenario with its rank count and parameters.
pub(super) struct Job {
    pub scenario: Scenario,
    pub size: u32,
    pub settings: Settings,
}

/// Where a run starts to keep its steps.
pub(super) enum Start {
    /// Nowhere: it only looks for `ranks`, before the first call.
    Probe,
    /// At the first call.
    Beginning,
    /// After the last of these replies.
    After(Arc<Answer>),
}

/// A reply that the rank has had, and those before it.
pub(super) struct Answer {
    /// The index of the call.
    call: u32,
    /// How the script sees the reply; `None` if only `failed()` asked for it.
    returns: Option<Returns>,
    reply: Reply,
    earlier: Option<Arc<Answer>>,
}

/// Why a run ends before its script does.
pub(super) enum Stop {
    Probed,
    /// It needs the reply to its last call.
    Branch(Option<Returns>),
    Error(Box<ScenarioError>),
}

impl Stop {
    pub fn at(self, position: Position) -> Self {
        if let Self::Error(error) = self { Self::Error(Box::new(error.at(position))) } else { self }
    }
}

/// What a run has made.
pub(super) struct Finished {
    pub text: Text,
    /// A hash of the text's steps.
    pub digest: u64,
    pub declared: Declarations,
}

/// What the runs on one thread share.
#[derive(Default)]
pub(super) struct Shared {
    pub calls: Calls,
    pub sites: Sites,
}

/// The state of a rank's run.
pub(super) struct Run {
    pub job: Arc<Job>,
    pub rank: RankId,
    pub watch: Watch,
    pub stop: Option<Stop>,
    pub on_error: OnError,
    start: Start,
    /// The replies that the script has yet to reach, the next one last.
    pending: Vec<Arc<Answer>>,
    /// How many replies there were at the start.
    depth: usize,
    /// The reply to the last call, if it is known.
    last_reply: Option<Arc<Answer>>,
    calls: u32,
    handles: u32,
    steps: Vec<Step>,
    digest: FxHasher,
    declared: Declarations,
}

impl Run {
    pub fn new(job: Arc<Job>, rank: RankId, start: Start, mut watch: Watch) -> Self {
        let last = if let Start::After(answer) = &start { Some(answer.clone()) } else { None };
        let pending: Vec<_> = std::iter::successors(last, |a| a.earlier.clone()).collect();
        watch.next_rank();
        Self {
            job,
            rank,
            watch,
            stop: None,
            on_error: OnError::default(),
            start,
            depth: pending.len(),
            pending,
            last_reply: None,
            calls: 0,
            handles: 0,
            steps: Vec::new(),
            digest: FxHasher::default(),
            declared: Declarations::default(),
        }
    }

    pub fn is_probe(&self) -> bool {
        matches!(self.start, Start::Probe)
    }

    pub fn error(&self, message: impl ToString) -> Stop {
        Stop::Error(Box::new(self.job.scenario.script.error(message)))
    }

    #[inline]
    pub fn tick(&mut self) -> Result<(), Stop> {
        self.watch.tick(self.calls).map_err(|why| self.error(why))
    }

    /// The script makes an API call.
    pub fn call(
        &mut self,
        spec: &Spec,
        values: &[&mut Dynamic],
        position: Position,
        shared: &mut Shared,
    ) -> Result<Dynamic, Stop> {
        if self.is_probe() {
            return Err(Stop::Probed);
        } else if self.calls == limits::RANK_CALLS {
            return Err(self.error(format!("a rank makes more than {} calls", limits::RANK_CALLS)));
        } else if self.calls >= limits::ENDLESS_CALLS
            && self.job.scenario.outline.is_endless_at(position)
        {
            return Err(self.error("the script does not end: this loop has no `break`"));
        }
        let index = self.calls;
        self.calls += 1;
        let out = spec.makes().map(|_| Handle(Handle::FIRST.0 + self.handles));
        self.handles += u32::from(out.is_some());
        let made = || out.map_or(Dynamic::UNIT, Dynamic::from);

        self.last_reply = None;
        if !self.pending.is_empty() {
            self.last_reply = self.pending.pop_if(|answer| answer.call == index);
            let answer = self.last_reply.as_ref();
            let returned = answer.and_then(|answer| Some(seen(answer.returns?, answer.reply)));
            return Ok(returned.unwrap_or_else(made));
        }

        let invalid = |why: &dyn std::fmt::Display| self.error(format!("{}: {why}", spec.name));
        let call = arguments::call(spec, values).map_err(|why| invalid(&why))?;
        let returns = call.returns();
        let (call, hash) = shared.calls.share(call).map_err(|why| invalid(&why))?;
        let site = shared.sites.share(&self.job.scenario.script.file, position);
        (hash, position, self.on_error).hash(&mut self.digest);
        self.steps.push(Step { call, site, out: out.unwrap_or_default(), on_error: self.on_error });
        if returns.is_some() { Err(self.branch(returns)) } else { Ok(made()) }
    }

    /// The script asks whether its last call failed.
    pub fn failed(&mut self) -> Result<Dynamic, Stop> {
        let goes_on = matches!(self.on_error, OnError::Expected | OnError::Continue);
        match (&self.last_reply, self.steps.last_mut()) {
            (Some(answer), _) if answer.returns.is_none() || goes_on => {
                Ok(answer.reply.failed.into())
            }
            (Some(_), _) => Err(self.error(
                "`failed()` after a call that returns a value needs `on_error(\"expected\")`",
            )),
            (None, Some(step)) => {
                step.on_error = OnError::Expected;
                Err(self.branch(None))
            }
            (None, None) => Err(self.error("`failed()` needs a call before it")),
        }
    }

    fn branch(&self, returns: Option<Returns>) -> Stop {
        if self.depth < limits::BRANCHES {
            return Stop::Branch(returns);
        }
        self.error(format!("a rank branches on more than {} replies in a row", limits::BRANCHES))
    }

    /// The script states something about itself.
    pub fn declare(
        &mut self,
        name: &str,
        state: impl FnOnce(&mut Declarations) -> Stated,
    ) -> Result<Dynamic, Stop> {
        if self.calls > 0 {
            return Err(self.error(format!("`{name}` must come before the first call")));
        } else if self.depth == 0 {
            state(&mut self.declared).map_err(|why| self.error(format!("{name}: {why}")))?;
        }
        let probed = self.is_probe() && self.declared.header.ranks.is_some();
        if probed { Err(Stop::Probed) } else { Ok(Dynamic::UNIT) }
    }

    /// The script reads a parameter. The user's text is read as the type of `default`.
    pub fn parameter(&self, name: &str, default: &Dynamic) -> Result<Dynamic, Stop> {
        if !self.job.scenario.parameters().contains(name) {
            return Err(self.error("a parameter's name must be written out, in quotes"));
        }
        let Some(text) = self.job.settings.parameters.get(name) else { return Ok(default.clone()) };
        let (wanted, parsed) = match default {
            d if d.is_bool() => ("true or false", text.parse().map(Dynamic::from_bool).ok()),
            d if d.is_int() => ("an integer", text.parse().map(Dynamic::from_int).ok()),
            d if d.is_float() => ("a number", text.parse().map(Dynamic::from_float).ok()),
            d if d.is_string() => ("a string", Some(text.into())),
            _ => ("no setting, as its default is no switch, number or string", None),
        };
        parsed.ok_or_else(|| self.error(format!("`--set {name}={text}`: `{name}` takes {wanted}")))
    }

    /// Ends the run, given how the script ended. The watch goes on to the next run.
    pub fn finish(
        mut self,
        ended: Result<(), Box<EvalAltResult>>,
        last_position: impl FnOnce() -> Position,
    ) -> (Result<Finished, ScenarioError>, Watch) {
        let script = &self.job.scenario.script;
        let end = match (self.stop.take(), ended) {
            (Some(Stop::Error(error)), Err(_)) if error.line.is_none() => {
                Err(error.at(last_position()))
            }
            (Some(Stop::Error(error)), _) => Err(*error),
            (Some(Stop::Branch(returns)), _) => Ok(End::Branch(self.continuation(returns))),
            (Some(Stop::Probed), _) | (None, Ok(())) => Ok(End::Finish),
            (None, Err(error)) => Err(script.runtime_error(&error)),
        };
        let end = end.map_err(|e| ScenarioError { rank: Some((self.rank, self.job.size)), ..e });
        let spent = self.watch.allowance().spend(self.calls).map_err(|why| script.error(why));
        let finished = end.and_then(|end| spent.map(|()| end)).map(|end| {
            self.steps.shrink_to_fit();
            let (digest, declared) = (self.digest.finish(), self.declared);
            Finished { text: Text { steps: self.steps, end }, digest, declared }
        });
        (finished, self.watch)
    }

    fn continuation(&self, returns: Option<Returns>) -> Arc<Branch> {
        let (job, rank, call) = (self.job.clone(), self.rank, self.calls - 1);
        let earlier = if let Start::After(last) = &self.start { Some(last.clone()) } else { None };
        let resume = move |reply| {
            let answer = Arc::new(Answer { call, returns, reply, earlier: earlier.clone() });
            let allowance = Allowance::new(job.settings.budget);
            interpreter::session(&job, &allowance, |session| {
                session.run(rank, Start::After(answer))
            })
            .map(|finished| finished.text)
            .map_err(|error| error.to_string())
        };
        Arc::new(Branch::new(returns.is_none(), Box::new(resume)))
    }
}

/// A reply as the script sees it.
fn seen(returns: Returns, reply: Reply) -> Dynamic {
    match returns {
        Returns::Flag => (reply.value != 0).into(),
        Returns::Number | Returns::Value => reply.value.into(),
        Returns::Status => {
            let fields = [
                ("source", reply.source.into()),
                ("tag", reply.tag.into()),
                ("value", reply.value),
            ];
            Map::from(fields.map(|(key, value): (_, i64)| (key.into(), value.into()))).into()
        }
    }
}
