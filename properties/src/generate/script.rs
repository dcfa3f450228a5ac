//! A program under construction: statements that some ranks run, each on a line of its own.

use std::sync::Arc;

use rankcheck_model::Program;
use rankcheck_model::call::{Call, Handle, Hints, Name, Pattern, Timing, args};
use rankcheck_model::program::{Site, Step, Text};

use super::dice::Dice;
use super::{Options, mpiio};

/// The source file that generated calls name.
pub const FILE: &str = "generated";

/// A communicator.
#[derive(Clone)]
pub(super) struct Group {
    pub comm: Handle,
    /// Each member's rank in the world.
    pub members: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct Statement {
    /// The ranks that run it, with their calls.
    pub steps: Vec<(usize, Step)>,
    /// Whether it is a collective call that an edit may change.
    pub collective: bool,
    /// Whether it writes, and equal arguments on two ranks would mean the same bytes of the file.
    pub addressed_alike: bool,
    /// Whether the ranks look at the reply.
    pub observed: bool,
}

pub(super) struct Script<'a> {
    pub options: &'a Options,
    pub statements: Vec<Statement>,
    /// The communicator that new statements are about.
    pub group: Group,
    pub ranks: usize,
    handles: u32,
    serial: u32,
}

impl<'a> Script<'a> {
    pub fn new(options: &'a Options, ranks: usize) -> Self {
        let group = Group { comm: Handle::WORLD, members: (0..ranks).collect() };
        Self { options, statements: Vec::new(), group, ranks, handles: Handle::FIRST.0, serial: 0 }
    }

    pub fn comm(&self) -> Handle {
        self.group.comm
    }

    pub fn size(&self) -> usize {
        self.group.members.len()
    }

    /// A tag that no other message has.
    pub fn tag(&mut self) -> i32 {
        self.serial += 1;
        self.serial as i32
    }

    /// A name that nothing else has.
    pub fn name(&mut self, stem: &str, extension: &str) -> Name {
        format!("{stem}{}{extension}", self.tag()).into()
    }

    /// Hints for a file's open, with sizes that are a few times `unit` bytes.
    pub fn hints(&self, dice: &Dice, unit: u64) -> Hints {
        let mut hints = mpiio::hints(dice, &self.options.profile, unit);
        hints.0.retain(|key, _| self.options.ompio_races || key != "cb_nodes");
        hints
    }

    /// The members for which `call` gives one make it, each on its own. Returns the handle made.
    pub fn some(&mut self, mut call: impl FnMut(usize) -> Option<Call>) -> Handle {
        let line = Some(self.statements.len() as u32 + 1);
        let site = Arc::new(Site { file: FILE.into(), line, ..Site::default() });
        let (handle, on_error) = (Handle(self.handles), self.options.on_error);
        let steps = self.group.members.iter().enumerate().filter_map(|(member, &rank)| {
            let call = call(member)?;
            let out = call.spec().makes().map_or_else(Handle::default, |_| handle);
            Some((rank, Step { site: site.clone(), on_error, ..Step::new(call, out) }))
        });
        let steps: Vec<_> = steps.collect();
        self.handles += u32::from(steps.iter().any(|(_, step)| step.out == handle));
        let (collective, addressed_alike, observed) = Default::default();
        self.statements.push(Statement { steps, collective, addressed_alike, observed });
        handle
    }

    /// One member makes `call`.
    pub fn only(&mut self, member: usize, call: Call) -> Handle {
        self.some(|each| (each == member).then(|| call.clone()))
    }

    /// Every member makes `call` on its own.
    pub fn local(&mut self, call: Call) -> Handle {
        self.some(|_| Some(call.clone()))
    }

    /// A collective call, with each member's own arguments.
    pub fn each(&mut self, mut call: impl FnMut(usize) -> Call) -> Handle {
        let handle = self.some(|member| Some(call(member)));
        self.last().collective = true;
        handle
    }

    /// A collective call.
    pub fn all(&mut self, call: Call) -> Handle {
        self.each(|_| call.clone())
    }

    /// A barrier that later calls rely on. No edit touches it: they would fail far from it.
    pub fn barrier(&mut self) {
        let a = args::Collective { comm: self.comm(), ..Default::default() };
        self.local(Call::Collective((Pattern::Barrier, Timing::Blocking), a));
    }

    pub fn last(&mut self) -> &mut Statement {
        self.statements.last_mut().expect("a statement has been written")
    }

    /// The steps of `rank`, each with its statement.
    pub fn steps_of(&self, rank: usize) -> impl Iterator<Item = (&Statement, &Step)> {
        self.statements.iter().filter_map(move |statement| {
            statement.steps.iter().find(|(own, _)| *own == rank).map(|(_, step)| (statement, step))
        })
    }

    pub fn program(&self) -> Program {
        let steps = |rank| self.steps_of(rank).map(|(_, step)| step.clone()).collect();
        Program::new((0..self.ranks).map(|rank| Text::new(steps(rank))))
    }
}
