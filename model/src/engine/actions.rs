//! The choices at a state where no task can go on by itself.

use super::task::{TaskId, Wait};
use super::world::World;
use crate::mpi::Request;
use crate::report::{Choice, Decision};

/// One choice of the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action {
    pub(super) task: TaskId,
    pub(super) what: Move,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    /// Answers the task's wait.
    Grant(u32),
    /// Matches the task's wildcard receive with a sender's message.
    Match(Request, u32),
    /// Completes a request that need not wait any longer.
    Release(Request),
}

impl World {
    fn waits(&self) -> impl Iterator<Item = (TaskId, &Wait)> {
        self.task_ids()
            .filter(|&task| self[task].ended.is_none())
            .filter_map(|task| Some((task, self[task].wait.as_ref()?)))
    }

    /// The steps that every library must allow. With none, the job is finished or stuck.
    pub(super) fn guaranteed_actions(&self) -> Vec<Action> {
        let grant = |task, answer| Action { task, what: Move::Grant(answer) };
        // A task's own choice commutes with all other steps, so one such choice at a time is enough.
        if let Some(actions) = self.local_choice() {
            return actions;
        }
        let mut actions = Vec::new();
        let mut polls = Vec::new();
        for (task, wait) in self.waits() {
            match wait {
                Wait::System(call) if call.contended && self.blockers(task, call).is_none() => {
                    actions.push(grant(task, 0))
                }
                Wait::Turn | Wait::Retry => actions.push(grant(task, 0)),
                Wait::AnyRequest(requests) => {
                    let complete = (0..)
                        .zip(requests.iter())
                        .filter(|(_, request)| self.request(task, **request).is_complete());
                    actions.extend(complete.map(|(index, _)| grant(task, index)));
                }
                Wait::Test(request) => {
                    let request = self.request(task, *request);
                    actions.extend(request.is_complete().then(|| grant(task, 1)));
                    if !request.tested {
                        actions.push(grant(task, 0));
                    } else if !request.is_complete() {
                        polls.push(grant(task, 0));
                    }
                }
                _ => {}
            }
        }
        for task in self.task_ids() {
            actions.extend(self.wildcard_matches(task).map(|(task, request, source)| Action {
                task,
                what: Move::Match(request, source),
            }));
        }
        // Testing again tells nothing new while others can still move.
        if actions.is_empty() { polls } else { actions }
    }

    fn local_choice(&self) -> Option<Vec<Action>> {
        self.waits().find_map(|(task, wait)| {
            let alternatives = match wait {
                Wait::Choice(alternatives) => *alternatives,
                Wait::Fault(_) => 2,
                _ => return None,
            };
            Some(
                (0..alternatives)
                    .map(|answer| Action { task, what: Move::Grant(answer) })
                    .collect(),
            )
        })
    }

    /// The releases that `wanted` picks, among the requests that tasks wait for.
    fn releases(&self, wanted: impl Fn(TaskId, &Wait, Request) -> bool) -> Vec<Action> {
        let mut actions = Vec::new();
        for (task, wait) in self.waits() {
            let requests = match wait {
                Wait::Request(request) | Wait::Test(request) => std::slice::from_ref(request),
                Wait::AnyRequest(requests) => requests,
                _ => continue,
            };
            for &request in requests {
                if wanted(task, wait, request) && self.may_release(task, request) {
                    actions.push(Action { task, what: Move::Release(request) });
                }
            }
        }
        actions
    }

    /// What libraries usually release: all but large sends.
    pub(super) fn usual_releases(&self) -> Vec<Action> {
        let limit = self.setup.search.profile.eager_limit;
        self.releases(|task, _, request| {
            self.request(task, request).send_size().is_none_or(|bytes| bytes <= limit)
        })
    }

    /// Adds to `guaranteed` the early returns that the search must try as well.
    ///
    /// This is urgent scheduling (Siegel, 2005): a sender is released only when no deterministic
    /// step remains. We also need it to be marked, as able to bring a contended step nearer.
    pub(super) fn with_releases(&self, mut guaranteed: Vec<Action>) -> Vec<Action> {
        let stuck = guaranteed.is_empty();
        if self.local_choice().is_none() {
            let marked = |task| self.marks.contains(self.release_point(task));
            guaranteed.extend(self.releases(|task, wait, _| {
                stuck || !matches!(wait, Wait::Request(_)) || marked(task)
            }));
        }
        guaranteed
    }

    /// `action` as a counterexample tells it; `None` for a mere turn of the plain search.
    pub(super) fn choice(&self, Action { task, what }: Action) -> Option<Choice> {
        let mut step = self[task].step;
        let decision = match (what, &self[task].wait) {
            (Move::Match(request, source), _) => {
                step = self.request(task, request).step;
                Decision::Match(source)
            }
            (Move::Release(_), _) => Decision::Release,
            (_, Some(Wait::System(call))) => Decision::Proceed(call.call.clone()),
            (Move::Grant(1), Some(Wait::Fault(call))) => Decision::Fail(call.call.clone()),
            (_, Some(Wait::Fault(_) | Wait::Turn)) => return None,
            (_, Some(Wait::Retry)) => Decision::Retry,
            (Move::Grant(answer), _) => Decision::Answer(answer),
        };
        Some(Choice { rank: self[task].rank, step, decision })
    }

    pub(super) fn apply(&mut self, action: Action) {
        if let Some(choice) = self.choice(action) {
            self.choices.push_front_mut(choice);
        }
        let task = action.task;
        match action.what {
            Move::Match(request, source) => self.match_wildcard(task, request, source),
            Move::Release(request) => self.release(task, request),
            Move::Grant(answer) => {
                self[task].granted = Some(answer);
                self.wake(task);
                if answer == 1 && matches!(self[task].wait, Some(Wait::Fault(_))) {
                    self.faults_left -= 1;
                    let spared: Vec<_> = self
                        .waits()
                        .filter(|(_, wait)| matches!(wait, Wait::Fault(_)))
                        .map(|(task, _)| task)
                        .collect();
                    spared.into_iter().for_each(|task| self.wake(task));
                }
            }
        }
    }
}
