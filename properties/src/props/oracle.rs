//! Holds a reduced search to the plain one: both must find the same ways for a run to end.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::engine::{Access, Judge, RankEnd, Reduction, Run, Search};
use rankcheck_model::fs::{Extent, FileId, Label, coalesce};
use rankcheck_model::profile::FileSystem;
use rankcheck_model::report::{Kind, Owner, RankState};

use crate::Checker;

/// All that can be told from the end of one run, as lines of text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ending {
    /// Where each rank is, and the calls that its branches led it to.
    pub ranks: Vec<String>,
    /// Whether every rank finished.
    pub finished: bool,
    /// What each file holds.
    pub files: Vec<String>,
    /// What each read got.
    pub reads: Vec<String>,
}

/// The searches of one program.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// Of every interleaving.
    pub plain: Endings,
    /// With the reductions that keep every content.
    pub reduced: Endings,
    /// With all reductions.
    pub usual: Endings,
}

impl Comparison {
    /// Searches `program` in all three ways, or says why that could not be done.
    pub fn of(checker: &Checker, program: &Program) -> Result<Self, String> {
        Ok(Self {
            plain: Endings::of(checker, program, Reduction::Plain)?,
            reduced: Endings::of(checker, program, Reduction::Sound)?,
            usual: Endings::usual(checker, program)?,
        })
    }

    /// What a reduction gets wrong.
    pub fn disagreement(&self) -> Option<String> {
        let usual = || self.usual.departure(&self.plain).map(|what| format!("by default, {what}"));
        self.reduced.difference(&self.plain).or_else(usual)
    }
}

/// Every ending that one search reaches.
#[derive(Clone, Debug, Default)]
pub struct Endings {
    /// The endings.
    pub endings: BTreeSet<Ending>,
    /// The kinds and owners of the findings of all its runs.
    pub findings: BTreeSet<(Kind, Owner)>,

    /// The states that it stored.
    pub states: u64,
}

fn describe(extents: impl IntoIterator<Item = Extent>) -> String {
    coalesce(extents).map(|extent| format!("{:?} {:?}", extent.range(), extent.label)).join(", ")
}

impl Ending {
    fn new(run: &Run) -> Self {
        let accesses = || run.history.accesses.iter();
        // The order of appends is left open on purpose, so their bytes count as alike.
        let appended: Vec<_> = accesses()
            .filter(|access| access.appended())
            .flat_map(|access| &*access.extents)
            .map(|extent| &extent.label)
            .collect();
        let blurred = |extent: Extent| Extent {
            label: if appended.contains(&&extent.label) { Label::Garbage } else { extent.label },
            ..extent
        };

        let program = run.program();
        // Once a rank has ended the job, it does not matter how far the others got.
        let died = |end: &RankEnd| matches!(end.state, RankState::Aborted | RankState::Crashed);
        let aborted = run.ends.iter().any(died);
        let ranks = run.ends.iter().zip(&program.ranks).filter(|(end, _)| !aborted || died(end));
        let ranks = ranks.map(|(end, text)| {
            let replies =
                text.steps.iter().filter_map(|step| step.call.arguments().remove("value"));
            format!(
                "{} is {} in call {}, with values {}",
                end.place.rank,
                end.state,
                end.place.step,
                replies.format(" ")
            )
        });
        let file = |(path, file, size): (_, FileId, u64)| {
            format!("{path}: {}", describe(run.content(file, 0..size).into_iter().map(blurred)))
        };
        let read = |access: &Access| {
            format!(
                "{:?} reads {}",
                access.place(),
                describe(access.extents.iter().cloned().map(blurred))
            )
        };
        Self {
            ranks: ranks.collect(),
            finished: run.ends.iter().all(|end| end.state == RankState::Finished),
            files: run.files().map(file).sorted().collect(),
            reads: accesses()
                .filter(|access| !access.writes() && !access.appended())
                .map(read)
                .sorted()
                .collect(),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines = self.ranks.iter().chain(&self.files).chain(&self.reads);
        lines.format("\n").fmt(f)
    }
}

impl Endings {
    /// Searches all of `program` under `reduction`, or says why that could not be done.
    pub fn of(checker: &Checker, program: &Program, reduction: Reduction) -> Result<Self, String> {
        Self::searching(checker, program, |search| Search { reduction, exhaustive: true, ..search })
    }

    /// The runs of the search that [`Checker::check`] makes, which here goes on past faults. It
    /// also leaves out orders that change only bytes, and does not release ranks that are stuck.
    pub fn usual(checker: &Checker, program: &Program) -> Result<Self, String> {
        Self::searching(checker, program, |search| search)
    }

    fn searching(
        checker: &Checker,
        program: &Program,
        adapt: impl FnOnce(Search) -> Search,
    ) -> Result<Self, String> {
        let all = Arc::new(Mutex::new(Self::default()));
        let (seen, diagnose) = (all.clone(), checker.judge());
        let judge: Judge = Arc::new(move |run| {
            let (findings, mut seen) = (diagnose(run), seen.lock().expect("a judge panicked"));
            seen.endings.insert(Ending::new(run));
            seen.findings.extend(findings.iter().map(|finding| (finding.kind, finding.owner)));

            Vec::new()
        });
        let search = checker.search(program).map_err(|invalid| invalid.to_string())?;
        let searched = adapt(search).run(&judge);
        let mut all = std::mem::take(&mut *all.lock().expect("a judge panicked"));
        // On NFS, appends that race are the file system's fault. Where other accesses race for the
        // same bytes too, the order of the run decides which pair is named.
        if checker.profile.filesystem == FileSystem::Nfs
            && all.findings.remove(&(Kind::WrongData, Owner::FileSystem))
        {
            all.findings.insert((Kind::DataRace, Owner::Application));
        }
        searched.gaps.into_iter().next().map_or(Ok(Self { states: searched.states, ..all }), Err)
    }

    /// Whether every rank finishes in every run.
    pub fn all_finish(&self) -> bool {
        self.endings.iter().all(|ending| ending.finished)
    }

    /// The runs in which all ranks finish, without the bytes of files and reads.
    fn replies(&self) -> Self {
        let bare = |ending: &Ending| Ending { files: vec![], reads: vec![], ..ending.clone() };
        let endings = self.endings.iter().filter(|ending| ending.finished).map(bare).collect();
        Self { endings, findings: self.findings.clone(), ..*self }
    }

    /// How these [`usual`](Self::usual) endings depart from the `plain` search's: in the verdict,
    /// by a finding or reply too many, or where all ranks always finish, by one too few.
    fn departure(&self, plain: &Self) -> Option<String> {
        let (own, mut expected) = (self.replies(), plain.replies());
        if !plain.all_finish() && !self.findings.is_empty() {
            expected.endings.retain(|ending| own.endings.contains(ending));
            expected.findings.retain(|finding| own.findings.contains(finding));
        }
        own.difference(&expected)
    }

    /// An ending or a finding that only one of the `plain` search and this one has.
    pub fn difference(&self, plain: &Self) -> Option<String> {
        let only = |(name, one, other): (&str, &Self, &Self)| {
            let ending = one
                .endings
                .difference(&other.endings)
                .map(|ending| format!("reaches this end:\n{ending}"));
            let finding = one
                .findings
                .difference(&other.findings)
                .map(|(kind, owner)| format!("finds a {kind} of the {owner}"));
            ending.chain(finding).next().map(|what| format!("only the {name} search {what}"))
        };
        [("plain", plain, self), ("reduced", self, plain)].into_iter().find_map(only)
    }
}
